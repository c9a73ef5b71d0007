/* onecclCommSplit, and each attempt of a shrink. An allgather among the parent's ranks is the
 * bootstrap of the new communicators. */
#ifndef BOOTSTRAP_SPLIT_H
#define BOOTSTRAP_SPLIT_H

#include "bootstrap/comm_init.h"

struct split {
    struct onecclComm *parent;
    int color, key;
    /* An allgather over the parent, which has reported its own failure. It gives zeros for a rank
     * that takes no part. */
    onecclResult_t (*share)(void *context, const void *own, void *all, size_t bytes);
    bool (*is_cancelled)(void *context); /* see struct comm_origin; or NULL */
    void *context;
};

enum {
    SPLIT_LOCAL_ENTRY_BYTES = 32
};

/* The most that one rank shares at a time, which on one host is the constant. */
size_t split_entry_bytes(const struct onecclComm *parent);

/* Any other failure has been logged, and is in `error`; otherwise that is left empty. */
onecclResult_t split_run(const struct split *split, struct onecclComm **part, struct error *error);

#endif
