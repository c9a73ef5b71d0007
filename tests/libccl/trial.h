/* One rank's part in a collective on random data, with the result that the reference expects.
 * All ranks describe the same trial; buffers' alignment and being in place differ by rank. */
#ifndef TESTS_LIBCCL_TRIAL_H
#define TESTS_LIBCCL_TRIAL_H

#include "coll/op.h"

struct trial {
    struct call call; /* trial_start() sets the buffers */
    uint64_t seed;
    char *allocations[2];
    char *expected;
    size_t output_bytes;
};

/* A random type, operation and root for this kind, with a count that makes about `block_bytes`. */
struct trial trial_draw(enum call_kind kind, size_t block_bytes, int size, uint64_t *seed);

/* Makes the call, which must succeed. */
void trial_start(struct trial *trial, onecclComm_t comm, void *stream);

/* Compares the output once the call has ended, and frees the buffers. */
void trial_finish(struct trial *trial);

#endif
