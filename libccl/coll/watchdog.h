/* Watchdog for a blocked call: detects dead peers, publishes the missing ranks in the status
 * region, warns after CCL_WARN_AFTER, and fails the call after CCL_TIMEOUT.
 *
 * Sends and receives with one peer share their progress and their warning, so it does not matter
 * which of them are polled. */
#ifndef COLL_WATCHDOG_H
#define COLL_WATCHDOG_H

#include "coll/core/op.h"

/* Call it now and then, each time after the call was found blocked. Returns how long the caller may
 * sleep before it polls and calls again. The communicator may have failed. */
int64_t watchdog_check(struct op *op, int64_t now_ns);

/* The call has moved or ended. */
static inline void watchdog_reset(struct op *op)
{
    if (op->stall.since_ns && op->stall.is_published)
        status_unblock(&op->comm->status);
    op->stall.suspended_ns = op->stall.since_ns = 0;
}

/* The call is blocked, and will not be checked for a while, which still counts as waiting. */
static inline void watchdog_suspend(struct op *op)
{
    if (!op->stall.since_ns && !op->stall.suspended_ns)
        op->stall.suspended_ns = clock_now_ns();
}

static inline struct peer_stall *watchdog_peer_stall(struct onecclComm *comm, int peer)
{
    return &comm->peer_stalls[peer - CCL_ANY_SOURCE];
}

/* The peer has let this send or receive move or end. */
static inline void watchdog_note_peer_progress(const struct op *op)
{
    watchdog_peer_stall(op->comm, op->call.root)->has_progressed = true;
    if (op->call.kind == CALL_RECV)
        watchdog_peer_stall(op->comm, CCL_ANY_SOURCE)->has_progressed = true;
}

/* Fails an expired call that cannot begin before a call of another communicator has ended. */
void watchdog_expire_queued(const struct op *op, const struct op *blocker);

#endif
