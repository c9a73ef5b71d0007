#include "coll/far.h"

#include "coll/far_broadcast.h"
#include "coll/far_exchange.h"
#include "coll/far_fold.h"
#include "coll/far_gather.h"
#include "coll/roll_call.h"

enum phase {
    PREPARING,
    CALLING_ROLL,
    MOVING,
};

static const struct far_method *choose_method(const struct op *op)
{
    const struct call_traits *traits = op_traits(op);

    if (roll_call_carries(op))
        return NULL;
    if (traits->reduces)
        return &FAR_FOLD;
    if (traits->scatters || traits->to_root)
        return &FAR_EXCHANGE;
    return traits->from_root ? &FAR_BROADCAST : &FAR_GATHER;
}

static void prepare(struct op *op)
{
    struct far_call *call = far_call_of(op);

    call->method = choose_method(op);
    call->transfer_count = call->first_pending = 0;
    if (call->method) {
        for (int way = 0; way < WAY_COUNT; way++)
            shuttle_start(&call->shuttles[way], NULL, 0);
        call->method->prepare(op);
    }
    if (comm_state(op->comm) == onecclSuccess)
        roll_call_begin(op, !call->method);
}

static bool is_done(const struct op *op)
{
    struct far_call *call = far_call_of(op);

    if (!shuttle_is_done(&call->shuttles[INWARD]) || !shuttle_is_done(&call->shuttles[OUTWARD]) ||
        (call->method->has_begun_all && !call->method->has_begun_all(op)))
        return false;
    while (call->first_pending < call->transfer_count &&
           transfer_state(&call->transfers[call->first_pending]) == TRANSFER_DONE)
        call->first_pending++;
    return call->first_pending == call->transfer_count;
}

/* The outward shuttle is last, so that op->await is left by the oldest work. */
static enum progress move(struct op *op)
{
    struct far_call *call = far_call_of(op);
    bool has_moved = call->transfer_count > 0 && endpoint_poll(op->comm->span->endpoint);

    has_moved |= call->method->step && call->method->step(op);
    if (comm_state(op->comm) != onecclSuccess)
        return OP_ENDED;
    for (int way = 0; way < WAY_COUNT; way++)
        has_moved |= shuttle_advance(&call->shuttles[way], op);
    if (!is_done(op))
        return has_moved ? OP_MOVED : OP_BLOCKED;
    if (call->method->finish)
        call->method->finish(op);
    far_call_trim(call);
    return OP_ENDED;
}

/* Not before the data moves: the others may still need our last word in the roll call. */
static void withdraw(const struct op *op)
{
    endpoint_shut(op->comm->span->endpoint);
}

enum progress far_advance(struct op *op)
{
    const struct far_call *call = far_call_of(op);

    op->await = (struct await){MARK_FABRIC};
    if (op->phase == PREPARING) {
        prepare(op);
        op->phase = CALLING_ROLL;
    }
    if (op->phase == CALLING_ROLL && comm_state(op->comm) == onecclSuccess) {
        enum progress progress = roll_call_advance(op);

        if (progress != OP_ENDED || !call->method || comm_state(op->comm) != onecclSuccess)
            return progress;
        op->phase = MOVING;
        op->withdraw = withdraw;
        call->method->start(op);
    }
    return comm_state(op->comm) == onecclSuccess ? move(op) : OP_ENDED;
}

const struct transfer *far_transfers(const struct op *op, size_t *count)
{
    const struct far_call *call = far_call_of(op);

    if (op->phase == CALLING_ROLL)
        return roll_call_transfers(op, count);
    *count = op->phase == MOVING ? call->transfer_count : 0;
    return call->transfers;
}
