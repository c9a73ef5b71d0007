/* --tune: times each algorithm against the default, and prints a value for CCL_TUNING.
 *
 * libccl reads CCL_TUNING when a communicator is made, so each algorithm gets a split of the world
 * on which it is forced. Each pass makes them anew, since where a communicator's shared memory
 * happens to lie changes its speed. All ranks see the same times, and so decide alike. */
#ifndef BENCH_TUNE_H
#define BENCH_TUNE_H

#include "bench/buffers.h"
#include "bench/options.h"

/* Before libccl has threads, which read the environment: it sets CCL_TUNING to be empty, so
 * that the environment's array need not move when tune_run() changes it. */
int tune_prepare_environment(struct error *error);

/* Adds the wrong elements in the results to `wrong`. With any, it prints no value. */
int tune_run(const struct options *options, struct world world, const struct buffers *buffers,
             int64_t *wrong, struct error *error);

#endif
