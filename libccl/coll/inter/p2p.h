/* Send and receive between hosts: one transfer, which is matched by the message's number and
 * carries the send's signature. A send ends when the peer's endpoint has acknowledged it. */
#ifndef COLL_INTER_P2P_H
#define COLL_INTER_P2P_H

#include "coll/core/op.h"

/* Of a blocked send or receive. Only the watchdog can end it then. */
static inline bool inter_p2p_is_broken(const struct op *op)
{
    return op->await.awaited == AWAIT_FABRIC &&
           transfer_state(&op->message.transfer) == TRANSFER_BROKEN;
}

/* For a rank that has been blocked since `since_ns`. It may be waiting for a rank whose small sends
 * are waiting for this one, so now and then such senders get more credit. */
void inter_p2p_grant_credit(struct host_map *host_map, int64_t since_ns, int64_t now_ns);

#endif
