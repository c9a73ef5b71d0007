/* The memory that the ranks of a communicator share on one host:
 *
 *     header | control blocks | slots | result slot | point-to-point areas | publications |
 *     pipeline chunks
 *
 * Each rank has a control block, slots, an area and a publication. It starts as zeros, and a page
 * costs nothing until it is touched. Only a control block's owner writes to it, apart from the
 * futexes, the tree's counters and `alive_period`. Change LAYOUT_VERSION with anything here. */
#ifndef SHM_LAYOUT_H
#define SHM_LAYOUT_H

#include <sched.h>
#include <stdalign.h>

#include "base/cgroup.h"
#include "base/error.h"
#include "base/numlist.h"
#include "shm/futex.h"
#include "wire/signature.h"

enum {
    LAYOUT_VERSION = 6,
    APART = 128, /* processors fetch cache lines in pairs */

    CALL_HEADER_COUNT = 32,
    CALL_HEADER_DATA_BYTES = 104,
    SLOT_COUNT = 4,
    SLOT_BYTES = 32 << 10,
    POOL_BYTES_PER_RANK = 4 << 20,

    CELL_COUNT = 32,
    CELL_BYTES = 4096,
    BOUNCE_COUNT = 8,
    BOUNCE_BYTES = 64 << 10,

    MASK_CPUS = 8192,
};

/* Begins a collective. The first cache line holds the flag, the signature and 48 bytes of data. */
struct call_header {
    alignas(APART) _Atomic uint32_t sequence; /* stored last, with release */
    struct signature signature;
    char data[CALL_HEADER_DATA_BYTES];
    uint64_t factor; /* of a premultiplied sum; or the longest of blocks that differ */
};

/* See coll/core/pipeline.h. */
enum stage_index {
    STAGE_COPY_IN,
    STAGE_REDUCE,
    STAGE_COPY_OUT,
    STAGE_COUNT,
};

enum pipeline_index {
    PIPELINE_MAIN,
    PIPELINE_RESULTS, /* only across hosts, where results come back while inputs still go out */
    PIPELINE_COUNT,
};

/* See coll/core/combining_tree.h. */
enum tree_round {
    ROUND_POSTED,
    ROUND_REDUCED,
    ROUND_COUNT,
};

struct tree_node {
    alignas(APART) _Atomic uint16_t arrivals[ROUND_COUNT][CALL_HEADER_COUNT];
};

struct tree_root {
    struct tree_node node;
    alignas(APART) struct futex futex;
    /* For each round, one more than the number of the last collective that has completed it. */
    alignas(APART) _Atomic uint64_t released[ROUND_COUNT];
    char short_result[CALL_HEADER_DATA_BYTES];
};

/* What a blocked call needs from a local rank. */
enum await_kind {
    AWAIT_STEP, /* the first of the counters, of which each stage of each pipeline has one */
    AWAIT_POSTED = PIPELINE_COUNT * STAGE_COUNT,
    AWAIT_TREE,       /* the same, but the root of the combining tree is to say so */
    AWAIT_MESSAGE,    /* it is to write to our ring, or to release a bounce buffer */
    AWAIT_RING_SPACE, /* it is to read its ring */
    AWAIT_FABRIC,     /* no rank of this host is awaited */
    AWAIT_DEVICE,     /* no rank at all is */
    STEP_COUNTERS = AWAIT_POSTED,
};

enum presence {
    RANK_ABSENT,
    RANK_PRESENT,
    RANK_LEFT, /* it destroyed or aborted the communicator */
};

/* A rank's CPUs and caches. Written before its first call header. */
struct cpu_info {
    uint32_t core_cache_bytes;
    uint32_t shared_cache_bytes;
    uint32_t shared_cache_count; /* on the host */
    uint32_t
        domain; /* the same for ranks within one L3 cache and NUMA node; 0 if it spans several */
    bool outnumbered; /* the job's ranks on this host are more than its CPUs */
    struct cpu_quota quota;
    cpu_set_t cpus[MASK_CPUS / CPU_SETSIZE];
};

struct control_block {
    struct call_header call_headers[CALL_HEADER_COUNT];
    alignas(APART) _Atomic uint64_t steps[STEP_COUNTERS];
    struct tree_node leaf;                        /* in use if this is the first rank of one */
    alignas(APART) _Atomic uint64_t last_issued;  /* collective; read only at a timeout */
    alignas(APART) _Atomic int64_t idle_since_ns; /* 0 unless it yields or sleeps in a wait */
    _Atomic int32_t os_cpu;                       /* on which it last did */
    alignas(APART) struct futex progress; /* signalled for each header, counter and cell read */
    alignas(
        APART) struct futex p2p_futex; /* signalled by others: a cell, or a free bounce buffer */
    bool lacks_heap_access;
    bool refuses_devices;             /* in the last call of coll/gpu/cuda_ipc.h */
    atomic_bool is_accessing_peers;   /* their buffers, in zero-copy */
    atomic_bool is_accessing_devices; /* their buffers on a GPU */
    /* See coll/gpu/cuda_ipc_imports.h. */
    _Atomic uint32_t revocation_epoch;
    _Atomic uint64_t cached_imports; /* the set of local ranks of whose memory it may have some */
    struct futex revocation_futex;   /* signalled by others */
    _Atomic uint32_t presence;
    _Atomic uint32_t alive_period; /* see peer_state_was_gone() */
    int32_t pid;                   /* in its own namespace, so only for messages */
    int32_t world_rank;            /* in the job of cclrun that has this id */
    uint64_t job_id;
    struct cpu_info cpu_info;
};

struct message_header {
    uint16_t kind;
    uint16_t bounce; /* in a CTS, an `enum p2p_answer` */
    uint32_t bytes;  /* in the cell or the bounce buffer */
    uint64_t sequence;
    struct signature signature;
};

struct cell {
    alignas(APART) _Atomic uint64_t state; /* see shm/mpsc_ring.c */
    struct message_header message_header;
    char data[CELL_BYTES];
};

struct p2p_area {
    alignas(APART) _Atomic uint64_t tail;
    struct cell cells[CELL_COUNT];
    alignas(APART) atomic_bool is_in_use[BOUNCE_COUNT]; /* cleared by the receiver */
    alignas(APART) char bounces[BOUNCE_COUNT][BOUNCE_BYTES];
};

/* See bootstrap/publication.h. */
struct publication_area {
    _Atomic uint32_t version; /* odd while it is being written */
    _Atomic uint32_t bytes;
    char data[];
};

enum first_error_state {
    FIRST_ERROR_NONE,
    FIRST_ERROR_BEING_WRITTEN,
    FIRST_ERROR_SET,
};

/* The first failure of the communicator, which all its ranks then report. */
struct first_error {
    _Atomic uint32_t state;
    int32_t result;
    int32_t lost_rank;              /* the rank whose end was the cause, or -1 */
    struct numlist_text late_ranks; /* of the job, if a timeout was the cause */
    struct error error;
    /* Every failed rank has done its part in the collectives before this one. */
    _Atomic uint64_t first_failed;
};

struct segment_header {
    uint32_t version;
    int32_t size;
    _Atomic uint32_t final_checks;       /* see sync_check_unverified() */
    _Atomic int32_t withdrawer_plus_one; /* see zero_copy_withdraw() */
    struct first_error first_error;
    struct tree_root tree_root;
    struct control_block controls[];
};

#endif
