/* oneCCL's C API, as libccl implements it.
 *
 * Counts are elements, not bytes. Buffers may have any alignment. With a NULL stream, a call has
 * ended when it returns. After a failure, onecclGetLastError() gives the cause in words. */
#ifndef ONEAPI_CCL_H
#define ONEAPI_CCL_H

#include "ccl/v2/types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Versions and errors */

onecclResult_t onecclGetVersion(int *code);
onecclResult_t onecclExtractVersionComponents(int code, int *major, int *minor, int *patch);
const char *onecclGetErrorString(onecclResult_t result);

/* Why `comm` has failed. If it has not, or is NULL: why this thread's last failed call did. */
const char *onecclGetLastError(onecclComm_t comm);

/* Communicators */

/* One process makes an id and gives it to all ranks, which then call onecclCommInitRank(). */
onecclResult_t onecclGetUniqueId(onecclUniqueId *id);
onecclResult_t onecclCommInitRank(onecclComm_t *comm, size_t nranks, onecclUniqueId id, int rank);
onecclResult_t onecclCommCount(onecclComm_t comm, int *count);
onecclResult_t onecclCommUserRank(onecclComm_t comm, int *rank);

/* Waits for no other rank. What this rank has sent still arrives. It frees `comm` even when it
 * fails, which it does on finding that an earlier call disagreed with another rank's. */
onecclResult_t onecclCommDestroy(onecclComm_t comm);

/* Collectives. Every rank makes the same calls in the same order. */

/* In place: send == recv. */
onecclResult_t onecclAllReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclRedOp_t op, onecclComm_t comm, void *stream);

/* Only the root's `recv` is used. In place: send == recv. */
onecclResult_t onecclReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                            onecclRedOp_t op, int root, onecclComm_t comm, void *stream);

/* Only the root's `send` is used. In place: send == recv. */
onecclResult_t onecclBroadcast(const void *send, void *recv, size_t count, onecclDataType_t type,
                               int root, onecclComm_t comm, void *stream);

/* `send` holds `recvcount` elements for each rank. In place: recv == send + rank * recvcount. */
onecclResult_t onecclReduceScatter(const void *send, void *recv, size_t recvcount,
                                   onecclDataType_t type, onecclRedOp_t op, onecclComm_t comm,
                                   void *stream);

/* `recv` gets `count` elements from each rank. In place: send == recv + rank * count. */
onecclResult_t onecclAllGather(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclComm_t comm, void *stream);

/* Both buffers hold `count` elements for each rank. In place: send == recv. */
onecclResult_t onecclAllToAll(const void *send, void *recv, size_t count, onecclDataType_t type,
                              onecclComm_t comm, void *stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
