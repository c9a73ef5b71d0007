/* The allocations of other ranks that this one has imported, for one communicator.
 *
 * CUDA forbids freeing memory that is imported, so only bounce buffers and registered memory are.
 * An import is cached until the owner revokes it. The importer need not be in libccl then, so a
 * thread does the closing.
 *
 * Each rank has a revocation epoch, which is odd while it revokes. A registered buffer carries the
 * epoch in which it was found registered, and is cached only while that lasts. */
#ifndef COLL_GPU_CUDA_IPC_IMPORTS_H
#define COLL_GPU_CUDA_IPC_IMPORTS_H

#include "coll/core/comm.h"
#include "driver/accel_ipc.h"

enum {
    IPC_MAX_RANKS = 64 /* on the host; sets of them are the bits of a word */
};

/* How long a communicator that has failed waits for the GPU, and for its peers' work there. */
#define IPC_DRAIN_TIMEOUT_NS (4 * NS_PER_SECOND)

/* A device buffer, as its owner describes it to other ranks. */
struct ipc_buffer {
    uint64_t address, bytes; /* 0 if the rank has no such buffer in this call */
    uint64_t id;             /* of its allocation, or 0 if that is not exported */
    uint64_t offset;         /* in the allocation */
    struct ipc_handle handle;
    uint32_t epoch;
};

struct imports *imports_create(const struct onecclComm *comm, const struct accel_ipc *runtime,
                               struct ipc_queue *queue);

/* It closes nothing. Takes NULL. */
void imports_destroy(struct imports *imports);

/* Returns where the exported buffer of that rank is in this process, or 0. */
uint64_t imports_acquire(struct imports *imports, int local_rank, const struct ipc_buffer *buffer,
                         struct error *error);
void imports_release(struct imports *imports, int local_rank, const struct ipc_buffer *buffer);

/* For a communicator that has failed. What is cached stays so, since a close may take long. */
void imports_release_all(struct imports *imports);

/* Also those that have not been released. */
void imports_close_all(struct imports *imports);

/* After this the thread closes nothing, which would block behind work that hangs. */
void imports_abandon(struct imports *imports);

/* The owner's side: returns once no rank caches an import of this rank's memory. It fails after
 * CCL_TIMEOUT, or after IPC_DRAIN_TIMEOUT_NS if the communicator has failed. */
int imports_revoke(const struct onecclComm *comm, struct error *error);

#endif
