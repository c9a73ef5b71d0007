/* What the ranks of a collective on a shared GPU post, and the plan that each derives from all of
 * that: which buffers pass through bounce buffers, in which steps, and where.
 *
 * A buffer has a row for each rank if the call scatters it or gathers into it, and else one row. A
 * step covers the same range of every row. */
#ifndef COLL_GPU_CUDA_IPC_PLAN_H
#define COLL_GPU_CUDA_IPC_PLAN_H

#include "coll/gpu/cuda_ipc_state.h"

enum {
    IPC_LEADER = 0
};

enum ipc_side {
    SIDE_INPUT,
    SIDE_OUTPUT,
    SIDE_COUNT,
};

/* In a rank's slot. */
struct ipc_post {
    size_t send_counts[IPC_MAX_RANKS]; /* of a V form; first, where coll/intra/vcoll.h has them */
    struct ipc_identity identity;
    struct ipc_buffer buffers[SIDE_COUNT];
    struct ipc_buffer bounce; /* written before the first barrier; empty if none could be had */
};

struct ipc_plan {
    size_t row_bytes; /* the longest */
    size_t step_bytes;
    uint64_t bounced[SIDE_COUNT]; /* sets of ranks */
};

/* A row's part in a step. */
struct ipc_piece {
    size_t offset, bounce_offset, bytes;
};

static inline struct ipc_post *ipc_post_of(const struct op *op, int rank)
{
    return (struct ipc_post *)segment_slot(&op->comm->segment, rank, op->sequence);
}

/* False if the call is to be staged. */
bool ipc_plan_make(const struct op *op, struct ipc_plan *plan);

static inline bool ipc_plan_bounces(const struct ipc_plan *plan, int rank, enum ipc_side side)
{
    return plan->bounced[side] >> rank & 1;
}

int ipc_row_count(const struct op *op, enum ipc_side side);

/* Of the step that begins at op->moved_bytes. */
struct ipc_piece ipc_piece_of(const struct op *op, const struct ipc_plan *plan, int rank,
                              enum ipc_side side, int row);

#endif
