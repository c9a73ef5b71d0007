#include "coll/inter/p2p.h"

#include "base/array.h"
#include "base/clock.h"
#include "coll/core/algorithm.h"
#include "coll/inter/transfers.h"
#include "coll/intra/p2p.h"

enum phase {
    MOVING,
    FLUSHING,
};

/* It bounds how fast the memory of a rank that waits long can grow. */
static const int64_t GRANT_INTERVAL_NS = 500 * NS_PER_MS;

static void withdraw(const struct op *op)
{
    if (transfer_state(&op->message.transfer) != TRANSFER_DONE)
        endpoint_shut(op->comm->host_map->endpoint);
}

static void begin(struct op *op, bool sends)
{
    struct transfer *transfer = &op->message.transfer;

    op->is_posted = true;
    op->withdraw = withdraw;
    op->has_progressed = false;
    op->awaited = (struct transfer_list){transfer, 1};
    op->wants_acks = sends;
    transfers_describe(transfer, op, op->call.root, op->call.tag ? CHANNEL_TAGGED : CHANNEL_P2P, 0,
                       sends ? op->call.send : op->call.recv, op->block_bytes);
    transfer->label = op_signature(op);
    transfer->is_on_credit = sends;
    if (op->resume)
        completion_track(&op->message, &op->comm->completions);
    (sends ? endpoint_send : endpoint_receive)(op->comm->host_map->endpoint, transfer);
}

/* The completions are read after the state, for the reason in ofi/completion.h. */
static bool poll_transfer(const struct op *op)
{
    if (transfer_state(&op->message.transfer) != TRANSFER_DONE)
        endpoint_poll(op->comm->host_map->endpoint);

    bool is_done = transfer_state(&op->message.transfer) == TRANSFER_DONE;
    for (struct tracked_transfer *each = completion_take_all(&op->comm->completions); each;
         each = each->next)
        op_note_progress((struct op *)((char *)each - offsetof(struct op, message)));
    return is_done;
}

/* Its own completion may have come just after the look at its state. */
static enum progress await_completion(struct op *op)
{
    bool has_progressed = op->has_progressed;

    op->has_progressed = false;
    op->await = (struct await){AWAIT_FABRIC};
    return has_progressed ? OP_MOVED : op_stalled(op);
}

static enum progress advance(struct op *op)
{
    bool sends = op->call.kind == CALL_SEND;

    if (!op->is_posted)
        begin(op, sends);
    if (sends && op->phase == MOVING) {
        if (!poll_transfer(op))
            return await_completion(op);
        op->phase = FLUSHING;
        op->has_progressed = false;
        endpoint_flush(op->comm->host_map->endpoint, &op->message.transfer);
    }
    if (!poll_transfer(op))
        return await_completion(op);
    if (!sends)
        p2p_agrees(op, op->message.transfer.label);
    return OP_ENDED;
}

const struct algorithm ALGORITHM_P2P_OFI = {advance};

void inter_p2p_grant_credit(struct host_map *host_map, int64_t since_ns, int64_t now_ns)
{
    if (now_ns - MAX(since_ns, host_map->granted_ns) < GRANT_INTERVAL_NS)
        return;
    host_map->granted_ns = now_ns;
    endpoint_grant_credit(host_map->endpoint);
}
