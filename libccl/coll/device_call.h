/* What the two ways to run a call on a device share: coll/staging.h and coll/ipc.h. */
#ifndef COLL_DEVICE_CALL_H
#define COLL_DEVICE_CALL_H

#include "coll/failure.h"
#include "coll/op.h"

/* Every rank reports this cause, so it names the one that it comes from. */
static inline enum progress device_call_fail(const struct op *op, onecclResult_t result,
                                             struct error *cause)
{
    error_format_prefix(cause, "device: in %s of rank %d", op_describe(op).text, op->comm->rank);
    if (result == onecclFailureGPU)
        error_format_line(cause, "`ccl-info --doctor` tests the device");
    failure_declare(op->comm, result, cause);
    return OP_ENDED;
}

#endif
