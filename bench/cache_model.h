/* Counts the cache lines of shared memory that move between the parts of a described machine.
 *
 * Caches never evict. A read moves a line into a part that has no copy. A write moves it if another
 * part has one, and leaves the writer with the only copy. Prefetching is left out.
 *
 * The accesses are those of libccl's own code. It is compiled so that it calls a function for each
 * load and store, and its copies and reductions come here too (bench/local.mk). */
#ifndef BENCH_CACHE_MODEL_H
#define BENCH_CACHE_MODEL_H

#include <stddef.h>
#include <stdint.h>

enum level {
    LEVEL_CORE,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_COUNT,
};

enum {
    MODEL_MAX_CORES = 512
};

/* Starts with empty caches. `cores_in` has the number of cores in one part of each level. */
void cache_model_start(const void *memory, size_t bytes, const int cores_in[LEVEL_COUNT]);

/* The accesses that follow are this core's. */
void cache_model_run_on(int core);

/* The lines that have moved between parts of this level, since the last such call. */
uint64_t cache_model_take_count(enum level level);

#endif
