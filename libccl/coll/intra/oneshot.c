#include "coll/intra/oneshot.h"

#include "base/array.h"
#include "coll/core/sync.h"
#include "reduce/reduce.h"

inline size_t oneshot_posted_bytes(const struct op *op)
{
    size_t ranks = (size_t)op->comm->size;

    return ranks == 1 ? 0 : op_traits(op)->scatters ? op->block_bytes * ranks : op->block_bytes;
}

inline char *oneshot_input_of(const struct op *op, int rank)
{
    if (oneshot_posted_bytes(op) <= CALL_HEADER_DATA_BYTES)
        return sync_header_of(op, rank)->data;
    return segment_slot(&op->comm->segment, rank, op->sequence);
}

__attribute__((always_inline)) inline bool oneshot_post(struct op *op, bool uses_slot)
{
    struct onecclComm *comm = op->comm;
    size_t bytes = oneshot_posted_bytes(op);
    bool writes = op_has_input(op) && !(op_traits(op)->to_root && op_has_output(op));

    if (!sync_await_room(op, uses_slot || (writes && bytes > CALL_HEADER_DATA_BYTES)))
        return false;
    if (writes)
        copy_bytes(comm->kernels, oneshot_input_of(op, comm->rank), op->call.send, bytes, false);
    sync_post(op);
    return true;
}

inline bool oneshot_await_inputs(struct op *op)
{
    int root = op->call.root;

    return op_traits(op)->from_root ? sync_await(op, AWAIT_POSTED, op->sequence + 1, root, root + 1)
                                    : sync_await_all(op, op->sequence + 1);
}

inline void oneshot_read(const struct op *op, char *(*input_of)(const struct op *op, int rank))
{
    struct onecclComm *comm = op->comm;
    const struct call_traits *traits = op_traits(op);
    size_t bytes = op->block_bytes;
    size_t offset = traits->scatters ? (size_t)comm->rank * bytes : 0;
    int first = traits->from_root ? op->call.root : 0;
    int count = traits->from_root ? 1 : comm->size;

    if (bytes == 0)
        return;
    for (int rank = first; rank < first + count; rank++)
        comm->sources[rank - first] =
            (rank == comm->rank ? op->call.send : input_of(op, rank)) + offset;
    if (traits->reduces) {
        struct reduce reduce = sync_begin_reduce(op, 0);

        sync_gather_factors(op);
        reduce.result = op->call.recv;
        reduce_bytes(comm->kernels, &reduce, 0, bytes);
        return;
    }
    for (int block = 0; block < count; block++)
        copy_bytes(comm->kernels, op->call.recv + (size_t)block * bytes, comm->sources[block],
                   bytes, false);
}

static enum progress advance(struct op *op)
{
    if (!op->is_posted && !oneshot_post(op, false))
        return op_stalled(op);
    if (!op_has_output(op))
        return OP_ENDED;
    if (!oneshot_await_inputs(op))
        return op_stalled(op);
    oneshot_read(op, oneshot_input_of);
    return OP_ENDED;
}

bool oneshot_can_serve(const struct op *op)
{
    return oneshot_posted_bytes(op) <= SLOT_BYTES;
}

/* A single rank only copies, unless that can be done on its GPU. */
static bool suits(const struct op *op)
{
    const struct onecclComm *comm = op->comm;

    if (comm->size == 1)
        return !op->accel || op->block_bytes < MAX(comm->settings.ipc_bytes, 1);
    if (comm->tuning.prefers_tree)
        return false;
    return oneshot_posted_bytes(op) <= (op_reduces_whole_input(op)
                                            ? comm->tuning.oneshot_reduce_bytes
                                            : comm->tuning.oneshot_copy_bytes);
}

const struct algorithm ALGORITHM_ONESHOT = {advance, oneshot_can_serve, suits};
