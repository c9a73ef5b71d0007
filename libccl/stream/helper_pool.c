#include "stream/helper_pool.h"

#include "base/array.h"
#include "base/clock.h"
#include "coll/core/contention.h"

/* Steps follow each other within microseconds, and a sleeper would miss most of them. */
static const int64_t AWAKE_NS = 200 * NS_PER_US;

static struct {
    _Atomic int size;
    atomic_bool is_stopped;
    struct futex futex, finished;

    /* The step is written while no part is to be had, and read only by those who have taken one. */
    op_part *run;
    void *context;
    int part_count;
    _Atomic int untaken, unfinished;
} helper_pool;

void helper_pool_prepare(int size)
{
    helper_pool.size = size;
    helper_pool.is_stopped = false;
    helper_pool.untaken = 0;
}

/* Returns false if there was no part to take. */
static bool do_a_part(void)
{
    int untaken = helper_pool.untaken;

    while (untaken > 0 &&
           !atomic_compare_exchange_weak(&helper_pool.untaken, &untaken, untaken - 1))
        continue;
    if (untaken <= 0)
        return false;
    helper_pool.run(helper_pool.context, helper_pool.part_count - untaken, helper_pool.part_count);
    if (--helper_pool.unfinished == 0)
        futex_signal_fenced(&helper_pool.finished);
    return true;
}

void helper_pool_share(op_part *run, void *context, int most_parts)
{
    int part_count = helper_pool.size;

    helper_pool.run = run;
    helper_pool.context = context;
    helper_pool.part_count = MIN(part_count, most_parts);
    helper_pool.unfinished = helper_pool.part_count;
    helper_pool.untaken = helper_pool.part_count;
    futex_signal_fenced(&helper_pool.futex);
    while (do_a_part())
        continue;
    while (helper_pool.unfinished > 0) {
        if (contention_yield())
            continue;

        uint32_t armed = futex_arm(&helper_pool.finished);
        if (helper_pool.unfinished > 0)
            futex_sleep(&helper_pool.finished, armed, -1);
    }
}

void helper_pool_serve(void)
{
    int64_t busy_ns = 0;

    while (!helper_pool.is_stopped) {
        if (do_a_part()) {
            busy_ns = clock_now_ns();
        } else if (clock_now_ns() - busy_ns >= AWAKE_NS || !contention_yield()) {
            uint32_t armed = futex_arm(&helper_pool.futex);

            if (helper_pool.untaken == 0 && !helper_pool.is_stopped)
                futex_sleep(&helper_pool.futex, armed, -1);
            busy_ns = clock_now_ns();
        }
    }
}

void helper_pool_stop(void)
{
    helper_pool.is_stopped = true;
    futex_signal_fenced(&helper_pool.futex);
}
