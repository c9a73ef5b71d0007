/* Reports a GPU failure, for coll/gpu/staging.h and coll/gpu/cuda_ipc.h. */
#ifndef COLL_GPU_DEVICE_ERROR_H
#define COLL_GPU_DEVICE_ERROR_H

#include "base/log.h"
#include "coll/core/failure.h"
#include "coll/core/op.h"

/* Every rank reports this cause, so it names the one that it comes from. */
static inline enum progress device_call_fail(const struct op *op, onecclResult_t result,
                                             struct error *cause)
{
    error_format_prefix(cause, "device: in %s of rank %d", op_describe(op).text, op->comm->rank);
    if (result == onecclFailureGPU && cause->kind != ERROR_GPU_CAPTURING)
        error_format_line(cause, "`ccl-info --doctor` tests the device");
    failure_declare(op->comm, result, cause);
    return OP_ENDED;
}

/* For a call that has failed while `user` may still touch its buffers. Whatever the cause was, the
 * result becomes onecclFailureGPU, by which the program knows not to reuse them. */
static inline void device_call_abandon(const struct op *op, const char *user)
{
    log_write(LOG_ERROR, "rank %d: device: %s of %s has not ended, and may yet touch its buffers",
              op->comm->rank, user, op_describe(op).text);
    op->comm->state = onecclFailureGPU;
}

#endif
