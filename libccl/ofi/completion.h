/* Selective completion: a transfer that asks for it is pushed on a completion queue when it ends,
 * so that an owner of many need not test each.
 *
 * The push comes before the store of the transfer's state, and both under the endpoint's lock. So
 * an owner that sees "done" and then empties the queue may reuse the transfer. Emptying it waits
 * for those stores. */
#ifndef OFI_COMPLETION_H
#define OFI_COMPLETION_H

#include <sched.h>

#include "ofi/endpoint.h"

/* In the tag of a transfer that is part of a `struct tracked_transfer`. It is not sent. */
#define TRANSFER_IS_TRACKED (UINT64_C(1) << 63)

/* Zeroed, it is empty. */
struct completion_queue {
    struct tracked_transfer *_Atomic newest;
};

struct tracked_transfer {
    struct transfer transfer; /* first */
    struct completion_queue *queue;
    struct tracked_transfer *next;
};

/* After the transfer has been filled in. */
static inline void completion_track(struct tracked_transfer *tracked,
                                    struct completion_queue *queue)
{
    tracked->transfer.tag |= TRANSFER_IS_TRACKED;
    tracked->queue = queue;
}

static inline void completion_report(struct transfer *transfer)
{
    struct tracked_transfer *tracked = (struct tracked_transfer *)transfer;

    if (!(transfer->tag & TRANSFER_IS_TRACKED))
        return;
    tracked->next = tracked->queue->newest;
    while (!atomic_compare_exchange_weak(&tracked->queue->newest, &tracked->next, tracked))
        continue;
}

/* Empties the queue, and returns what it held as a list, the oldest first. */
static inline struct tracked_transfer *completion_take_all(struct completion_queue *queue)
{
    struct tracked_transfer *oldest = NULL;

    for (struct tracked_transfer *each = queue->newest ? atomic_exchange(&queue->newest, NULL)
                                                       : NULL,
                                 *next;
         each; each = next) {
        while (transfer_state(&each->transfer) == TRANSFER_PENDING)
            sched_yield();
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    return oldest;
}

#endif
