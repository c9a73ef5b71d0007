/* One call in progress, as a state machine. It lives wherever its owner puts it, which for a
 * blocking call is the stack, and holds nothing that needs freeing. */
#ifndef COLL_OP_H
#define COLL_OP_H

#include "coll/comm.h"

/* The arguments, checked. Those that the kind does not have are 0. */
struct call {
    enum call_kind kind;
    onecclDataType_t type;
    enum fold_op op;
    int root;
    size_t count;
    const char *send;
    char *recv;
    uint64_t factor;
};

enum progress {
    OP_BLOCKED, /* nothing could be done; `await` says why */
    OP_MOVED,   /* something was done, and more remains */
    OP_ENDED,   /* with the communicator's state as its result */
};

/* The ranks from `next` up to `end` must bring `mark` to `target`; `next` has not. */
struct await {
    enum mark mark;
    uint64_t target;
    int next;
    int end;
};

struct op {
    enum progress (*advance)(struct op *op); /* never blocks */
    struct onecclComm *comm;
    struct call call;
    size_t block_bytes; /* of `count` elements */
    uint64_t sequence;
    bool opened;
    struct await await;

    /* The pipeline's: all of them count this call's laps. */
    uint64_t lap_count;
    uint64_t done[LAP_MARKS];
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

static inline bool op_has_input(const struct op *op)
{
    return !op_traits(op)->from_root || op->comm->rank == op->call.root;
}

static inline bool op_has_output(const struct op *op)
{
    return !op_traits(op)->to_root || op->comm->rank == op->call.root;
}

/* What a machine returns when a wait did not succeed: the wait may have found a mismatch. */
static inline enum progress op_stalled(const struct op *op)
{
    return comm_state(op->comm) == onecclSuccess ? OP_BLOCKED : OP_ENDED;
}

#endif
