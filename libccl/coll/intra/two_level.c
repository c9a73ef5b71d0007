/* Two-level collectives on one host, for small messages among many ranks. Ranks post their input as
 * in oneshot, but synchronise through a combining tree (coll/core/combining_tree.h), so they read
 * one line where oneshot reads a header of every rank.
 *
 * The last rank of a leaf packs the leaf's short inputs into few lines. It makes no partial sum,
 * which would change the order of the additions. An allreduce is reduced once, into a result that
 * each L3 cache fetches once for its ranks: by the last rank at the root, or if that would take too
 * long, in slices by all, which costs a second round.
 *
 * The posted inputs stay valid, so a rank for which the tree is overdue ends the call as oneshot.
 */
#include "coll/core/combining_tree.h"
#include "coll/core/step.h"
#include "coll/intra/oneshot.h"

_Static_assert(TREE_MAX_LEAF_RANKS *CALL_HEADER_DATA_BYTES <= SLOT_BYTES, "a leaf packs into one");

enum phase {
    POSTING,
    AWAITING_INPUTS,
    AWAITING_SLICES,
};

/* A call with a root has too few readers or writers to gain by it. */
static bool packs(const struct op *op)
{
    return op_has_data(op) && oneshot_posted_bytes(op) <= CALL_HEADER_DATA_BYTES &&
           !op_traits(op)->from_root && !op_traits(op)->to_root;
}

static bool shares_result(const struct op *op)
{
    return op->call.kind == CALL_ALLREDUCE && op_has_data(op) && op->comm->size > 1;
}

static bool is_sliced(const struct op *op)
{
    return op->block_bytes > op->comm->tuning.unsliced_reduce_bytes;
}

/* Packed inputs are in the slot of the leaf's first rank, which is known to have made the same call
 * and so to leave it empty. */
static char *released_input_of(const struct op *op, int rank)
{
    const struct tree_place *place = &op->comm->tree[rank];

    if (!packs(op))
        return oneshot_input_of(op, rank);
    return segment_slot(&op->comm->segment, place->first, op->sequence) +
           (size_t)place->index * oneshot_posted_bytes(op);
}

static void pack_leaf(const struct op *op)
{
    const struct onecclComm *comm = op->comm;

    for (int rank = comm->tree[comm->rank].first; rank >= 0; rank = comm->tree[rank].next)
        copy_bytes(comm->kernels, released_input_of(op, rank), oneshot_input_of(op, rank),
                   oneshot_posted_bytes(op), false);
}

/* One is enough: it is written only when every rank has posted, and so has read the last. */
static char *shared_result(const struct op *op)
{
    const struct segment *segment = &op->comm->segment;

    return op->block_bytes <= CALL_HEADER_DATA_BYTES ? segment->header->tree_root.short_result
                                                     : segment_result_slot(segment, op->comm->size);
}

static void reduce_range(const struct op *op, struct range range,
                         char *(*input_of)(const struct op *op, int rank))
{
    struct onecclComm *comm = op->comm;
    struct reduce reduce = sync_begin_reduce(op, 0);

    if (range_bytes(range) == 0)
        return;
    sync_gather_factors(op);
    for (int rank = 0; rank < comm->size; rank++)
        comm->sources[rank] = input_of(op, rank);
    reduce.result = shared_result(op);
    reduce_bytes(comm->kernels, &reduce, range.begin, range.end);
}

static void combine_inputs(const struct op *op)
{
    if (!tree_arrive_at_leaf(op, ROUND_POSTED))
        return;
    if (packs(op))
        pack_leaf(op);
    if (!tree_arrive_at_root(op, ROUND_POSTED))
        return;
    if (shares_result(op) && !is_sliced(op))
        reduce_range(op, (struct range){0, op->block_bytes}, released_input_of);
    tree_release(op, ROUND_POSTED);
}

static enum progress reduce_own_slice(struct op *op)
{
    reduce_range(op, range_part(op->block_bytes, op->comm->rank, op->comm->size), oneshot_input_of);
    if (tree_arrive_at_leaf(op, ROUND_REDUCED) && tree_arrive_at_root(op, ROUND_REDUCED))
        tree_release(op, ROUND_REDUCED);
    op->await.end = 0;
    op->phase = AWAITING_SLICES;
    return OP_MOVED;
}

static enum progress read_output(const struct op *op, enum tree_round round)
{
    if (sync_released(op->comm, round) <= op->sequence)
        oneshot_read(op, oneshot_input_of);
    else if (shares_result(op))
        copy_bytes(op->comm->kernels, op->call.recv, shared_result(op), op->block_bytes, false);
    else
        oneshot_read(op, released_input_of);
    return OP_ENDED;
}

static enum progress advance(struct op *op)
{
    if (op->phase == AWAITING_SLICES)
        return sync_await_release(op, ROUND_REDUCED, op->sequence + 1) || op->await.is_overdue
                   ? read_output(op, ROUND_REDUCED)
                   : OP_BLOCKED;
    if (op->phase == POSTING) {
        sync_catch_up(op);
        if (!oneshot_post(op, packs(op)))
            return op_stalled(op);
        combine_inputs(op);
        op->phase = AWAITING_INPUTS;
    }
    if (!op_has_output(op) || comm_state(op->comm) != onecclSuccess)
        return OP_ENDED;
    if (!oneshot_await_inputs(op))
        return op_stalled(op);
    return shares_result(op) && is_sliced(op) ? reduce_own_slice(op)
                                              : read_output(op, ROUND_POSTED);
}

/* The root of a reduce would add up everything alone. */
static bool suits(const struct op *op)
{
    const struct tuning *tuning = &op->comm->tuning;

    return tuning->prefers_tree &&
           (op->call.kind != CALL_REDUCE || op->block_bytes <= tuning->oneshot_reduce_bytes);
}

const struct algorithm ALGORITHM_TWO_LEVEL = {advance, oneshot_can_serve, suits};
