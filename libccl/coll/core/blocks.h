/* Displacements: where each rank's block lies in this rank's buffers. */
#ifndef COLL_CORE_BLOCKS_H
#define COLL_CORE_BLOCKS_H

#include "coll/core/scratch.h"
#include "coll/core/step.h"

struct blocks {
    const char *input; /* the send buffer, or a copy of it */
    size_t offsets[];  /* size + 1 in the input, then size + 1 in the output */
};

/* An alltoall in place needs a copy of its input, unless the pipeline of one host replaces each
 * block by one of the same length. */
bool blocks_need_copy(const struct op *op);

/* Makes that copy too. Returns false if the communicator has failed. */
bool blocks_build(const struct op *op);

static inline const struct blocks *blocks_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_BLOCKS);
}

/* Whether the call moves a block, which may be empty, between these two ranks. */
static inline bool blocks_exist(const struct op *op, int from, int to)
{
    return (!op_traits(op)->from_root || from == op->call.root) &&
           (!op_traits(op)->to_root || to == op->call.root);
}

/* In the input, and in the output. */
struct range blocks_to(const struct op *op, int to);
struct range blocks_from(const struct op *op, int from);

#endif
