/* Threads that take parts of another thread's large steps. That thread works too, and waits only
 * for parts that somebody has begun. One thread at a time may share its steps with a pool.
 *
 * A helper always takes the part with its own index, so that it writes the cache lines that it has
 * last read (coll/core/pipeline.h). The sharing thread takes part 0, and then any that are left. */
#ifndef STREAM_HELPER_POOL_H
#define STREAM_HELPER_POOL_H

#include "coll/core/op.h"

struct helper_pool {
    _Atomic int size;
    atomic_bool is_stopped;
    struct futex futex, finished;

    /* The step is written while no part is to be had, and read only by those who have taken one. */
    op_part *run;
    void *context;
    int part_count;
    _Atomic uint32_t untaken; /* a bit for each part */
    _Atomic int unfinished;
};

/* While no thread of the pool exists. `size` counts the thread that shares its steps. */
void helper_pool_prepare(struct helper_pool *pool, int size);

/* A helper's main loop, for an index from 1. Returns after helper_pool_stop(). */
void helper_pool_serve(struct helper_pool *pool, int index);
void helper_pool_stop(struct helper_pool *pool);

/* As an op_sharer. */
void helper_pool_share(struct helper_pool *pool, op_part *run, void *context, int most_parts);

#endif
