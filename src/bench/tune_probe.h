/* Finds which algorithm libccl runs for a call. CCL_TUNING does not settle that, since one that
 * cannot serve the call is passed over; libccl's debug log does. */
#ifndef BENCH_TUNE_PROBE_H
#define BENCH_TUNE_PROBE_H

#include "bench/measure.h"
#include "bench/tune_choice.h"

/* All ranks make the row's call once, and get the same name. */
int tune_probe(const struct buffers *buffers, const struct row *row,
               char name[ALGORITHM_NAME_BYTES], struct error *error);

#endif
