/* Measures and reports each combination of collective, type, operation and size asked for. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench/measure.h"
#include "bench/options.h"

/* Given a row's collective, world and type, sets its count, bytes and numbers of calls. */
void sweep_plan_row(const struct options *options, size_t size, struct row *row);

/* Adds the wrong elements in the results to `wrong`. */
int sweep_run(const struct options *options, struct world world, const struct buffers *buffers,
              int64_t *wrong, struct error *error);

#endif
