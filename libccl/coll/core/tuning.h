/* The thresholds of the collectives. None changes a result. The sizes of slots and of eager
 * messages belong to their transports: shm/layout.h and ofi/endpoint.h.
 *
 * Those in `struct tuning` are derived from the caches and CPUs of a host's ranks. Each rank
 * computes them from the same control blocks when the communicator is made, so all agree. */
#ifndef COLL_CORE_TUNING_H
#define COLL_CORE_TUNING_H

#include "shm/layout.h"

enum {
    /* Within a host. */
    STEP_MIN_PART_BYTES = 16 << 10,   /* less takes no longer than handing it to a worker */
    STORE_POLICY_MIN_BYTES = 8 << 10, /* of a step that is worth timing */
    ZERO_COPY_TILE_BYTES = 8 << 10,   /* a result that is copied on from the first-level cache */
    TREE_MAX_LEAF_RANKS = 16,         /* they take turns at one counter */
    /* With fewer, reading every header at once should beat the tree's chain of cache misses. */
    TREE_MIN_RANKS = 32,
    TREE_MIN_RANKS_OVERSUBSCRIBED = 16,

    /* Across hosts. */
    UNACKNOWLEDGED_MAX_BYTES = 32 << 10, /* of a collective; ccl(7) states it */
    /* Over TCP, smaller segments cost more for each byte, and larger ones no less. With many
     * hosts, memory comes first. */
    RSAG_MAX_SEGMENT_BYTES = 512 << 10,
    RSAG_MIN_SEGMENT_BYTES = 8 << 10,
    RSAG_ROUND_BYTES = 2 << 20,
    RSAG_MIN_SLICE_BYTES = 32 << 10,
    RSAG_WINDOW = 2,                /* rounds in flight: one going out while the other comes back */
    MAX_PEERS_AT_ONCE = 8,          /* to which a rank has sends under way, in one round */
    AGGREGATE_MAX_BYTES = 16 << 20, /* that a leader holds for its host */
    BCAST_SEGMENT_BYTES = 512 << 10,
    BCAST_WINDOW = 4,
    SCRATCH_MAX_KEPT_BYTES = 32 << 20,
    SCRATCH_MAX_SPARES = 8,
    DIRECT_MAX_HOSTS = 128, /* each costs a rank a connection */

    /* GPU staging. The first chunk down and the last one up overlap with nothing, so a call wants
     * many. But a copy takes microseconds to begin, which is what a bus needs for about 100 KiB. */
    STAGING_WANTED_CHUNKS = 8,
    STAGING_MIN_COPY_BYTES = 128 << 10,
    STAGING_MAX_CHUNK_BYTES = 2 << 20,
    STAGING_MAX_PINNED_BYTES = 256 << 20,
    STAGING_MIN_HELPED_BYTES = 2 << 20, /* a smaller call is over before a thread has woken */
    STAGING_MAX_THREADS = 8,            /* by then the bus is the limit */

    /* Ranks that share a GPU. A step through it costs each rank a time slice, which is as long as
     * copying 200 MiB. */
    IPC_BOUNCE_BYTES = 64 << 20,
};

struct tuning {
    bool is_oversubscribed;       /* there are more ranks than CPUs */
    size_t oneshot_reduce_bytes;  /* the most that every rank reduces by itself */
    size_t oneshot_copy_bytes;    /* the most that a rank posts in any other oneshot call */
    bool prefers_tree;            /* small calls are two-level */
    size_t unsliced_reduce_bytes; /* the most that one rank reduces for all, in those */
    size_t chunk_bytes;           /* a rank's share of one step of the pipeline */
    unsigned depth;               /* steps in flight */
    size_t ipc_bounce_bytes;      /* on a GPU that the ranks share */
    size_t nontemporal_bytes;     /* outputs from this size up get non-temporal stores */
    size_t staging_chunk_bytes;   /* the most, over all rows of a buffer */
    size_t pinned_bytes;          /* the most that a staged call pins for whole buffers */
};

struct tuning tuning_decide(const struct control_block *controls, int size, bool is_inter_host);

/* A rank's place in the combining tree (coll/core/combining_tree.h). */
struct tree_place {
    int first, next; /* ranks of its leaf, which ascend; -1 ends them */
    int index;       /* among those */
    int rank_count;  /* of the leaf; only its first rank has this */
    int leaf_count;  /* of the tree; only rank 0 has this */
    int key;         /* equal for ranks that may share a leaf, unless 0 */
};

/* Fills in a place for each rank. A leaf has ranks of one L3 cache and NUMA node, or where many are
 * bound to each CPU, of one CPU. A rank that is bound to no such domain has a leaf to itself. */
void tuning_plan_tree(const struct control_block *controls, int size, struct tree_place *places);

enum wait_style {
    WAIT_BY_YIELDING, /* spinning would take the CPU from another rank */
    WAIT_BY_SPINNING,
    WAIT_BY_SLEEPING, /* even yielding would use up a quota that the ranks share */
};

/* Unlike the thresholds, this is each rank's own. */
enum wait_style tuning_wait_style(const struct control_block *controls, int size, int rank);

#endif
