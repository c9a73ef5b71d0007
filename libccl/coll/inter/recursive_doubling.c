#include "coll/inter/recursive_doubling.h"

#include <string.h>

#include "base/number.h"
#include "coll/core/algorithm.h"
#include "coll/core/blocks.h"
#include "coll/core/failure.h"
#include "coll/core/reduce_tree.h"
#include "coll/core/scratch.h"
#include "coll/core/step.h"
#include "coll/core/sync.h"
#include "coll/inter/cost_model.h"
#include "coll/inter/transfers.h"

enum {
    LEADER = 0
};

struct rank_call {
    struct claim claim;
    uint64_t counts; /* a digest of those of allgatherv */
};

/* What leaders exchange, for a run of hosts. */
struct packet {
    struct rank_call first;
    struct rank_call mismatch; /* one that differs from the first; its rank is -1 if none does */
    char data[SLOT_BYTES];
};

_Static_assert(sizeof(struct packet) <= ENDPOINT_EAGER_BYTES, "a packet needs no rendezvous");

struct doubling {
    size_t bytes;      /* of the call's whole input, or 0 if only signatures are compared */
    size_t data_bytes; /* in our packet */
    int step_index;    /* -1 until the leader has read the call headers */
    struct reduce_tree_step step;
    struct transfer transfers[2];
    alignas(LINE_BYTES) struct packet ours;
    alignas(LINE_BYTES) struct packet theirs;
};

/* In blocks. For allgatherv the count is already the sum. */
static size_t input_blocks(const struct op *op)
{
    return op_traits(op)->scatters ? (size_t)op->comm->size : 1;
}

static size_t image_blocks(const struct op *op)
{
    const struct call_traits *traits = op_traits(op);

    return input_blocks(op) * (traits->gathers && !traits->is_vcoll ? (size_t)op->comm->size : 1);
}

/* Where a rank's input is in the image. */
static struct range input_range(const struct op *op, int rank)
{
    const struct call_traits *traits = op_traits(op);
    size_t bytes = input_blocks(op) * op->block_bytes;
    size_t begin = 0;

    if (traits->is_vcoll)
        return blocks_from(op, rank);
    if (traits->gathers)
        begin = (size_t)rank * bytes;
    else if (traits->from_root && rank != op->call.root)
        bytes = 0;
    return (struct range){begin, begin + bytes};
}

/* An input or the result, which is next to the signature if the image would fit there. */
static char *posted_data(const struct op *op, const struct doubling *doubling, int local_rank)
{
    return doubling->bytes <= CALL_HEADER_DATA_BYTES
               ? sync_header_of(op, local_rank)->data
               : segment_slot(&op->comm->segment, local_rank, op->sequence);
}

static uint64_t digest_counts(const struct op *op)
{
    uint64_t digest = 0;

    for (int rank = 0; op->call.kind == CALL_ALLGATHERV && rank < op->comm->size; rank++)
        digest = number_mix(digest, op->call.recv_counts[rank]);
    return digest;
}

/* No rank needs to wait for room: the last result has shown that all are done with older headers.
 */
void doubling_begin(struct op *op, bool with_data)
{
    struct onecclComm *comm = op->comm;
    struct doubling *doubling = scratch_reserve(op, SCRATCH_DOUBLING, sizeof *doubling);

    if (!doubling || (with_data && op_traits(op)->is_vcoll && !blocks_build(op)))
        return;
    doubling->bytes = with_data ? image_blocks(op) * op->block_bytes : 0;
    doubling->data_bytes = 0;
    doubling->step_index = -1;
    if (op->call.kind == CALL_ALLGATHERV)
        sync_header_of(op, comm->local_rank)->factor = digest_counts(op);
    else if (op->call.op == REDUCE_PREMUL_SUM)
        sync_header_of(op, comm->local_rank)->factor = op->call.factor;
    if (comm->local_rank == LEADER)
        return;
    if (doubling->bytes > 0)
        copy_bytes(comm->kernels, posted_data(op, doubling, comm->local_rank), op->call.send,
                   range_bytes(input_range(op, comm->rank)), false);
    sync_post(op);
}

static bool agree(const struct rank_call *a, const struct rank_call *b)
{
    return signature_equal(a->claim.signature, b->claim.signature) && a->counts == b->counts;
}

static void read_signatures(const struct op *op, struct packet *packet)
{
    const struct onecclComm *comm = op->comm;
    bool has_counts = op->call.kind == CALL_ALLGATHERV;

    packet->first = (struct rank_call){{comm->rank, op_signature(op)},
                                       has_counts ? sync_header_of(op, LEADER)->factor : 0};
    packet->mismatch = (struct rank_call){{-1}};
    for (int local_rank = LEADER + 1;
         local_rank < comm->local_size && packet->mismatch.claim.rank < 0; local_rank++) {
        const struct call_header *call_header = sync_header_of(op, local_rank);
        struct rank_call rank_call = {{comm_rank_at(comm, local_rank), call_header->signature},
                                      has_counts ? call_header->factor : 0};

        if (!agree(&rank_call, &packet->first))
            packet->mismatch = rank_call;
    }
}

static void read_inputs(const struct op *op, struct doubling *doubling)
{
    const struct onecclComm *comm = op->comm;
    const char **inputs = sync_sources(op, 0);

    for (int local_rank = 0; local_rank < comm->local_size; local_rank++)
        inputs[local_rank] =
            local_rank == LEADER ? op->call.send : posted_data(op, doubling, local_rank);
    if (op_traits(op)->reduces) {
        struct reduce reduce = sync_begin_reduce(op, 0);

        sync_gather_factors(op);
        reduce.result = doubling->ours.data;
        partial_reduce(comm->kernels, &reduce, 0, doubling->bytes);
        doubling->data_bytes = partial_bytes(op->call.type, doubling->bytes);
        return;
    }

    for (int local_rank = 0; local_rank < comm->local_size; local_rank++) {
        size_t bytes = range_bytes(input_range(op, comm_rank_at(comm, local_rank)));

        copy_bytes(comm->kernels, doubling->ours.data + doubling->data_bytes, inputs[local_rank],
                   bytes, false);
        doubling->data_bytes += bytes;
    }
}

static void concatenate(struct doubling *doubling)
{
    size_t bytes = doubling->transfers[1].bytes - offsetof(struct packet, data);
    char *data = doubling->ours.data;

    bytes = MIN(bytes, doubling->bytes - doubling->data_bytes);
    if (doubling->step.is_left)
        memmove(data + bytes, data, doubling->data_bytes);
    memcpy(data + (doubling->step.is_left ? 0 : doubling->data_bytes), doubling->theirs.data,
           bytes);
    doubling->data_bytes += bytes;
}

static void merge(const struct op *op, struct doubling *doubling)
{
    struct packet *ours = &doubling->ours;
    const struct packet *left = doubling->step.is_left ? &doubling->theirs : ours;
    const struct packet *right = doubling->step.is_left ? ours : &doubling->theirs;
    struct rank_call mismatch = left->mismatch;

    if (mismatch.claim.rank < 0)
        mismatch = agree(&left->first, &right->first) ? right->mismatch : right->first;
    ours->first = left->first;
    ours->mismatch = mismatch;
    if (mismatch.claim.rank >= 0 || doubling->bytes == 0)
        return;
    if (op_traits(op)->reduces) {
        struct reduction reduction = op_reduction(op);

        partial_combine(&reduction, ours->data, left->data, right->data, doubling->bytes);
    } else {
        concatenate(doubling);
    }
}

/* Returns false if there is none left. */
static bool begin_step(struct op *op, struct doubling *doubling)
{
    const struct host_map *host_map = op->comm->host_map;

    if (!reduce_tree_step(host_map->host, host_map->host_count, ++doubling->step_index,
                          &doubling->step))
        return false;

    int peer = host_map_rank_at(host_map, doubling->step.host, LEADER);
    struct packet *room = doubling->step.is_whole ? &doubling->ours : &doubling->theirs;
    transfers_describe(&doubling->transfers[0], op, peer, CHANNEL_DOUBLING, 0,
                       (char *)&doubling->ours,
                       offsetof(struct packet, data) + doubling->data_bytes);
    transfers_describe(&doubling->transfers[1], op, peer, CHANNEL_DOUBLING, 0, (char *)room,
                       sizeof *room);
    /* In a reduction, the segments from that host show that the packet has arrived. */
    doubling->transfers[0].wants_ack &= !op_traits(op)->reduces;
    op->awaited = (struct transfer_list){doubling->transfers, 2};
    if (doubling->step.sends)
        endpoint_send(host_map->endpoint, &doubling->transfers[0]);
    if (doubling->step.receives)
        endpoint_receive(host_map->endpoint, &doubling->transfers[1]);
    return true;
}

static void report_mismatch(const struct op *op, const struct packet *packet)
{
    struct claim first = packet->first.claim, other = packet->mismatch.claim;
    struct error cause;

    if (!signature_equal(first.signature, other.signature)) {
        failure_declare_mismatch(op->comm, op->sequence, first, other);
        return;
    }
    error_format(&cause,
                 "collectives: the ranks disagree: in %s, rank %d and rank %d give different "
                 "counts\nevery rank must give the same count for each rank",
                 op_describe(op).text, first.rank, other.rank);
    failure_declare(op->comm, onecclInvalidUsage, &cause);
}

static void take_output(const struct op *op, const struct doubling *doubling, const char *result)
{
    const struct onecclComm *comm = op->comm;
    const struct call_traits *traits = op_traits(op);
    size_t bytes = op->block_bytes;

    if (doubling->bytes == 0 || !op_has_output(op))
        return;
    if (!traits->scatters) {
        copy_bytes(comm->kernels, op->call.recv, result, doubling->bytes, false);
        return;
    }
    for (size_t from = 0; from < (traits->gathers ? (size_t)comm->size : 1); from++)
        copy_bytes(comm->kernels, op->call.recv + from * bytes,
                   result + (from * (size_t)comm->size + (size_t)comm->rank) * bytes, bytes, false);
}

static void write_image(const struct op *op, char *image, const char *inputs)
{
    const struct onecclComm *comm = op->comm;

    for (int place = 0; place < comm->size; place++) {
        struct range range = input_range(op, comm->host_map->by_host[place]);

        memcpy(image + range.begin, inputs, range_bytes(range));
        inputs += range_bytes(range);
    }
}

static void post_result(struct op *op, struct doubling *doubling)
{
    char *data = posted_data(op, doubling, LEADER);

    if (doubling->ours.mismatch.claim.rank >= 0) {
        report_mismatch(op, &doubling->ours);
        return;
    }
    if (doubling->bytes > 0 && op_traits(op)->reduces) {
        struct reduction reduction = op_reduction(op);

        if (op->comm->local_size == 1 && op->call.kind == CALL_ALLREDUCE)
            data = op->call.recv;
        partial_finish(&reduction, data, doubling->ours.data, NULL, doubling->bytes);
    } else if (doubling->bytes > 0) {
        write_image(op, data, doubling->ours.data);
    }
    sync_post(op);
    take_output(op, doubling, data);
}

static enum progress advance_leader(struct op *op, struct doubling *doubling)
{
    struct endpoint *endpoint = op->comm->host_map->endpoint;
    enum progress progress = OP_BLOCKED;

    if (doubling->step_index < 0) {
        read_signatures(op, &doubling->ours);
        if (doubling->bytes > 0 && doubling->ours.mismatch.claim.rank < 0)
            read_inputs(op, doubling);
        begin_step(op, doubling);
    }
    if (!transfers_are_done(doubling->transfers, 2))
        endpoint_poll(endpoint);
    for (; transfers_are_done(doubling->transfers, 2); progress = OP_MOVED) {
        if (doubling->step.receives && !doubling->step.is_whole)
            merge(op, doubling);
        if (!begin_step(op, doubling)) {
            post_result(op, doubling);
            return OP_ENDED;
        }
    }
    return progress;
}

/* The others wait for one another first, so that they can say who is missing. */
enum progress doubling_advance(struct op *op)
{
    struct onecclComm *comm = op->comm;
    struct doubling *doubling = scratch_get(op, SCRATCH_DOUBLING);

    if (!sync_await(op, AWAIT_POSTED, op->sequence + 1, LEADER + 1, comm->local_size))
        return op_stalled(op);
    if (comm->local_rank == LEADER)
        return advance_leader(op, doubling);
    if (!sync_await(op, AWAIT_POSTED, op->sequence + 1, LEADER, LEADER + 1))
        return op_stalled(op);
    take_output(op, doubling, posted_data(op, doubling, LEADER));
    return OP_ENDED;
}

static enum progress advance(struct op *op)
{
    op->await = (struct await){AWAIT_FABRIC};
    if (op->phase == 0) {
        op->wants_acks = false;
        doubling_begin(op, true);
    }
    op->phase = 1;
    return comm_state(op->comm) == onecclSuccess ? doubling_advance(op) : OP_ENDED;
}

static size_t max_bytes(const struct op *op)
{
    return SLOT_BYTES / (op_traits(op)->reduces ? partial_bytes(op->call.type, 1) : 1);
}

static bool can_serve(const struct op *op)
{
    return op->block_bytes <= max_bytes(op) / image_blocks(op);
}

/* Its steps and messages are those of the comparison. The leader works alone, and each step of a
 * reduction has all the data. */
static double cost(const struct op *op)
{
    const struct host_map *map = op->comm->host_map;
    double bytes = (double)(image_blocks(op) * op->block_bytes), copied_bytes = bytes;

    if (op_traits(op)->reduces) {
        bytes *= (double)partial_bytes(op->call.type, 1);
        copied_bytes *= map->most_local_size;
    }
    if (!op_traits(op)->gathers)
        bytes = schedule_traffic(&SCHEDULE_DOUBLING, 0, map->host_count, bytes).bytes;
    return cost_of_traffic(op, (struct traffic){.bytes = bytes}) +
           cost_of_copy(bytes + copied_bytes);
}

const struct algorithm ALGORITHM_RECURSIVE_DOUBLING = {advance, can_serve, .cost = cost};
