/* What a waiting thread has learnt about its CPU from its own yields.
 *
 * If other threads run during them, the CPU is shared, and spinning would delay those. If one keeps
 * it for a time slice, it is contended, and the thread sleeps instead of yielding, since a thread
 * that is woken preempts one that computes. Only a further yield can show that this has ended, and
 * that may cost another slice, so the periods without yields grow while yields keep being lost. */
#ifndef COLL_CORE_CONTENTION_H
#define COLL_CORE_CONTENTION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* With two CPUs or more, Linux gives a thread at least 1.4 ms. Several threads that only wait for
 * the fabric can take half of that together, and yielding to those is faster than sleeping. */
#define CONTENTION_SLICE_NS NS_PER_MS

/* It starts as zeros. */
struct contention {
    int64_t until_ns, period_ns; /* of the last period without yields */
    int64_t prompt_ns;           /* spent in yields since one was last lost */
    unsigned yield_count;
    long switch_count;  /* of the thread, when it was last read */
    int shared_samples; /* still to be taken before the CPU counts as the thread's own */
};

static inline bool contention_is_shared(const struct contention *contention)
{
    return contention->shared_samples > 0;
}

static inline bool contention_is_high(const struct contention *contention, int64_t now_ns)
{
    return now_ns < contention->until_ns;
}

/* `is_lost` says that the yield took a time slice, and that the wait gained nothing by it. */
void contention_record_yield(struct contention *contention, int64_t start_ns, int64_t end_ns,
                             bool is_lost);

/* The calling thread's. */
struct contention *contention_of_thread(void);

/* Yields and records that, and returns true; or returns false if the thread should sleep. */
bool contention_yield(void);

#endif
