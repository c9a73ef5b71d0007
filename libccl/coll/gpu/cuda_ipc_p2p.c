/* A large message between two ranks that share an NVIDIA GPU, by a rendezvous in which the receiver
 * reads. The RTS describes the sender's buffer; the receiver imports it, copies, and answers.
 * Memory that is not registered comes in chunks through the sender's bounce buffer. If either side
 * declines, both go on as p2p-shm, from where they are. */
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "coll/core/algorithm.h"
#include "coll/gpu/cuda_ipc_state.h"
#include "coll/intra/p2p.h"

/* op->phase is p2p-shm's. */
enum phase {
    EXCHANGING, /* an offer, and for the sender its answer */
    TAKING_BOUNCE,
    COPYING,
    ANSWERING,
};

struct description {
    struct ipc_identity owner;
    struct ipc_buffer buffer;
    size_t chunk_bytes; /* in the bounce buffer; 0 if this is the sender's own buffer */
};

struct message {
    struct p2p_offer offer; /* first */
    struct description description;
    enum phase phase;
    size_t moved_bytes;
    uint64_t submitted; /* how far the queue must get */
};

static bool can_serve(const struct op *op)
{
    return op->call.root != CCL_ANY_SOURCE && op->block_bytes > CELL_BYTES &&
           op->comm->local_size <= IPC_MAX_RANKS;
}

static bool suits(const struct op *op)
{
    size_t min_bytes = op->comm->settings.ipc_bytes;

    return op->accel && min_bytes > 0 && op->block_bytes >= min_bytes;
}

static enum progress decline(struct op *op)
{
    free(op->offer);
    op->offer = NULL;
    return OP_DECLINED;
}

static enum progress conclude(const struct op *op)
{
    op->comm->calls_on_device++;
    return OP_ENDED;
}

static enum progress read_answer(struct op *op, struct message *message)
{
    if (message->description.chunk_bytes)
        op->comm->ipc->is_bounce_taken = false;
    message->moved_bytes += message->description.chunk_bytes;
    message->description.chunk_bytes = 0;
    if (message->offer.answer == ANSWER_DECLINED)
        return decline(op);
    if (message->offer.answer == ANSWER_DONE)
        return conclude(op);
    message->phase = TAKING_BOUNCE;
    return OP_MOVED;
}

/* Without a bounce buffer the offer is empty, which the receiver declines. */
static enum progress fill_bounce(struct op *op, struct message *message)
{
    struct ipc *ipc = op->comm->ipc;
    struct description *description = &message->description;
    int status = ipc_take_bounce(ipc, &description->buffer);

    if (status == 0) {
        op->await = (struct await){AWAIT_DEVICE, DEVICE_WAIT_COPY, op->comm->local_rank};
        return OP_BLOCKED;
    }
    if (status < 0)
        message->offer.bytes = 0;
    else
        description->chunk_bytes =
            MIN(op->block_bytes - message->moved_bytes, description->buffer.bytes);
    if (!ipc_copy(op, description->buffer.address, (uintptr_t)op->call.send + message->moved_bytes,
                  description->chunk_bytes))
        return OP_ENDED;
    message->submitted = ipc->submitted;
    message->phase = COPYING;
    return OP_MOVED;
}

static enum progress advance_send(struct op *op, struct message *message)
{
    if (message->phase == TAKING_BOUNCE)
        return fill_bounce(op, message);
    if (message->phase == COPYING && !ipc_await(op, message->submitted, DEVICE_WAIT_COPY))
        return op_stalled(op);
    message->phase = EXCHANGING;

    enum progress progress = p2p_send_offer(op);
    if (progress != OP_ENDED || comm_state(op->comm) != onecclSuccess)
        return progress;
    return read_answer(op, message);
}

/* If this declines a later chunk, p2p-shm sends the whole message again. */
static enum progress pull(struct op *op, struct message *message)
{
    struct ipc *ipc = op->comm->ipc;
    const struct description *description = &message->description;
    size_t bytes = description->chunk_bytes ?: op->block_bytes;
    struct error error;

    if (!ipc_begin_access(op))
        return OP_ENDED;

    uint64_t from =
        ipc_map(ipc, op->peer_local_rank, &description->owner, &description->buffer, &error);
    if (!from) {
        log_write(LOG_INFO, "rank %d: %s goes through host memory: %s", op->comm->rank,
                  op_describe(op).text, error.text);
        return ipc_end_access(op) ? decline(op) : OP_ENDED;
    }
    if (!ipc_copy(op, (uintptr_t)op->call.recv + message->moved_bytes, from, bytes))
        return OP_ENDED;
    message->moved_bytes += bytes;
    message->submitted = ipc->submitted;
    message->phase = COPYING;
    return OP_MOVED;
}

static enum progress read_offer(struct op *op, struct message *message)
{
    const struct description *description = &message->description;
    enum progress progress = p2p_receive_offer(op);

    if (progress != OP_ENDED || comm_state(op->comm) != onecclSuccess)
        return progress;
    if (message->offer.bytes == 0)
        return decline(op);
    if (description->chunk_bytes)
        return pull(op, message);

    enum ipc_route route =
        ipc_route_of(&op->comm->ipc->identity, &description->owner, &description->buffer);
    if (!ipc_beats_staging(op, route, op->block_bytes))
        return decline(op);
    if (route != ROUTE_BOUNCE)
        return pull(op, message);
    message->phase = ANSWERING;
    return OP_MOVED;
}

static enum progress advance_receive(struct op *op, struct message *message)
{
    if (message->phase == EXCHANGING)
        return read_offer(op, message);
    if (message->phase == COPYING) {
        if (!ipc_await(op, message->submitted, DEVICE_WAIT_COPY))
            return op_stalled(op);
        ipc_unmap(op->comm->ipc, op->peer_local_rank, &message->description.buffer);
        if (!ipc_end_access(op))
            return OP_ENDED;
        message->phase = ANSWERING;
    }

    bool is_done = message->moved_bytes == op->block_bytes;
    if (!p2p_answer_offer(op, is_done ? ANSWER_DONE : ANSWER_MORE))
        return op_stalled(op);
    message->phase = EXCHANGING;
    return is_done ? conclude(op) : OP_MOVED;
}

static bool begin(struct op *op)
{
    bool sends = op->call.kind == CALL_SEND;
    struct ipc_buffer buffer;

    if (!ipc_open(op) || !ipc_describe(op->comm->ipc, sends ? op->call.send : op->call.recv,
                                       op->block_bytes, &buffer))
        return false;

    struct message *message = malloc(sizeof *message);
    if (!message)
        return false;
    *message = (struct message){{&message->description, sizeof message->description},
                                {op->comm->ipc->identity, buffer}};
    op->offer = &message->offer;
    return true;
}

static enum progress advance(struct op *op)
{
    if (!op->offer && !begin(op))
        return OP_DECLINED;
    return (op->call.kind == CALL_SEND ? advance_send
                                       : advance_receive)(op, (struct message *)op->offer);
}

const struct algorithm ALGORITHM_P2P_CUDA_IPC = {advance, can_serve, suits, .may_decline = true,
                                                 .takes_device_buffers = true};
