/* libccl: oneCCL's C API, and the extensions below. */
#ifndef CCL_H
#define CCL_H

#include "oneapi/ccl.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Makes a communicator of every rank of the job. Without a launcher, the job is this process. */
onecclResult_t cclCommInitWorld(onecclComm_t *comm);

/* Ends on no rank before it has begun on all. */
onecclResult_t cclBarrier(onecclComm_t comm, void *stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
