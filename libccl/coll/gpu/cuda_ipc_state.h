/* What the collectives and messages of a communicator have in common when its ranks share a GPU: a
 * queue for copies and kernels, a bounce buffer on the device, and access to the peers' buffers.
 * It belongs to the communicator's holder. */
#ifndef COLL_GPU_CUDA_IPC_STATE_H
#define COLL_GPU_CUDA_IPC_STATE_H

#include "coll/core/op.h"
#include "coll/gpu/cuda_ipc_imports.h"

/* How a rank reaches another's buffer, from the fastest to the slowest. */
enum ipc_route {
    ROUTE_ADDRESS, /* they share a context */
    ROUTE_IMPORT,  /* of registered memory */
    ROUTE_BOUNCE,  /* the owner copies it into or out of its bounce buffer */
    ROUTE_NONE,
};

struct ipc {
    struct onecclComm *comm;
    const struct accel_ipc *runtime;
    struct ipc_identity identity;
    struct ipc_queue *queue;
    uint64_t submitted, completed; /* copies and kernels */
    struct imports *imports;
    int accesses;             /* calls that are using peers' buffers */
    struct ipc_buffer bounce; /* its address is 0 until it is needed */
    bool is_bounce_taken;
    int64_t withdrawal_deadline_ns; /* 0 until a failed call has to wait for a peer */
    bool is_hung; /* so freeing anything might block, or pull memory from under a kernel */
    bool stages_collectives;
    int refusals; /* of collectives, in a row */
};

/* Whether CCL_CUDA_IPC_BYTES admits that many bytes on that route. A slower one needs more to beat
 * staging. */
bool ipc_beats_staging(const struct op *op, enum ipc_route route, size_t bytes);

enum ipc_route ipc_route_of(const struct ipc_identity *user, const struct ipc_identity *owner,
                            const struct ipc_buffer *buffer);

/* Makes op->comm->ipc if need be. False if the call cannot use it. */
bool ipc_open(const struct op *op);

/* False if no copy or kernel of ours can reach the buffer. It is exported if it is registered. */
bool ipc_describe(struct ipc *ipc, const void *address, size_t bytes, struct ipc_buffer *buffer);

/* 1 with its description, 0 while another call has it, or -1 if there can be none. A call takes it
 * only once its peers are in the call too, so it always comes back. */
int ipc_take_bounce(struct ipc *ipc, struct ipc_buffer *bounce);

/* Queues a copy, unless there is nothing to do. If it fails, so has the communicator. */
bool ipc_copy(const struct op *op, uint64_t to, uint64_t from, size_t bytes);

/* Whether the queue has completed that many copies and kernels. If not, the call is stalled. */
bool ipc_await(struct op *op, uint64_t submitted, enum device_wait what);

/* Around any use of a peer's buffer. Each returns false if the communicator has failed. */
bool ipc_begin_access(const struct op *op);
bool ipc_end_access(const struct op *op);

/* Returns where the peer's buffer is in this process, or 0. It must be unmapped again. */
uint64_t ipc_map(struct ipc *ipc, int local_rank, const struct ipc_identity *owner,
                 const struct ipc_buffer *buffer, struct error *error);
void ipc_unmap(struct ipc *ipc, int local_rank, const struct ipc_buffer *buffer);

/* For a call that has failed: waits for the queue, and releases all imports. */
void ipc_drain(const struct op *op);

/* After that, keeps this peer off our buffers. Returns false while it is still using them. */
bool ipc_withdraw(const struct op *op, int local_rank);

#endif
