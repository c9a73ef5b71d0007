/* A communicator as one rank holds it. bootstrap/ makes it, and the collectives work on it.
 * One thread at a time runs its collectives. */
#ifndef COLL_COMM_H
#define COLL_COMM_H

#include <sys/queue.h>

#include "coll/tuning.h"
#include "reduce/kernels.h"
#include "shm/segment.h"

/* What we last saw of another rank, which saves fetching its cache lines again. */
struct peer {
    uint64_t checked; /* its posts before this one have been compared with ours */
    uint64_t laps[LAP_MARKS];
};

struct onecclComm {
    int rank;
    int size;
    _Atomic onecclResult_t state; /* leaves onecclSuccess once, after `error` is written */
    enum wait_style wait_style;
    bool is_whole_job; /* its ranks are the launcher's */
    const struct kernel_set *kernels;
    struct segment segment;
    struct tuning tuning;

    uint64_t ended;   /* collectives that have ended here; the init is #0 */
    uint64_t settled; /* collectives that every rank has opened, as we have seen and checked */
    uint64_t laps;    /* laps of the pipeline in all finished collectives */
    struct signature history[POST_COUNT];

    struct peer *peers;
    const char **sources; /* room for the arguments of one fold */
    uint64_t *factors;

    struct error error;
    LIST_ENTRY(onecclComm) link;
};

/* The communicator has no shared memory yet. NULL without memory. */
struct onecclComm *comm_create(int rank, int size, const struct kernel_set *kernels);

/* Tells the other ranks that this one has left, and frees it. Takes NULL. */
void comm_destroy(struct onecclComm *comm);

static inline onecclResult_t comm_state(const struct onecclComm *comm)
{
    return atomic_load_explicit(&comm->state, memory_order_acquire);
}

#endif
