#include "coll/core/scratch.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "coll/core/failure.h"

/* Each begins with its size. */
static size_t *_Atomic spares[SCRATCH_MAX_SPARES];

static struct scratch take_spare(void)
{
    for (int i = 0; i < SCRATCH_MAX_SPARES; i++) {
        size_t *spare = atomic_exchange(&spares[i], NULL);

        if (spare)
            return (struct scratch){.memory = spare, .bytes = *spare};
    }
    return (struct scratch){0};
}

void *scratch_reserve(const struct op *op, enum scratch_kind kind, size_t bytes)
{
    struct scratch *scratch = &op->comm->scratch[kind];
    struct error cause;

    if (kind == SCRATCH_DATA && !scratch->memory)
        *scratch = take_spare();
    if (bytes < scratch->bytes)
        return scratch->memory;
    free(scratch->memory);

    /* A forked child may lack the pages that the fabric has registered. */
    size_t alignment = kind == SCRATCH_DATA ? (size_t)getpagesize() : LINE_BYTES;
    bytes = roundup(bytes + 1, alignment);
    scratch->memory = aligned_alloc(alignment, bytes);
    scratch->bytes = scratch->memory ? bytes : 0;
    if (!scratch->memory) {
        error_format(&cause, "collectives: no memory for the %zu bytes that %s needs", bytes,
                     op_describe(op).text);
        failure_declare(op->comm, onecclAllocFailureCPU, &cause);
    }
    return scratch->memory;
}

void scratch_trim(const struct op *op)
{
    struct scratch *scratch = &op->comm->scratch[SCRATCH_DATA];
    size_t *spare = scratch->memory;

    if (spare && scratch->bytes <= SCRATCH_MAX_KEPT_BYTES) {
        *spare = scratch->bytes;
        for (int i = 0; spare && i < SCRATCH_MAX_SPARES; i++)
            spare = atomic_exchange(&spares[i], spare);
    }
    free(spare);
    *scratch = (struct scratch){0};
}

void scratch_destroy(struct onecclComm *comm)
{
    for (int kind = 0; kind < SCRATCH_COUNT; kind++)
        free(comm->scratch[kind].memory);
    free(take_spare().memory);
}
