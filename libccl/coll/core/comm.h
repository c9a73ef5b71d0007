/* A communicator as one rank holds it. bootstrap/ makes it, and the collectives work on it.
 *
 * One thread at a time issues its calls, and one thread at a time holds it to run them: the same
 * one, unless calls are pending. */
#ifndef COLL_CORE_COMM_H
#define COLL_CORE_COMM_H

#include <pthread.h>
#include <sys/queue.h>

#include "base/coll/match_table.h"
#include "base/coll/tuning_rules.h"
#include "base/timeout.h"
#include "coll/core/host_map.h"
#include "coll/core/status_writer.h"
#include "coll/core/store_policy.h"
#include "coll/core/tuning.h"
#include "ofi/completion.h"
#include "reduce/kernels.h"
#include "shm/heap.h"
#include "shm/segment.h"

enum {
    MAX_PARTS = 16 /* of a step that threads share */
};

/* An eager message or an RTS that has arrived before its receive. */
struct unexpected_message {
    struct match match; /* first */
    LIST_ENTRY(unexpected_message) in_arrivals;
    bool is_in_arrivals;
    struct message_header message_header;
    char data[];
};

struct peer {
    /* What we last saw of it, which saves fetching its cache lines again. */
    uint64_t checked; /* its call headers before this one have been compared with ours */
    uint64_t steps[STEP_COUNTERS];

    uint64_t p2p_issued[2]; /* sends, then receives; the issuer's */

    struct heap_view heap;
    const char *send; /* its buffers in the zero-copy call that is running */
    char *recv;
};

/* What the watchdog keeps for all sends and receives with one peer. */
struct peer_stall {
    bool has_progressed; /* after `progress_ns`, which the watchdog then updates */
    int64_t progress_ns, warned_ns;
};

struct comm_settings {
    struct timeout timeout;
    bool traces;
    bool times_calls; /* for the trace, or for cclrun --summary */
    size_t ipc_bytes;
    struct tuning_rules rules;
};

/* See coll/core/scratch.h. */
enum scratch_kind {
    SCRATCH_STATE,
    SCRATCH_TRANSFERS,
    SCRATCH_BLOCKS,
    SCRATCH_DATA,
    SCRATCH_DOUBLING,
    SCRATCH_COUNT,
};

struct scratch {
    void *memory;
    size_t bytes;
};

/* Where this rank stands among all of the job. A split keeps its parent's. */
struct place {
    int job_rank;
    int host_rank, host_size;
    int mask_index, mask_size; /* among the ranks that have the same CPUs */
};

/* Of a communicator that a split or a shrink is making, and zeroed for any other. It borrows all.
 */
struct comm_origin {
    const struct onecclComm *parent;
    const int *parent_ranks; /* by rank */
    /* Of a shrink, which may give the attempt up, and reports a failure itself. */
    bool (*is_cancelled)(void *context);
    void *context;
};

enum heap_access {
    ACCESS_UNTRIED,
    ACCESS_GRANTED,
    ACCESS_DENIED,
};

/* See api/redop_register.c. */
struct user_handle {
    LIST_ENTRY(user_handle) link;
    int kind;
    uintptr_t number;
    onecclDataType_t type;
    uint64_t factor;
    const void *factor_source;
    uintptr_t address; /* of registered memory */
    size_t bytes;
    bool is_exported; /* so other ranks may have cached an import of it */
};

struct onecclComm {
    int rank;
    int size;
    /* The same among the ranks that share `segment`. On one host these are all, so the algorithms
     * in coll/intra need not tell the two apart. */
    int local_rank, local_size;
    struct host_map *host_map;    /* NULL on one host */
    _Atomic onecclResult_t state; /* leaves onecclSuccess for good, after `error` is written */
    enum wait_style wait_style;
    const struct kernel_set *kernels;
    struct segment segment;
    struct tuning tuning;
    struct tree_place *tree; /* by local rank */
    struct comm_settings settings;
    atomic_bool has_joined; /* its init has succeeded */

    /* The issuer's. */
    uint64_t issued; /* collectives; the init is #0 */
    atomic_bool is_in_call;
    atomic_bool is_shrinking; /* which may overlap with a finalize by another thread */
    atomic_int grouped;       /* calls in a group that is still open */
    atomic_int pending;       /* requests that are issued and not yet retired */
    LIST_HEAD(, user_handle) user_handles;
    pthread_mutex_t user_handles_lock; /* for changing them, and for the holder to read them */

    /* The holder's. */
    _Atomic uint64_t ended;             /* collectives */
    const char *_Atomic last_algorithm; /* of the last of those; NULL after the init */
    uint64_t all_posted; /* collectives that every local rank has posted, as we have checked */
    uint64_t steps[PIPELINE_COUNT]; /* of all finished collectives */
    struct peer *peers;             /* by local rank */
    const char **sources;           /* room for the arguments of a reduction, for each part */
    uint64_t *factors;
    struct status_writer status;
    struct signature history[CALL_HEADER_COUNT];
    uint64_t tree_calls[CALL_HEADER_COUNT]; /* recent calls that used the tree: numbers plus one */
    struct store_policy store_policy;
    struct match_table wait_queues;      /* of requests; see stream/active_list.h */
    struct match_table issue_queues;     /* see coll/core/issue_queue.h */
    uint64_t issue_count;                /* of the calls that have joined one */
    struct peer_stall *peer_stalls;      /* that of any source, and then by rank */
    struct match_table posted;           /* the calls that wait for a cell */
    struct completion_queue completions; /* of its requests' sends and receives between hosts */
    int ring_readers;                    /* its calls that keep the receive ring locked */
    int bounce_receivers[BOUNCE_COUNT];
    int last_probed; /* local rank */
    unsigned probe_count;
    bool skips_spinning;          /* its holder has found its CPU shared */
    enum heap_access heap_access; /* all ranks agree on it */
    struct ipc *ipc;              /* or NULL; see coll/gpu/cuda_ipc_state.h */
    void (*destroy_ipc)(struct ipc *ipc);
    uint64_t calls_on_device;
    struct scratch scratch[SCRATCH_COUNT];

    /* The lock covers the receive ring and the unexpected messages, which any waiting thread
     * serves. */
    atomic_bool ring_is_locked;
    _Atomic uint64_t cells_read;
    struct match_table unexpected;            /* by local rank and sequence */
    LIST_HEAD(, unexpected_message) arrivals; /* those of them that p2p_take_arrival() has left */

    int ordinal; /* among the process's communicators */
    int device;
    struct place place;
    bool is_cclrun_job;          /* its ranks are cclrun's, by the same numbers */
    struct comm_origin origin;   /* zeroed once it is made */
    struct agreement *agreement; /* of its shrinks, or NULL; see bootstrap/agreement.h */

    struct error error;
    LIST_ENTRY(onecclComm) link;
};

/* The communicator has no shared memory and no settings yet. It owns the host map, which may be
 * NULL, from here on. NULL without memory. */
struct onecclComm *comm_create(int rank, int size, uint64_t id, struct host_map *host_map);

/* Marks this rank as having left, and frees it. Takes NULL. */
void comm_destroy(struct onecclComm *comm);

/* Calls `visit` on every communicator of the process that has joined and not failed, and returns
 * whether any of those calls returned true. Other threads may hold them, but none can destroy one
 * meanwhile. It never blocks: while another thread visits or changes the list, it does nothing. */
bool comm_visit_all(bool (*visit)(struct onecclComm *comm, void *context), void *context);

/* Whether the program has registered all of that buffer. If so, it is marked as exported. */
bool comm_export_registered(struct onecclComm *comm, uintptr_t address, size_t bytes);

static inline onecclResult_t comm_state(const struct onecclComm *comm)
{
    return atomic_load_explicit(&comm->state, memory_order_acquire);
}

/* -1 for a rank on another host. */
static inline int comm_local_rank_of(const struct onecclComm *comm, int rank)
{
    const struct host_map *host_map = comm->host_map;

    if (!host_map)
        return rank;
    return host_map->members[rank].host == host_map->host ? host_map->members[rank].local_rank : -1;
}

static inline int comm_rank_at(const struct onecclComm *comm, int local_rank)
{
    return comm->host_map ? host_map_rank_at(comm->host_map, comm->host_map->host, local_rank)
                          : local_rank;
}

static inline struct control_block *comm_own_control(const struct onecclComm *comm)
{
    return segment_control(&comm->segment, comm->local_rank);
}

static inline uint64_t comm_ended(const struct onecclComm *comm)
{
    return atomic_load_explicit(&comm->ended, memory_order_relaxed);
}

#endif
