/* Measures and reports each combination of collective, type, operation and size asked for. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench/options.h"
#include "bench/report.h"

int sweep_run(const struct options *options, struct world world, struct report *report,
              struct error *error);

#endif
