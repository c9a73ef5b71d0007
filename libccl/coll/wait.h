/* The one way to wait for other ranks: spin, then yield, then sleep and look for peers that are
 * gone. A rank that shares its CPU does not spin, since the peer that it waits for may need it, and
 * one whose CPU is contended does not yield (coll/core/contention.h). */
#ifndef COLL_WAIT_H
#define COLL_WAIT_H

#include "coll/core/op.h"

/* One period without progress. It begins with wait_restart(). */
struct wait {
    unsigned polls;
    int64_t since_ns; /* 0 until the clock is first read */
    bool has_slept;
    bool has_drained;         /* its receive ring */
    bool has_had_unexpected;  /* see coll/unexpected.h */
    struct futex_set futexes; /* armed before the last poll */
};

static inline void wait_restart(struct wait *wait)
{
    wait->polls = 0;
    wait->since_ns = 0;
    wait->has_slept = wait->has_drained = wait->has_had_unexpected = false;
    wait->futexes.count = 0;
}

/* Lets a little time pass, after which the caller polls again. `blocked` is a list through
 * `next_blocked`, which is not empty. A signal of `own`, which may be NULL, or the deadline ends
 * the pause too. */
void wait_pause(struct wait *wait, struct op *blocked, struct futex *own, int64_t deadline_ns);

/* Advances a call that is alone in its thread, until it ends or its communicator fails. */
void wait_for(struct op *op);

#endif
