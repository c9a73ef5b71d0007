/* One rank's part in a collective on random data, with the result that the reference expects.
 * All ranks describe the same trial; buffers' alignment and being in place differ by rank. A trial
 * must not move between its start and its finish. */
#ifndef TESTS_LIBCCL_TRIAL_H
#define TESTS_LIBCCL_TRIAL_H

#include <ccl.h>

#include "libccl/coll/gpu/device_copy.h"
#include "reduce/element.h"
#include "wire/signature.h"

enum {
    TRIAL_MAX_RANKS = 20,
    TRIAL_PARTS = 3, /* the input, the output and the factor */
};

struct trial {
    enum call_kind kind;
    onecclDataType_t type;
    enum reduce_op op;
    int root;
    size_t count; /* for the V forms, the most in a block */
    uint64_t seed;
    bool shared[2];              /* the input, and the output, come from onecclMemAlloc() */
    bool on_device[TRIAL_PARTS]; /* the call gets a copy on `accel`, and so needs a stream for it */
    struct accel *accel;

    /* The rest is set at the start. */
    onecclComm_t comm;
    int rank, size;
    size_t send_counts[TRIAL_MAX_RANKS], recv_counts[TRIAL_MAX_RANKS];
    uint64_t factors[TRIAL_MAX_RANKS];
    onecclRedOp_t api_op;
    char *allocations[2];
    size_t allocation_bytes[2];
    struct device_copy device_copies[TRIAL_PARTS];
    char *send, *recv, *expected;
    size_t output_bytes;
};

enum call_kind trial_draw_kind(uint64_t *seed);

/* A random type, operation and root for this kind, with a count that makes about `block_bytes`. */
struct trial trial_draw(enum call_kind kind, size_t block_bytes, int size, uint64_t *seed);

/* Makes the call, and returns its result. */
onecclResult_t trial_start(struct trial *trial, onecclComm_t comm, void *stream);

/* Compares the output once the call has ended, and frees what the trial holds. */
void trial_finish(struct trial *trial);

/* Frees the buffers of a trial whose communicator has failed. */
void trial_discard(struct trial *trial);

/* Draws a trial, makes its call without a stream, and finishes it. */
void trial_run(onecclComm_t comm, enum call_kind kind, size_t block_bytes, uint64_t *seed);

#endif
