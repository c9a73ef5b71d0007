/* Issue queues make nonblocking calls begin in the order of their issue, whatever their streams.
 * Only the first of a queue may begin. They are the holder's. A communicator has:
 *
 * - one for its collectives, each of which stays until it has ended;
 * - one for the sends with each peer and tag, likewise, since a CTS names only the tag;
 * - one for the receives with each peer, or any source, and tag. Each stays until it is posted, and
 *   the transport keeps the order from there.
 *
 * Messages without a tag need none, since they match by the numbers that they get at issue. */
#ifndef COLL_CORE_ISSUE_QUEUE_H
#define COLL_CORE_ISSUE_QUEUE_H

#include "coll/core/op.h"

/* The key of a receive is its tag, from sequence_of_tag(). That of a send also has this bit. */
#define ISSUE_QUEUE_OF_SENDS (UINT64_C(1) << 32)

/* Returns whether the call needs a queue. */
static inline bool issue_queue_join(struct op *op)
{
    const struct call *call = &op->call;

    if (op_traits(op)->is_p2p && !call->tag)
        return false;
    op->issue_number = op->comm->issue_count++;
    match_put(&op->comm->issue_queues, &op->in_issue_queue, call->tag ? call->root : 0,
              call->kind == CALL_SEND ? call->tag | ISSUE_QUEUE_OF_SENDS : call->tag);
    return true;
}

/* Returns the call that has thereby become the first, or NULL. */
static inline struct op *issue_queue_leave(struct op *op)
{
    return MATCH_OWNER(match_remove(&op->comm->issue_queues, &op->in_issue_queue), struct op,
                       in_issue_queue);
}

/* NULL if there is none. */
static inline struct op *issue_queue_first_receive(struct onecclComm *comm, int peer, uint64_t tag)
{
    return MATCH_OWNER(match_find(&comm->issue_queues, peer, tag), struct op, in_issue_queue);
}

/* Of the queue that the call is in. */
static inline struct op *issue_queue_first(const struct op *op)
{
    const struct match *own = &op->in_issue_queue;

    return MATCH_OWNER(own->newer == own ? own->newer
                                         : match_find(&op->comm->issue_queues, own->peer, own->tag),
                       struct op, in_issue_queue);
}

#endif
