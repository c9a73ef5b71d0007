/* What a rank is doing, as its agent reports it to the front. A rank has one entry for each
 * communicator on which it is inside a call, or else just one. Entries hold no pointers. */
#ifndef LAUNCHER_PROTO_RANK_STATUS_H
#define LAUNCHER_PROTO_RANK_STATUS_H

#include "wire/status_shm.h"

enum rank_state {
    RANK_RUNNING,
    RANK_STOPPED,
    RANK_ENDED,
    RANK_UNSTARTED,
    RANK_UNKNOWN, /* its host has not answered */
    RANK_LOST,    /* nor ever will */
};

enum call_state {
    CALL_NONE_YET, /* it has never called libccl */
    CALL_RETURNED,
    CALL_IN_PROGRESS,
    CALL_BLOCKED,
};

struct rank_status {
    int world_rank;
    int state;
    int pid;
    int code, signal; /* of its end */

    int call_state;
    uint64_t form, count, sequence; /* of the call; see wire/signature.h */
    uint64_t comm_id;
    int comm_size;

    /* Of a blocked call, as in struct status_comm_entry. */
    int waited_seconds;
    int missing_count;
    int range_count;
    int missing_ranges[STATUS_RANGES][2];
};

/* What users see of the communicator's id. */
static inline uint32_t rank_status_comm_name(const struct rank_status *entry)
{
    return (uint32_t)(entry->comm_id ^ entry->comm_id >> 32);
}

#endif
