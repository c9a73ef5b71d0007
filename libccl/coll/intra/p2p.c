#include "coll/intra/p2p.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "coll/core/algorithm.h"
#include "coll/core/failure.h"
#include "reduce/reduce.h"
#include "shm/mpsc_ring.h"

enum cell_kind {
    CELL_EAGER,
    CELL_RTS,
    CELL_CTS,
    CELL_BOUNCE,
    CELL_OFFER, /* after the first, which is the RTS */
    CELL_KIND_COUNT,
};

enum phase {
    SEND_POSTING = 0,
    SEND_AWAITING_CTS,
    SEND_COPYING,

    RECEIVE_MATCHING = 0,
    RECEIVE_SENDING_CTS,
    RECEIVE_COPYING,

    MESSAGE_ARRIVED,
};

bool p2p_agrees(const struct op *op, struct signature sent)
{
    const struct call *call = &op->call;
    struct error cause;

    if (signature_equal(sent,
                        signature_make(CALL_SEND, call->type, 0, op->comm->rank, call->count)))
        return true;
    error_format(&cause,
                 "collectives: the ranks disagree: rank %d called %s, but rank %d called %s\n"
                 "a receive must have the count and type of its send",
                 call->root, signature_describe(sent, op->sequence).text, op->comm->rank,
                 op_describe(op).text);
    failure_declare(op->comm, onecclInvalidUsage, &cause);
    return false;
}

/* What stands for the peer in the table of posted calls. Several receives may have one tag, and
 * one that is copying must not take the next message. */
static int posted_key(int local_rank, enum cell_kind kind)
{
    return local_rank * CELL_KIND_COUNT + (int)(kind == CELL_RTS ? CELL_EAGER : kind);
}

static inline void expect_cell(struct op *op, enum cell_kind kind)
{
    match_put(&op->comm->posted, &op->match, posted_key(op->peer_local_rank, kind), op->sequence);
    op->awaits_cell = true;
}

static void match(struct op *op, const struct message_header *header, const char *data)
{
    if (!p2p_agrees(op, header->signature))
        return;
    if (header->kind == CELL_EAGER) {
        copy_bytes(op->comm->kernels, op->call.recv, data, op->block_bytes, false);
        op->phase = MESSAGE_ARRIVED;
    } else {
        op->phase = RECEIVE_SENDING_CTS;
    }
    if (op->offer) {
        op->offer->bytes = header->bytes;
        memcpy(op->offer->description, data, header->bytes);
    }
}

static size_t next_bounce_bytes(const struct op *op)
{
    return MIN(op->block_bytes - op->moved_bytes, (size_t)BOUNCE_BYTES);
}

static uint8_t *arrived_bounce_at(struct op *op, size_t offset)
{
    return &op->arrived_bounces[offset / BOUNCE_BYTES % BOUNCE_COUNT];
}

/* A staged receive may have no room yet. The sender then waits for its bounce buffers. */
static void empty_bounces(struct op *op)
{
    struct onecclComm *comm = op->comm;
    struct p2p_area *p2p_area = segment_p2p_area(&comm->segment, op->peer_local_rank);

    while (op->moved_bytes < op->arrived_bytes &&
           watermark_admits(op->watermark, op->moved_bytes + next_bounce_bytes(op))) {
        int bounce = *arrived_bounce_at(op, op->moved_bytes);

        copy_bytes(comm->kernels, op_output_at(op, op->moved_bytes), p2p_area->bounces[bounce],
                   next_bounce_bytes(op), op_wants_nontemporal(op, op->block_bytes));
        atomic_store_explicit(&p2p_area->is_in_use[bounce], false, memory_order_release);
        futex_signal(&segment_control(&comm->segment, op->peer_local_rank)->p2p_futex);
        op->moved_bytes += next_bounce_bytes(op);
        op->has_progressed = true;
        watermark_report(op->watermark, op->moved_bytes);
    }
    if (op->moved_bytes == op->block_bytes)
        op->phase = MESSAGE_ARRIVED;
}

static void receive_bounce(struct op *op, const struct message_header *header)
{
    *arrived_bounce_at(op, op->arrived_bytes) = (uint8_t)header->bounce;
    op->arrived_bytes += header->bytes;
    if (op->arrived_bytes < op->block_bytes)
        expect_cell(op, CELL_BOUNCE);
    empty_bounces(op);
}

static void queue_unexpected(struct onecclComm *comm, int from, const struct cell *cell)
{
    struct unexpected_message *message = malloc(sizeof *message + cell->message_header.bytes);

    if (!message) {
        failure_declare(comm, onecclAllocFailureCPU,
                        &(struct error){"collectives: no memory for an unexpected message"});
        return;
    }
    message->message_header = cell->message_header;
    memcpy(message->data, cell->data, cell->message_header.bytes);
    match_put(&comm->unexpected, &message->match, from, cell->message_header.sequence);
    LIST_INSERT_HEAD(&comm->arrivals, message, in_arrivals);
    message->is_in_arrivals = true;
}

static void leave_arrivals(struct unexpected_message *message)
{
    if (message->is_in_arrivals)
        LIST_REMOVE(message, in_arrivals);
    message->is_in_arrivals = false;
}

static void deliver(struct onecclComm *comm, int from, const struct cell *cell)
{
    const struct message_header *header = &cell->message_header;
    struct op *op =
        MATCH_OWNER(match_take(&comm->posted, posted_key(from, header->kind), header->sequence),
                    struct op, match);

    if (!op) {
        queue_unexpected(comm, from, cell);
        return;
    }
    op->awaits_cell = false;
    op_note_progress(op);
    if (header->kind == CELL_CTS && op->offer)
        op->offer->answer = header->bounce;
    if (header->kind == CELL_CTS)
        op->phase = SEND_COPYING;
    else if (header->kind == CELL_BOUNCE)
        receive_bounce(op, header);
    else
        match(op, header, cell->data);
}

/* Returns the local rank that is in the middle of writing the next cell, or -1. It stops after one
 * turn of the ring, so that a flood cannot keep a call from ending; it then returns our own. */
static int read_ring(struct onecclComm *comm)
{
    for (int i = 0; i < CELL_COUNT && comm_state(comm) == onecclSuccess; i++) {
        uint64_t position = atomic_load_explicit(&comm->cells_read, memory_order_relaxed);
        int writer;
        const struct cell *cell =
            mpsc_ring_peek(&comm->segment, comm->local_rank, position, &writer);

        if (!cell)
            return writer;
        deliver(comm, writer, cell);
        mpsc_ring_discard(&comm->segment, comm->local_rank, position);
        atomic_store_explicit(&comm->cells_read, position + 1, memory_order_relaxed);
    }
    return comm->local_rank;
}

static bool try_to_lock_ring(struct onecclComm *comm)
{
    return !atomic_exchange_explicit(&comm->ring_is_locked, true, memory_order_acquire);
}

static void unlock_ring(struct onecclComm *comm)
{
    atomic_store_explicit(&comm->ring_is_locked, false, memory_order_release);
}

/* The holder keeps the lock for as long as any of its calls may be given a cell. */
static void begin_reading(struct onecclComm *comm)
{
    if (comm->ring_readers++ == 0)
        while (!try_to_lock_ring(comm))
            sched_yield();
}

static void end_reading(struct onecclComm *comm)
{
    if (--comm->ring_readers == 0)
        unlock_ring(comm);
}

static bool has_cell(const struct onecclComm *comm)
{
    int writer;

    return mpsc_ring_peek(&comm->segment, comm->local_rank, comm->cells_read, &writer);
}

bool p2p_drain(struct onecclComm *comm)
{
    if (!has_cell(comm))
        return false;
    begin_reading(comm);
    read_ring(comm);
    end_reading(comm);
    return true;
}

bool p2p_try_drain(struct onecclComm *comm)
{
    if (!has_cell(comm) || !try_to_lock_ring(comm))
        return false;
    read_ring(comm);
    unlock_ring(comm);
    return true;
}

static enum progress block_on(struct op *op, enum await_kind awaited, int local_rank)
{
    op->await = (struct await){awaited, 0, local_rank, local_rank + 1};
    return op_stalled(op);
}

/* Nothing has arrived from `local_rank`, unless it is behind a cell that `writer` has not finished.
 */
static enum progress await_cell(struct op *op, int local_rank, int writer)
{
    bool has_progressed = op->has_progressed;

    op->has_progressed = false;
    if (has_progressed || writer == op->comm->local_rank)
        return OP_MOVED;
    return block_on(op, AWAIT_MESSAGE, writer >= 0 ? writer : local_rank);
}

/* Returns false if the peer's ring is full. */
static bool write_cell(const struct op *op, struct message_header header)
{
    const struct onecclComm *comm = op->comm;
    struct cell *cell = mpsc_ring_claim(&comm->segment, op->peer_local_rank, comm->local_rank);

    if (!cell)
        return false;
    header.sequence = op->sequence;
    header.signature = op_signature(op);
    cell->message_header = header;
    if (header.kind == CELL_EAGER)
        copy_bytes(comm->kernels, cell->data, op->call.send, header.bytes, false);
    else if (op->offer)
        memcpy(cell->data, op->offer->description, header.bytes);
    mpsc_ring_send(&comm->segment, op->peer_local_rank, cell);
    return true;
}

static void post(struct op *op)
{
    begin_reading(op->comm);
    op->is_posted = true;
    op->has_progressed = op->awaits_cell = false;
    op->moved_bytes = op->arrived_bytes = 0;
    op->filled_bounce = -1;
}

void p2p_withdraw(struct op *op)
{
    if (!op->is_posted)
        return;
    if (op->awaits_cell)
        match_remove(&op->comm->posted, &op->match);
    end_reading(op->comm);
}

static int find_free_bounce(const struct p2p_area *p2p_area)
{
    for (int bounce = 0; bounce < BOUNCE_COUNT; bounce++)
        if (!atomic_load_explicit(&p2p_area->is_in_use[bounce], memory_order_acquire))
            return bounce;
    return -1;
}

/* The bounce buffer is filled before the cell is claimed, which holds up the peer's whole ring. */
static enum progress send_bounce(struct op *op, int writer)
{
    struct onecclComm *comm = op->comm;
    struct p2p_area *p2p_area = segment_p2p_area(&comm->segment, comm->local_rank);
    size_t bytes = next_bounce_bytes(op);

    if (!watermark_admits(op->watermark, op->moved_bytes + bytes))
        return OP_BLOCKED;
    if (op->filled_bounce < 0) {
        op->filled_bounce = find_free_bounce(p2p_area);
        if (op->filled_bounce < 0)
            return await_cell(op, comm->bounce_receivers[0], writer);
        atomic_store_explicit(&p2p_area->is_in_use[op->filled_bounce], true, memory_order_relaxed);
        comm->bounce_receivers[op->filled_bounce] = op->peer_local_rank;
        copy_bytes(comm->kernels, p2p_area->bounces[op->filled_bounce],
                   op_input_at(op, op->moved_bytes), bytes, false);
    }
    if (!write_cell(
            op, (struct message_header){CELL_BOUNCE, (uint16_t)op->filled_bounce, (uint32_t)bytes}))
        return block_on(op, AWAIT_RING_SPACE, op->peer_local_rank);
    op->filled_bounce = -1;
    op->moved_bytes += bytes;
    watermark_report(op->watermark, op->moved_bytes);
    return op->moved_bytes == op->block_bytes ? OP_ENDED : OP_MOVED;
}

static inline enum progress send_message(struct op *op, struct message_header first)
{
    bool is_eager = first.kind == CELL_EAGER;

    /* Before the RTS, or another thread could take the CTS for an unexpected message. */
    if (!is_eager && !op->is_posted)
        post(op);
    if (op->phase == SEND_POSTING && write_cell(op, first)) {
        if (is_eager)
            return OP_ENDED;
        op->phase = SEND_AWAITING_CTS;
        expect_cell(op, CELL_CTS);
    }

    if (op->phase == SEND_POSTING) {
        /* The peer's ring is full, and it may be waiting for room in ours. */
        p2p_drain(op->comm);
        return op->peer_local_rank == op->comm->local_rank
                   ? OP_MOVED
                   : block_on(op, AWAIT_RING_SPACE, op->peer_local_rank);
    }

    int writer = read_ring(op->comm);
    if (op->phase == SEND_AWAITING_CTS)
        return await_cell(op, op->peer_local_rank, writer);
    return op->offer ? OP_ENDED : send_bounce(op, writer);
}

static enum progress advance_send(struct op *op)
{
    bool is_eager = op->block_bytes <= CELL_BYTES;

    return send_message(op,
                        (struct message_header){is_eager ? CELL_EAGER : CELL_RTS,
                                                .bytes = is_eager ? (uint32_t)op->block_bytes : 0});
}

enum progress p2p_send_offer(struct op *op)
{
    const struct p2p_offer *offer = op->offer;
    enum cell_kind kind = offer->answer == ANSWER_MORE ? CELL_OFFER : CELL_RTS;
    enum progress progress = send_message(op, (struct message_header){kind, .bytes = offer->bytes});

    if (progress == OP_ENDED && offer->answer == ANSWER_MORE)
        op->phase = SEND_POSTING;
    return progress;
}

int p2p_probe(struct onecclComm *comm, uint64_t tag)
{
    begin_reading(comm);
    read_ring(comm);

    int found = match_find_peer(&comm->unexpected, tag, comm->last_probed, comm->local_size);
    if (found >= 0)
        comm->last_probed = found;
    end_reading(comm);
    return found;
}

bool p2p_take_arrival(struct onecclComm *comm, uint64_t *sequence)
{
    begin_reading(comm);

    struct unexpected_message *message = LIST_FIRST(&comm->arrivals);
    if (message) {
        *sequence = message->match.tag;
        leave_arrivals(message);
    }
    end_reading(comm);
    return message;
}

static void match_or_expect(struct op *op)
{
    struct unexpected_message *message = (struct unexpected_message *)match_take(
        &op->comm->unexpected, op->peer_local_rank, op->sequence);

    if (!message) {
        expect_cell(op, CELL_EAGER);
        return;
    }
    match(op, &message->message_header, message->data);
    leave_arrivals(message);
    free(message);
}

static enum progress advance_receive(struct op *op)
{
    if (!op->is_posted) {
        post(op);
        match_or_expect(op);
    }
    if (op->moved_bytes < op->arrived_bytes)
        empty_bounces(op);

    int writer = op->phase == MESSAGE_ARRIVED ? -1 : read_ring(op->comm);
    if (op->phase == MESSAGE_ARRIVED)
        return OP_ENDED;
    if (op->phase != RECEIVE_SENDING_CTS)
        return await_cell(op, op->peer_local_rank, writer);
    if (!write_cell(op, (struct message_header){CELL_CTS}))
        return block_on(op, AWAIT_RING_SPACE, op->peer_local_rank);
    op->phase = RECEIVE_COPYING;
    expect_cell(op, CELL_BOUNCE);
    return OP_MOVED;
}

enum progress p2p_receive_offer(struct op *op)
{
    if (!op->is_posted) {
        post(op);
        match_or_expect(op);
    }

    int writer = read_ring(op->comm);
    return op->phase == RECEIVE_SENDING_CTS ? OP_ENDED
                                            : await_cell(op, op->peer_local_rank, writer);
}

bool p2p_answer_offer(struct op *op, enum p2p_answer answer)
{
    if (!write_cell(op, (struct message_header){CELL_CTS, (uint16_t)answer})) {
        read_ring(op->comm); /* the peer may be waiting for room in ours */
        block_on(op, AWAIT_RING_SPACE, op->peer_local_rank);
        return false;
    }
    op->phase = RECEIVE_MATCHING;
    if (answer == ANSWER_MORE)
        expect_cell(op, CELL_OFFER);
    return true;
}

static enum progress advance(struct op *op)
{
    return op->call.kind == CALL_SEND ? advance_send(op) : advance_receive(op);
}

static struct access_pattern access_pattern(const struct op *op)
{
    return (struct access_pattern){op->block_bytes, BOUNCE_BYTES};
}

static bool can_serve(const struct op *op)
{
    return op->call.root != CCL_ANY_SOURCE;
}

const struct algorithm ALGORITHM_P2P_SHM = {advance, can_serve, .access = access_pattern};

void p2p_refuse_self_deadlock(struct op *op)
{
    struct error cause;

    /* Another rank may only be holding up the ring. */
    if (op->await.next != op->comm->local_rank) {
        sched_yield();
        return;
    }
    error_format(&cause,
                 "collectives: %s would wait for ever for this rank itself\n"
                 "put the send and the receive between onecclGroupStart and onecclGroupEnd",
                 op_describe(op).text);
    failure_declare(op->comm, onecclInvalidUsage, &cause);
}
