#include "coll/gpu/cuda_ipc_leader.h"

#include <assert.h>
#include <config.h>
#include <string.h>

#include "base/array.h"
#include "coll/core/sync.h"
#include "coll/gpu/device_error.h"
#include "reduce/cuda_job.h"

static_assert((int)IPC_MAX_RANKS <= (int)JOB_MAX_RANKS, "a kernel takes all ranks");

#if !HAVE_CUDA
const char KERNELS_CUDA_PTX[] = "";
#endif

static const struct ipc_buffer *buffer_of(const struct op *op, const struct ipc_plan *plan,
                                          int rank, enum ipc_side side)
{
    const struct ipc_post *post = ipc_post_of(op, rank);

    return ipc_plan_bounces(plan, rank, side) ? &post->bounce : &post->buffers[side];
}

int ipc_leader_map(const struct op *op, const struct ipc_plan *plan, struct ipc_mappings *mappings,
                   struct error *error)
{
    struct ipc *ipc = op->comm->ipc;

    memset(mappings, 0, sizeof *mappings);
    for (int rank = 0; rank < op->comm->size; rank++) {
        const struct ipc_post *post = ipc_post_of(op, rank);

        for (int side = 0; side < SIDE_COUNT; side++) {
            const struct ipc_buffer *buffer = buffer_of(op, plan, rank, side);

            if (post->buffers[side].bytes == 0)
                continue;
            if (buffer->bytes == 0) {
                error_format(error, "rank %d has no memory for a bounce buffer", rank);
                error->kind = ERROR_GPU_OUT_OF_MEMORY;
                return -1;
            }
            mappings->addresses[rank][side] = ipc_map(ipc, rank, &post->identity, buffer, error);
            if (!mappings->addresses[rank][side])
                return -1;
        }
    }
    return ipc->runtime->load_kernels(ipc->queue, KERNELS_CUDA_PTX, error);
}

void ipc_leader_unmap(const struct op *op, const struct ipc_plan *plan,
                      const struct ipc_mappings *mappings)
{
    for (int rank = 0; rank < op->comm->size; rank++)
        for (int side = 0; side < SIDE_COUNT; side++)
            if (mappings->addresses[rank][side])
                ipc_unmap(op->comm->ipc, rank, buffer_of(op, plan, rank, side));
}

/* Where the step begins in a row, or 0 if the rank has no such buffer. */
static uint64_t locate(const struct op *op, const struct ipc_plan *plan,
                       const struct ipc_mappings *mappings, int rank, enum ipc_side side, int row)
{
    struct ipc_piece piece = ipc_piece_of(op, plan, rank, side, row);
    uint64_t address = mappings->addresses[rank][side];

    if (!address)
        return 0;
    return address + (ipc_plan_bounces(plan, rank, side) ? piece.bounce_offset : piece.offset);
}

static bool copy_blocks(const struct op *op, const struct ipc_plan *plan,
                        const struct ipc_mappings *mappings)
{
    for (int from = 0; from < op->comm->size; from++)
        for (int to = 0; to < op->comm->size; to++)
            if (!ipc_copy(
                    op, locate(op, plan, mappings, to, SIDE_OUTPUT, from),
                    locate(op, plan, mappings, from, SIDE_INPUT, op_traits(op)->scatters ? to : 0),
                    ipc_piece_of(op, plan, to, SIDE_OUTPUT, from).bytes))
                return false;
    return true;
}

static size_t stride_of(const struct op *op, const struct ipc_plan *plan, int rank,
                        enum ipc_side side)
{
    return ipc_plan_bounces(plan, rank, side) ? plan->step_bytes : op->block_bytes;
}

static bool launch_kernel(const struct op *op, const struct ipc_plan *plan,
                          const struct ipc_mappings *mappings)
{
    static const char *const REDUCES[TYPE_LIMIT] = {
        [onecclInt8] = "reduce_int8",       [onecclUint8] = "reduce_uint8",
        [cclInt16] = "reduce_int16",        [cclUint16] = "reduce_uint16",
        [onecclInt32] = "reduce_int32",     [onecclUint32] = "reduce_uint32",
        [onecclInt64] = "reduce_int64",     [onecclUint64] = "reduce_uint64",
        [onecclFloat16] = "reduce_float16", [onecclBfloat16] = "reduce_bfloat16",
        [onecclFloat32] = "reduce_float32", [onecclFloat64] = "reduce_float64",
    };
    static const enum job_op OPS[REDUCE_OP_COUNT] = {
        [REDUCE_SUM] = JOB_SUM, [REDUCE_PROD] = JOB_PROD, [REDUCE_MAX] = JOB_MAX,
        [REDUCE_MIN] = JOB_MIN, [REDUCE_AVG] = JOB_AVG,   [REDUCE_PREMUL_SUM] = JOB_PREMUL_SUM,
    };
    const struct call_traits *traits = op_traits(op);
    struct ipc *ipc = op->comm->ipc;
    struct cuda_job job = {
        .bytes = MIN(op->block_bytes - op->moved_bytes, plan->step_bytes),
        .ranks = op->comm->size,
        .op = (int32_t)OPS[op->call.op],
        .root = op->call.root,
        .scatters = traits->scatters,
        .gathers = traits->gathers,
    };
    struct ipc_grid grid = {
        .columns = (unsigned)howmany(job.bytes, (size_t)JOB_THREADS * JOB_THREAD_BYTES),
        .rows = (unsigned)ipc_row_count(op, traits->reduces ? SIDE_INPUT : SIDE_OUTPUT),
        .threads = JOB_THREADS,
    };
    struct error error;

    for (int rank = 0; rank < job.ranks; rank++) {
        job.send[rank] = locate(op, plan, mappings, rank, SIDE_INPUT, 0);
        job.recv[rank] = locate(op, plan, mappings, rank, SIDE_OUTPUT, 0);
        job.send_strides[rank] = stride_of(op, plan, rank, SIDE_INPUT);
        job.recv_strides[rank] = stride_of(op, plan, rank, SIDE_OUTPUT);
        job.factors[rank] = sync_header_of(op, rank)->factor;
    }
    ipc->submitted++;
    if (ipc->runtime->launch(ipc->queue, traits->reduces ? REDUCES[op->call.type] : "copy", grid,
                             &job, &error) == 0)
        return true;
    device_call_fail(op, onecclFailureGPU, &error);
    return false;
}

bool ipc_leader_launch(const struct op *op, const struct ipc_plan *plan,
                       const struct ipc_mappings *mappings)
{
    return (op_traits(op)->is_vcoll ? copy_blocks : launch_kernel)(op, plan, mappings);
}
