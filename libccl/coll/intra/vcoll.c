#include "coll/intra/vcoll.h"

#include "base/limits.h"
#include "coll/core/blocks.h"
#include "coll/core/failure.h"
#include "coll/core/sync.h"
#include "coll/intra/copy_in_out.h"

_Static_assert(LIMIT_LOCAL_RANKS * sizeof(size_t) <= SLOT_BYTES, "a slot holds a rank's counts");

enum phase {
    POSTING,
    COMPARING,
    MOVING,
};

/* Where the step begins in the input's block for a rank, and in the output's block from one. */
static const char *input_to(const struct step *step, int rank)
{
    const struct op *op = step->op;

    return watermark_has_input_ring(op->watermark)
               ? step_input(step, op_traits(op)->scatters ? rank : 0)
               : blocks_of(op)->input + blocks_to(op, rank).begin + step->offset;
}

static char *output_from(const struct step *step, int rank)
{
    const struct op *op = step->op;

    return watermark_has_output_ring(op->watermark)
               ? step_output(step, rank)
               : op->call.recv + blocks_from(op, rank).begin + step->offset;
}

static void copy_in(const struct step *step)
{
    const struct op *op = step->op;
    const struct onecclComm *comm = op->comm;
    int copies = op_traits(op)->scatters ? comm->local_size - 1 : comm->local_size > 1;

    for (int shift = 1; shift <= copies; shift++) {
        int to = (comm->local_rank + shift) % comm->local_size;
        int rank = op_traits(op)->to_root ? op->call.root : comm_rank_at(comm, to);
        struct range range = step_range(step, blocks_to(op, rank));

        if (rank != comm->rank && range_bytes(range) > 0)
            step_copy(step, copy_in_out_buffer(step, comm->local_rank, to), input_to(step, rank),
                      range_bytes(range), step->nontemporal_chunks);
    }
}

static void copy_out(const struct step *step)
{
    const struct op *op = step->op;
    const struct onecclComm *comm = op->comm;

    for (int from = 0; from < comm->local_size; from++) {
        int rank = comm_rank_at(comm, from);
        struct range range = step_range(step, blocks_from(op, rank));

        if (range_bytes(range) > 0)
            step_copy(step, output_from(step, rank),
                      from == comm->local_rank ? input_to(step, rank)
                                               : copy_in_out_buffer(step, from, comm->local_rank),
                      range_bytes(range), step->nontemporal);
    }
}

static size_t *counts_of(const struct op *op, int local_rank)
{
    return (size_t *)segment_slot(&op->comm->segment, local_rank, op->sequence);
}

void vcoll_write_counts(const struct op *op)
{
    const struct onecclComm *comm = op->comm;
    size_t longest_bytes = 0;

    for (int to = 0; to < comm->local_size; to++) {
        size_t bytes = range_bytes(blocks_to(op, comm_rank_at(comm, to)));

        counts_of(op, comm->local_rank)[to] = bytes / element_bytes(op->call.type);
        longest_bytes = MAX(longest_bytes, bytes);
    }
    sync_header_of(op, comm->local_rank)->factor = longest_bytes;
}

void vcoll_write_own_counts(const struct op *op)
{
    const struct onecclComm *comm = op->comm;
    size_t *counts = counts_of(op, comm->rank), longest = 0;

    for (int to = 0; to < comm->size; to++) {
        counts[to] =
            op_traits(op)->scatters ? op->call.send_counts[to] : op->call.recv_counts[comm->rank];
        longest = MAX(longest, counts[to]);
    }
    sync_header_of(op, comm->rank)->factor = longest * element_bytes(op->call.type);
}

bool vcoll_count_agrees(const struct op *op, int from, size_t sent)
{
    struct error cause;

    if (sent == op->call.recv_counts[from])
        return true;
    error_format(&cause,
                 "collectives: the ranks disagree: in %s, rank %d sends %zu elements, but rank "
                 "%d expects %zu from it",
                 op_describe(op).text, from, sent, op->comm->rank, op->call.recv_counts[from]);
    failure_declare(op->comm, onecclInvalidUsage, &cause);
    return false;
}

/* Each receiver checks what is sent to it. The others then miss its part, and get its error. */
bool vcoll_start(struct op *op)
{
    static const struct pipeline_ops ops = {
        {{copy_in, pipelined_call_has_input}, [STAGE_COPY_OUT] = {copy_out}}};
    const struct onecclComm *comm = op->comm;
    const struct call_traits *traits = op_traits(op);
    bool has_remote_root =
        (traits->from_root || traits->to_root) && comm_local_rank_of(comm, op->call.root) < 0;
    /* A V form takes a step even if it is empty, so that no rank ends before all have checked. */
    size_t longest_bytes = traits->is_vcoll ? 1 : has_remote_root ? 0 : op->block_bytes;

    for (int from = 0; traits->is_vcoll && from < comm->local_size; from++) {
        if (!vcoll_count_agrees(op, comm_rank_at(comm, from),
                                counts_of(op, from)[comm->local_rank]))
            return false;
        longest_bytes = MAX(longest_bytes, sync_header_of(op, from)->factor);
    }
    pipelined_call_start(op, &ops, longest_bytes, copy_in_out_step_bytes(op));
    return true;
}

/* A call that cuda-ipc has declined may have posted its counts already. */
static enum progress advance(struct op *op)
{
    if (op->phase == POSTING) {
        if (!sync_await_room(op, true) || !blocks_build(op))
            return op_stalled(op);
        op->phase = COMPARING;
    }
    if (!op->is_posted) {
        vcoll_write_counts(op);
        sync_header_of(op, op->comm->local_rank)->data[0] = BUFFERS_PRIVATE;
        sync_post(op);
    }
    if (op->phase == COMPARING && !(sync_await_all(op, op->sequence + 1) && vcoll_start(op)))
        return op_stalled(op);
    op->phase = MOVING;

    enum progress progress = pipelined_call_move(op);
    if (progress == OP_ENDED)
        scratch_trim(op);
    return progress;
}

static struct access_pattern access_pattern(const struct op *op)
{
    return (struct access_pattern){blocks_need_copy(op) ? 0 : SIZE_MAX, copy_in_out_step_bytes(op)};
}

const struct algorithm ALGORITHM_COPY_IN_OUT_V = {advance, .access = access_pattern};
