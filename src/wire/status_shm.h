/* The status region: memory that an agent shares with its ranks, with a record for each. The agent
 * can read there what libccl was doing, even when the rank is stopped or dead.
 *
 * STATUS_VARIABLE is "LOCAL_RANK:SOCKET". Whoever connects to that socket (wire/unix_socket.h) gets
 * the region's descriptor. Change STATUS_VERSION with anything here. */
#ifndef WIRE_STATUS_SHM_H
#define WIRE_STATUS_SHM_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/numlist.h"

#define STATUS_VARIABLE "CCLRUN_AGENT"

enum {
    STATUS_VERSION = 3,
    STATUS_COMM_ENTRIES = 32, /* the communicators of one rank that can be shown */
    /* As many as a rank can end without having compared them with those of the others. */
    STATUS_COLLECTIVES = 16,
    STATUS_CALLS = STATUS_COLLECTIVES + 2,
    STATUS_RANGES = 6,
};

/* In place of a lost rank. */
enum {
    LOST_NO_RANK = -1,
    LOST_UNKNOWN_RANK = -2,
};

/* The number of a call while it is being written, for a rank that exits just then. */
#define STATUS_HALF_WRITTEN UINT64_MAX

/* A `struct signature` (wire/signature.h), and the number to describe it with. */
struct status_call {
    _Atomic uint32_t form;
    _Atomic uint64_t count;
    _Atomic uint64_t sequence;
};

/* One communicator, as one rank sees it. The rank never waits for a reader, so a reader may see a
 * call half written: it reads `begun` before and after, and trusts nothing here. */
struct status_comm_entry {
    alignas(128) _Atomic uint64_t comm_id; /* the same on all its ranks; 0 if the entry is free */
    _Atomic int32_t comm_size;

    /* The rank is inside libccl while these differ. */
    _Atomic uint64_t begun, ended;
    /* A collective is kept at its number modulo STATUS_COLLECTIVES, and messages take turns in the
     * last two entries. So a call never overwrites the one before it. */
    _Atomic uint32_t newest_call;
    struct status_call calls[STATUS_CALLS];
    /* Names the communicator's shared memory, so that the agent can compare the collectives of its
     * ranks when they have ended. 0 during init, and once a call has reported a failure. */
    _Atomic uint64_t segment_id;
    atomic_bool is_aborted; /* so the rank may lack calls that the others have made */

    /* Written once a call has been blocked for some milliseconds, and refreshed ten times a second.
     * It need not be the newest call. */
    _Atomic int64_t blocked_since_ns; /* by CLOCK_MONOTONIC; 0 if none is blocked */
    struct status_call blocked;
    _Atomic int32_t missing_count; /* all the ranks that it waits for */
    _Atomic int32_t range_count;   /* those of them that are known and fit, as ranks of the job */
    _Atomic int32_t missing_ranges[STATUS_RANGES][2]; /* first and last */
};

struct status_record {
    alignas(128) atomic_bool has_ended; /* written by the agent */
    int32_t world_rank;                 /* likewise, before the rank starts */
    /* One more than the rank whose end has failed a communicator of this one. */
    _Atomic int32_t lost_rank_plus_one;
    /* The ranks for which a communicator of this one has timed out. Read once this one has ended.
     */
    struct numlist_text late_ranks;
    /* How often it has entered or left cclCommInitWorld() across hosts, so it is odd inside. Only
     * the first call has a fence, in which cclrun would see that a rank of another host is missing,
     * and only at its start. */
    _Atomic int32_t world_count;
    /* It has found a mismatch with no collective left to return it. The communicator may have no
     * entry, or one that has been taken again since. */
    atomic_bool has_late_mismatch;
    _Atomic int32_t pid; /* of the last process to attach, in its own namespace */
    /* With `times_calls`: for how long any call but an init has been in progress. The time at which
     * the first of overlapping calls begins is subtracted, and that at which the last ends added.
     */
    _Atomic uint64_t call_ns;
    _Atomic uint64_t timed_call_count; /* that have ended */
    _Atomic int32_t open_call_count;
    /* Entries are taken round-robin, and a freed one keeps its calls until it is taken again. */
    _Atomic uint32_t next_comm_entry;
    _Atomic int32_t newest_comm_entry; /* of the newest call */
    struct status_comm_entry comm_entries[STATUS_COMM_ENTRIES];
};

struct status_region {
    uint32_t version;
    int32_t rank_count, world_size;
    uint64_t job_id; /* distinguishes the ranks of this job from those of another; never 0 */
    bool times_calls;
    struct status_record records[];
};

/* One for each rank of the job follows the records. */
struct status_world_rank {
    atomic_bool is_lost;     /* with its host; written by the agent */
    atomic_bool is_left_out; /* by a shrink on this host, or on another if the agent wrote it */
};

static inline struct status_world_rank *status_world_ranks_of(struct status_region *region,
                                                              int rank_count)
{
    return (struct status_world_rank *)(region->records + rank_count);
}

static inline size_t status_region_bytes(int rank_count, int world_size)
{
    return sizeof(struct status_region) + (size_t)rank_count * sizeof(struct status_record) +
           (size_t)world_size * sizeof(struct status_world_rank);
}

#endif
