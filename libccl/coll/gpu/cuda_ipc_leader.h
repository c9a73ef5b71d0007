/* The rank that does a collective's work on the GPU, on the buffers or bounce buffers of all. */
#ifndef COLL_GPU_CUDA_IPC_LEADER_H
#define COLL_GPU_CUDA_IPC_LEADER_H

#include "coll/gpu/cuda_ipc_plan.h"

/* Where each rank's buffer, or else its bounce buffer, is in the leader's process; or 0. */
struct ipc_mappings {
    uint64_t addresses[IPC_MAX_RANKS][SIDE_COUNT];
};

/* It loads the kernels too. Unmap also after a failure. */
int ipc_leader_map(const struct op *op, const struct ipc_plan *plan, struct ipc_mappings *mappings,
                   struct error *error);
void ipc_leader_unmap(const struct op *op, const struct ipc_plan *plan,
                      const struct ipc_mappings *mappings);

/* Queues a step: one kernel, or for a V form a copy of each block. Returns false if the
 * communicator has failed. */
bool ipc_leader_launch(const struct op *op, const struct ipc_plan *plan,
                       const struct ipc_mappings *mappings);

#endif
