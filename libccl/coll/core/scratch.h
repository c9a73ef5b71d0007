/* Private memory that a communicator's collectives reuse, so that only a call that is larger than
 * any before it allocates. SCRATCH_DATA, which can be large, goes back to the process after a call,
 * so that it grows with the calls under way and not with the communicators. */
#ifndef COLL_CORE_SCRATCH_H
#define COLL_CORE_SCRATCH_H

#include "coll/core/op.h"

static inline void *scratch_get(const struct op *op, enum scratch_kind kind)
{
    return op->comm->scratch[kind].memory;
}

/* Aligned to a cache line, with any contents. Without memory it fails the communicator. */
void *scratch_reserve(const struct op *op, enum scratch_kind kind, size_t bytes);

/* The call is done with SCRATCH_DATA. */
void scratch_trim(const struct op *op);

/* Frees the communicator's, and one of the process's, which so go with the communicators. */
void scratch_destroy(struct onecclComm *comm);

#endif
