#include "coll/gpu/cuda_ipc.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "coll/core/extent.h"
#include "coll/core/scratch.h"
#include "coll/core/sync.h"
#include "coll/gpu/cuda_ipc_leader.h"
#include "coll/intra/pipelined_call.h"
#include "coll/intra/vcoll.h"
#include "coll/intra/zero_copy.h"

enum {
    MAX_REFUSALS = 8 /* in a row, after which the leader stops trying */
};

/* A step takes two barriers: the leader waits at the first for all inputs, and the others at the
 * second for its kernel. */
enum phase {
    POSTING,
    AWAITING_HEADERS,
    TAKING_BOUNCE,
    COPYING, /* the last step's output out of the bounce buffer, and this one's input into it */
    AWAITING_INPUTS,
    AWAITING_KERNEL,
    AWAITING_LEADER,
};

struct state {
    struct ipc_plan plan;
    bool has_bounce;
    uint64_t submitted; /* how far the queue must get */
    struct ipc_mappings mappings;
};

static struct state *state_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

static bool can_serve(const struct op *op)
{
    return (op_has_data(op) || op_traits(op)->is_vcoll) && op->comm->size <= IPC_MAX_RANKS;
}

/* Only the plan knows how large an alltoallv is. */
static bool suits(const struct op *op)
{
    size_t min_bytes = op->comm->settings.ipc_bytes;

    return op->accel && min_bytes > 0 &&
           (op_larger_bytes(op) >= min_bytes || op->call.kind == CALL_ALLTOALLV);
}

static void disable(const struct onecclComm *comm, const char *reason)
{
    log_write(LOG_INFO, "rank %d: device buffers go through host memory from now on: %s",
              comm->rank, reason);
    comm->ipc->stages_collectives = true;
}

static bool describe_buffers(const struct op *op, struct ipc_post *post)
{
    struct ipc *ipc = op->comm->ipc;
    struct extent extent = extent_of(op->comm, &op->call);
    size_t bytes = element_bytes(op->call.type);

    post->identity = ipc->identity;
    post->bounce = (struct ipc_buffer){0};
    return ipc_describe(ipc, op->call.send, op_has_input(op) ? extent.input * bytes : 0,
                        &post->buffers[SIDE_INPUT]) &&
           ipc_describe(ipc, op->call.recv, op_has_output(op) ? extent.output * bytes : 0,
                        &post->buffers[SIDE_OUTPUT]);
}

static enum progress post_buffers(struct op *op)
{
    if (!ipc_open(op) || op->comm->ipc->stages_collectives)
        return OP_DECLINED;
    if (!sync_await_room(op, true) || !scratch_reserve(op, SCRATCH_STATE, sizeof(struct state)))
        return op_stalled(op);
    if (!describe_buffers(op, ipc_post_of(op, op->comm->rank)))
        return OP_DECLINED;
    if (op_traits(op)->is_vcoll)
        vcoll_write_own_counts(op);
    sync_header_of(op, op->comm->rank)->data[0] = BUFFERS_ON_DEVICE;
    sync_post(op);
    op->phase = AWAITING_HEADERS;
    return OP_MOVED;
}

/* Every rank that has posted device buffers finds the same. */
static bool all_share_the_gpu(const struct op *op)
{
    const struct ipc_identity *own = &op->comm->ipc->identity;

    for (int rank = 0; rank < op->comm->size; rank++) {
        if (sync_header_of(op, rank)->data[0] != BUFFERS_ON_DEVICE)
            return false;
        if (memcmp(ipc_post_of(op, rank)->identity.gpu, own->gpu, sizeof own->gpu) != 0) {
            disable(op->comm, "the ranks are on different GPUs");
            return false;
        }
    }
    return true;
}

/* The leader trusts the senders' counts once each receiver has passed this. */
static enum progress read_headers(struct op *op)
{
    struct state *state = state_of(op);

    if (!sync_await_all(op, op->sequence + 1))
        return op_stalled(op);
    if (!all_share_the_gpu(op) || !ipc_plan_make(op, &state->plan))
        return OP_DECLINED;
    for (int from = 0; op_traits(op)->is_vcoll && from < op->comm->size; from++)
        if (!vcoll_count_agrees(op, from, ipc_post_of(op, from)->send_counts[op->comm->rank]))
            return OP_ENDED;
    state->has_bounce = false;
    op->moved_bytes = 0;
    op->phase = TAKING_BOUNCE;
    return OP_MOVED;
}

/* Queues the step's copies between one of our buffers and the bounce buffer, if it needs any. */
static bool copy_rows(const struct op *op, enum ipc_side side)
{
    struct state *state = state_of(op);
    int rank = op->comm->rank;
    const struct ipc_post *post = ipc_post_of(op, rank);

    if (!state->has_bounce || !ipc_plan_bounces(&state->plan, rank, side))
        return true;
    for (int row = 0; row < ipc_row_count(op, side); row++) {
        struct ipc_piece piece = ipc_piece_of(op, &state->plan, rank, side, row);
        uint64_t own = post->buffers[side].address + piece.offset;
        uint64_t bounce = post->bounce.address + piece.bounce_offset;

        if (!(side == SIDE_INPUT ? ipc_copy(op, bounce, own, piece.bytes)
                                 : ipc_copy(op, own, bounce, piece.bytes)))
            return false;
    }
    state->submitted = op->comm->ipc->submitted;
    return true;
}

/* If there can be none, the leader finds that in our post, and refuses the call. */
static enum progress take_bounce(struct op *op)
{
    struct state *state = state_of(op);
    int rank = op->comm->rank;

    if (ipc_plan_bounces(&state->plan, rank, SIDE_INPUT) ||
        ipc_plan_bounces(&state->plan, rank, SIDE_OUTPUT)) {
        int status = ipc_take_bounce(op->comm->ipc, &ipc_post_of(op, rank)->bounce);

        if (status == 0) {
            op->await = (struct await){AWAIT_DEVICE, DEVICE_WAIT_COPY, rank};
            return OP_BLOCKED;
        }
        state->has_bounce = status > 0;
    }
    state->submitted = 0;
    op->phase = COPYING;
    return copy_rows(op, SIDE_INPUT) ? OP_MOVED : OP_ENDED;
}

static enum progress conclude(const struct op *op, enum progress progress)
{
    struct onecclComm *comm = op->comm;

    if (state_of(op)->has_bounce)
        comm->ipc->is_bounce_taken = false;
    if (progress == OP_ENDED && comm->calls_on_device++ == 0 && comm->rank == IPC_LEADER)
        log_write(LOG_INFO, "rank %d: all ranks share a GPU, so large calls run on it", comm->rank);
    return progress;
}

static enum progress await_copies(struct op *op)
{
    const struct state *state = state_of(op);

    if (!ipc_await(op, state->submitted, DEVICE_WAIT_COPY))
        return op_stalled(op);
    if (op->moved_bytes >= state->plan.row_bytes)
        return conclude(op, OP_ENDED);
    pipeline_enter_barrier(op);
    if (op->comm->rank != IPC_LEADER)
        pipeline_enter_barrier(op);
    op->phase = op->comm->rank == IPC_LEADER ? AWAITING_INPUTS : AWAITING_LEADER;
    return OP_MOVED;
}

/* After the second barrier. The two copies follow each other, so they share a time slice. */
static enum progress finish_step(struct op *op)
{
    const struct ipc_plan *plan = &state_of(op)->plan;

    if (segment_control(&op->comm->segment, IPC_LEADER)->refuses_devices)
        return conclude(op, OP_DECLINED);
    if (!copy_rows(op, SIDE_OUTPUT))
        return OP_ENDED;
    op->moved_bytes += plan->step_bytes;
    op->phase = COPYING;
    return copy_rows(op, SIDE_INPUT) ? await_copies(op) : OP_ENDED;
}

/* Memory may be free again by the next call, so a lack of it does not count as a refusal. */
static bool map_buffers(const struct op *op)
{
    struct state *state = state_of(op);
    struct ipc *ipc = op->comm->ipc;
    struct error error;

    if (ipc_leader_map(op, &state->plan, &state->mappings, &error) == 0) {
        ipc->refusals = 0;
        return true;
    }
    if (error.kind != ERROR_GPU_OUT_OF_MEMORY && ++ipc->refusals == MAX_REFUSALS)
        disable(op->comm, error.text);
    else
        log_write(LOG_INFO, "rank %d: %s goes through host memory: %s", IPC_LEADER,
                  op_describe(op).text, error.text);
    return false;
}

/* The imports are released before the barrier, after which their owners may revoke them. */
static enum progress release_followers(struct op *op, bool is_last)
{
    const struct state *state = state_of(op);

    if (is_last) {
        ipc_leader_unmap(op, &state->plan, &state->mappings);
        if (!ipc_end_access(op))
            return OP_ENDED;
    }
    pipeline_enter_barrier(op);
    return finish_step(op);
}

static enum progress launch(struct op *op)
{
    struct state *state = state_of(op);
    struct control_block *control = comm_own_control(op->comm);

    /* A rank that withdraws between two steps waits for the end of our access. */
    if (!pipeline_leave_barrier(op, 0, op->comm->size))
        return op->moved_bytes > 0 && zero_copy_is_withdrawn(op) ? OP_ENDED : op_stalled(op);
    if (op->moved_bytes == 0) {
        if (!ipc_begin_access(op))
            return OP_ENDED;
        control->refuses_devices = !map_buffers(op);
        if (control->refuses_devices)
            return release_followers(op, true);
    }
    if (!ipc_leader_launch(op, &state->plan, &state->mappings))
        return OP_ENDED;
    state->submitted = op->comm->ipc->submitted;
    op->phase = AWAITING_KERNEL;
    return OP_MOVED;
}

static enum progress await_kernel(struct op *op)
{
    const struct state *state = state_of(op);

    if (!ipc_await(op, state->submitted, DEVICE_WAIT_KERNEL))
        return op_stalled(op);
    return release_followers(op, op->moved_bytes + state->plan.step_bytes >= state->plan.row_bytes);
}

static enum progress advance(struct op *op)
{
    switch (op->phase) {
    case POSTING:
        return post_buffers(op);
    case AWAITING_HEADERS:
        return read_headers(op);
    case TAKING_BOUNCE:
        return take_bounce(op);
    case COPYING:
        return await_copies(op);
    case AWAITING_INPUTS:
        return launch(op);
    case AWAITING_KERNEL:
        return await_kernel(op);
    default:
        return pipeline_leave_barrier(op, IPC_LEADER, IPC_LEADER + 1) ? finish_step(op)
                                                                      : op_stalled(op);
    }
}

/* The local rank that has been told where the call's buffers are, or -1. */
static int user_of_buffers(const struct op *op)
{
    if (op_traits(op)->is_p2p)
        return op->call.kind == CALL_SEND && op->offer ? op->peer_local_rank : -1;
    return op->is_posted ? IPC_LEADER : -1;
}

bool ipc_end(struct op *op)
{
    if (op->comm->ipc && comm_state(op->comm) != onecclSuccess) {
        int user = user_of_buffers(op);

        ipc_drain(op);
        if (user >= 0 && !ipc_withdraw(op, user))
            return false;
    }
    free(op->offer);
    op->offer = NULL;
    return true;
}

const struct algorithm ALGORITHM_CUDA_IPC = {advance, can_serve, suits, .may_decline = true,
                                             .takes_device_buffers = true};
