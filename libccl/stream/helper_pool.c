#include "stream/helper_pool.h"

#include "base/array.h"
#include "base/clock.h"
#include "coll/core/contention.h"

/* Steps follow each other within microseconds, and a sleeper would miss most of them. */
static const int64_t AWAKE_NS = 200 * NS_PER_US;

void helper_pool_prepare(struct helper_pool *pool, int size)
{
    pool->size = size;
    pool->is_stopped = false;
    pool->untaken = 0;
}

_Static_assert(MAX_PARTS < 32, "each has a bit");

static uint32_t bit_of(int part)
{
    return part < MAX_PARTS ? 1U << part : 0;
}

/* Returns false if it was not to be had. */
static bool do_part(struct helper_pool *pool, int part)
{
    uint32_t bit = bit_of(part);

    if (!(pool->untaken & bit) || !(atomic_fetch_and(&pool->untaken, ~bit) & bit))
        return false;
    pool->run(pool->context, part, pool->part_count);
    if (--pool->unfinished == 0)
        futex_signal_fenced(&pool->finished);
    return true;
}

void helper_pool_share(struct helper_pool *pool, op_part *run, void *context, int most_parts)
{
    int part_count = pool->size;

    pool->run = run;
    pool->context = context;
    pool->part_count = MIN(MIN(part_count, most_parts), MAX_PARTS);
    pool->unfinished = pool->part_count;
    pool->untaken = (1U << pool->part_count) - 1;
    futex_signal_fenced(&pool->futex);
    for (int part = 0; part < pool->part_count; part++)
        do_part(pool, part);
    while (pool->unfinished > 0) {
        if (contention_yield())
            continue;

        uint32_t armed = futex_arm(&pool->finished);
        if (pool->unfinished > 0)
            futex_sleep(&pool->finished, armed, -1);
    }
}

void helper_pool_serve(struct helper_pool *pool, int index)
{
    int64_t busy_ns = 0;

    while (!pool->is_stopped) {
        if (do_part(pool, index)) {
            busy_ns = clock_now_ns();
        } else if (clock_now_ns() - busy_ns >= AWAKE_NS || !contention_yield()) {
            uint32_t armed = futex_arm(&pool->futex);

            if (!(pool->untaken & bit_of(index)) && !pool->is_stopped)
                futex_sleep(&pool->futex, armed, -1);
            busy_ns = clock_now_ns();
        }
    }
}

void helper_pool_stop(struct helper_pool *pool)
{
    pool->is_stopped = true;
    futex_signal_fenced(&pool->futex);
}
