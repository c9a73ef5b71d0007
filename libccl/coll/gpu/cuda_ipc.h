/* A large collective among ranks that share an NVIDIA GPU, run on that GPU through CUDA IPC.
 *
 * The GPU is time-sliced between processes, and a switch costs more than most kernels. So the ranks
 * post where their buffers are, rank 0 runs one kernel on them all, and the others wait for it. A
 * rank whose memory cannot be exported copies it through its bounce buffer, step by step, which
 * costs it a time slice in each direction. If rank 0 cannot reach some rank's data, all decline the
 * call, and it is staged. */
#ifndef COLL_GPU_CUDA_IPC_H
#define COLL_GPU_CUDA_IPC_H

#include "coll/core/op.h"

/* Before op_end() of a collective or a message on a device. After a failure it waits for what the
 * communicator has queued on the GPU, and returns false, to be called again, while a peer is still
 * using the call's buffers. */
bool ipc_end(struct op *op);

#endif
