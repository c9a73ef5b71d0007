/* One call in progress, as a state machine. It lives wherever its owner puts it, which for a
 * blocking call is the stack, and holds nothing that needs freeing. */
#ifndef COLL_CORE_OP_H
#define COLL_CORE_OP_H

#include <ccl.h>

#include "coll/core/comm.h"
#include "coll/core/watermark.h"
#include "reduce/partial.h"

/* The arguments, checked. Those that the kind does not have are 0. */
struct call {
    enum call_kind kind;
    onecclDataType_t type;
    enum reduce_op op;
    int root; /* or the peer of a send or a receive, or CCL_ANY_SOURCE until one is found */
    size_t count;
    const char *send;
    char *recv;
    const size_t *send_counts, *recv_counts;
    uint64_t factor;
    const void *factor_source; /* read when the call begins, unless NULL */
    uint64_t tag; /* from sequence_of_tag(); 0 for a message that matches by its number */
    int *source;  /* gets the sender of a receive, unless NULL */
};

enum progress {
    OP_BLOCKED,  /* nothing could be done; `await` says why */
    OP_MOVED,    /* something was done, and more remains */
    OP_ENDED,    /* with the communicator's state as its result */
    OP_DECLINED, /* see coll/core/algorithm.h; only coll/dispatch.h gets this */
};

/* The local ranks from `next` up to `end` must bring `awaited` to `target`; `next` has not. */
struct await {
    enum await_kind awaited;
    uint64_t target;
    int next;
    int end;
    bool is_overdue; /* see sync_inspect() */
};

/* The `target` of AWAIT_DEVICE. */
enum device_wait {
    DEVICE_WAIT_STREAM,
    DEVICE_WAIT_COPY,
    DEVICE_WAIT_KERNEL,
};

/* See coll/watchdog.h. What follows `since_ns` means nothing while that is 0. */
struct stall {
    int64_t suspended_ns; /* if its owner stopped polling it before the watchdog saw it; or 0 */
    int64_t since_ns;
    int64_t check_ns;
    int suspect;     /* a local rank */
    int64_t loss_ns; /* when a rank on another host was first found gone, or 0 */
    unsigned news;   /* of the failure detector, at the last check */
    bool has_warned, is_traced, is_published;
};

struct op;
struct accel;
struct algorithm;
struct pipeline_ops;

/* Does what can be done at once, or one step of it. It never blocks. */
typedef enum progress op_advancer(struct op *op);

/* Runs all parts of a step, up to `most_parts`, on whichever threads it has. */
typedef void op_part(void *context, int part, int part_count);
typedef void op_sharer(op_part *run, void *context, int most_parts);

/* See coll/core/pipeline.h. The steps counted here are this call's. */
struct pipeline {
    const struct pipeline_ops *ops;
    size_t bytes, step_bytes;
    uint64_t step_count;
    uint64_t done[STAGE_COUNT];
    bool writes, reads; /* this rank copies in, and copies out */
    int source;         /* the only local rank that writes, or -1 */
};

struct transfer_list {
    struct transfer *items;
    size_t count;
};

struct op {
    const struct algorithm *algorithm;
    enum algorithm_id algorithm_id;
    /* Keeps others off the caller's buffers after a failure. NULL while none can reach them. */
    void (*withdraw)(const struct op *op);
    /* Tells its owner, in the holder's thread, that a message for it has come. NULL if the owner
     * always polls it. */
    void (*resume)(struct op *op);
    struct onecclComm *comm;
    struct call call;
    size_t block_bytes; /* of `count` elements */
    uint64_t sequence;
    op_sharer *share;            /* or NULL */
    struct watermark *watermark; /* or NULL */
    const struct accel *accel;   /* or NULL: the device, if an algorithm may work on it */
    struct await await;
    struct stall stall;
    bool is_expired;             /* it fails when it is next found blocked */
    struct match in_issue_queue; /* see coll/core/issue_queue.h */
    uint64_t issue_number;
    struct op *next_blocked;
    int64_t began_ns; /* only for a trace */

    /* The algorithm's. */
    int phase; /* starts at 0 */
    bool is_posted;
    size_t moved_bytes;
    struct pipeline pipelines[PIPELINE_COUNT];

    /* Across hosts. */
    struct transfer_list awaited;   /* by a blocked call, unless done: tells which peers to watch */
    struct transfer_list transfers; /* of a hierarchical algorithm; unused ones are done */
    size_t first_pending;           /* of those */
    struct transfer transfer;       /* of a flush */
    bool wants_acks;                /* the call ends only when what it sent has arrived */

    /* Of a send or a receive. */
    int peer_local_rank;             /* -1 on another host */
    struct tracked_transfer message; /* to or from another host */
    struct match match;              /* in the communicator's `posted`, while `awaits_cell` */
    struct p2p_offer *offer;         /* or NULL; see coll/intra/p2p.h */
    bool awaits_cell;
    bool has_progressed;  /* by a cell or a completion that another call has read */
    int64_t checked_ns;   /* see coll/any_source.c */
    int filled_bounce;    /* the bounce buffer that waits for its cell, or -1 */
    size_t arrived_bytes; /* of a receive; from `moved_bytes` on they are in the sender's buffers */
    uint8_t arrived_bounces[BOUNCE_COUNT];
};

static inline struct signature op_signature(const struct op *op)
{
    const struct call *call = &op->call;

    return signature_make(call->kind, call->type, call->op, call->root, call->count);
}

static inline const struct call_traits *op_traits(const struct op *op)
{
    return &CALL_TRAITS[op->call.kind];
}

static inline struct call_text op_describe(const struct op *op)
{
    return signature_describe(op_signature(op), op->sequence);
}

/* Allreduce and reduce. */
static inline bool op_reduces_whole_input(const struct op *op)
{
    return op_traits(op)->reduces && !op_traits(op)->scatters;
}

static inline bool op_has_data(const struct op *op)
{
    return op->block_bytes > 0;
}

/* The larger buffer of a rank that has both. All ranks agree on it, so for alltoallv it is 0. */
static inline size_t op_larger_bytes(const struct op *op)
{
    const struct call_traits *traits = op_traits(op);
    bool has_blocks = (traits->scatters || traits->gathers) && !traits->is_vcoll;

    return op->block_bytes * (has_blocks ? (size_t)op->comm->size : 1);
}

static inline bool op_has_input(const struct op *op)
{
    return !op_traits(op)->from_root || op->comm->rank == op->call.root;
}

static inline bool op_has_output(const struct op *op)
{
    return !op_traits(op)->to_root || op->comm->rank == op->call.root;
}

/* For an output of that size. A staged one is read by the device alone, and a cached store would
 * first have to fetch its line. */
static inline bool op_wants_nontemporal(const struct op *op, size_t output_bytes)
{
    return op->watermark || output_bytes >= op->comm->tuning.nontemporal_bytes;
}

/* The byte at this offset of a buffer whose rows (coll/core/algorithm.h) are of one length. */
static inline const char *op_input_at(const struct op *op, size_t at)
{
    return watermark_has_input_ring(op->watermark)
               ? watermark_locate(op->watermark, &op->watermark->input, at)
               : op->call.send + at;
}

static inline char *op_output_at(const struct op *op, size_t at)
{
    return watermark_has_output_ring(op->watermark)
               ? watermark_locate(op->watermark, &op->watermark->output, at)
               : op->call.recv + at;
}

/* For the stages of a reduction across hosts. */
static inline struct reduction op_reduction(const struct op *op)
{
    return (struct reduction){op->comm->kernels, op->call.type, op->call.op, op->comm->size};
}

/* A cell or a completion for it has been read, perhaps by another call. */
static inline void op_note_progress(struct op *op)
{
    op->has_progressed = true;
    if (op->resume)
        op->resume(op);
}

/* What an algorithm returns when a wait did not succeed: the wait may have found a mismatch. */
static inline enum progress op_stalled(const struct op *op)
{
    return comm_state(op->comm) == onecclSuccess ? OP_BLOCKED : OP_ENDED;
}

#endif
