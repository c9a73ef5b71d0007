/* Writes the result of --tune: as commented text that a shell can evaluate, or as JSON. */
#ifndef BENCH_TUNE_REPORT_H
#define BENCH_TUNE_REPORT_H

#include "bench/tune_choice.h"

int tune_report(const struct tune_cell *cells, int count, int ranks, bool as_json, FILE *stream,
                struct error *error);

#endif
