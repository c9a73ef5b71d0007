#include "coll/core/blocks.h"

#include <string.h>

static void prefix_sum(const struct op *op, const size_t *counts, size_t *offsets)
{
    offsets[0] = 0;
    for (int rank = 0; rank < op->comm->size; rank++)
        offsets[rank + 1] = offsets[rank] + (counts ? counts[rank] * element_bytes(op->call.type)
                                                    : op->block_bytes);
}

bool blocks_need_copy(const struct op *op)
{
    const struct call *call = &op->call;

    if (call->send != call->recv || !op_traits(op)->scatters || !op_traits(op)->gathers)
        return false;
    return op->comm->host_map || memcmp(call->send_counts, call->recv_counts,
                                        (size_t)op->comm->size * sizeof(size_t)) != 0;
}

bool blocks_build(const struct op *op)
{
    size_t entries = (size_t)op->comm->size + 1;
    struct blocks *blocks =
        scratch_reserve(op, SCRATCH_BLOCKS, sizeof *blocks + 2 * entries * sizeof(size_t));

    if (!blocks)
        return false;
    blocks->input = op->call.send;
    prefix_sum(op, op->call.send_counts, blocks->offsets);
    prefix_sum(op, op->call.recv_counts, blocks->offsets + entries);
    if (op->call.kind == CALL_ALLGATHERV)
        blocks->offsets[1] = range_bytes(blocks_from(op, op->comm->rank));
    if (!blocks_need_copy(op))
        return true;

    char *copy = scratch_reserve(op, SCRATCH_DATA, blocks->offsets[op->comm->size]);
    if (copy)
        copy_bytes(op->comm->kernels, copy, op->call.send, blocks->offsets[op->comm->size], false);
    blocks->input = copy;
    return copy;
}

struct range blocks_to(const struct op *op, int to)
{
    const size_t *offsets = blocks_of(op)->offsets + (op_traits(op)->scatters ? to : 0);

    return (struct range){offsets[0], offsets[blocks_exist(op, op->comm->rank, to)]};
}

struct range blocks_from(const struct op *op, int from)
{
    const size_t *offsets =
        blocks_of(op)->offsets + op->comm->size + 1 + (op_traits(op)->gathers ? from : 0);

    return (struct range){offsets[0], offsets[blocks_exist(op, from, op->comm->rank)]};
}
