/* The board: memory that an agent shares with its ranks, with a record for each. The agent can read
 * there what libccl was doing, even when the rank is stopped or dead.
 *
 * STATUS_VARIABLE is "LOCAL_RANK:SOCKET". Whoever connects to that socket (wire/descriptor.h) gets
 * the board's descriptor. Change STATUS_VERSION with anything here. */
#ifndef WIRE_STATUS_H
#define WIRE_STATUS_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STATUS_VARIABLE "CCLRUN_AGENT"

enum {
    STATUS_VERSION = 1
};

struct status_record {
    alignas(128) atomic_bool has_ended; /* written by the agent */
    /* One more than the rank whose end has failed a communicator of this one, or 0. */
    _Atomic int32_t lost_rank_plus_one;
};

struct status_board {
    uint32_t version;
    int32_t first_world_rank;
    int32_t rank_count;
    uint64_t job_id; /* tells the ranks of this job from those of another; never 0 */
    struct status_record records[];
};

static inline size_t status_board_bytes(int rank_count)
{
    return sizeof(struct status_board) + (size_t)rank_count * sizeof(struct status_record);
}

#endif
