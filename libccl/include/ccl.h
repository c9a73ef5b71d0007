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

/* As onecclGetUniqueId, for a caller that knows where the ranks are. An id for one host opens no
 * listener; with one for several, the ranks fail at once if there is no port for it. */
#define CCL_ID_ONE_HOST 1U
#define CCL_ID_SEVERAL_HOSTS 2U

onecclResult_t cclGetUniqueIdWithFlags(onecclUniqueId *id, unsigned flags);

/* An id whose other bytes are set to 0 works as well. */
#define CCL_SHORT_ID_BYTES 256

/* For ranks that have no way to pass an id: each gets the same one from the address, by name or
 * number, of a host that has one of them, and a free port there. Across hosts it needs cclrun, or
 * CCL_JOB_SECRET. */
onecclResult_t cclGetUniqueIdAt(onecclUniqueId *id, const char *host, int port);

/* The ranks of `comm` that are alive and not in `exclude` call it, also after `comm` has failed.
 * They agree on who is gone, and get a communicator of the rest, in their old order. `comm` must
 * still be destroyed. */
onecclResult_t cclCommShrink(onecclComm_t comm, const int *exclude, int exclude_count,
                             onecclComm_t *survivors);

/* After that, `ranks` gets the number in `comm` of each rank of `survivors`. */
onecclResult_t cclCommListSurvivors(onecclComm_t comm, int *ranks);

/* The algorithm of the last collective that has ended on this rank, as CCL_TUNING names it. */
onecclResult_t cclCommLastAlgorithm(onecclComm_t comm, const char **name);

/* Ends on no rank before it has begun on all. */
onecclResult_t cclBarrier(onecclComm_t comm, void *stream);

/* The root's `recv` gets `count` elements from each rank. In place: send == recv + root * count. */
onecclResult_t cclGather(const void *send, void *recv, size_t count, onecclDataType_t type,
                         int root, onecclComm_t comm, void *stream);

/* Rank r gives counts[r] elements, and `recv` gets them packed in rank order. In place: `send` is
 * this rank's block of `recv`. */
onecclResult_t cclAllGatherV(const void *send, void *recv, const size_t *counts,
                             onecclDataType_t type, onecclComm_t comm, void *stream);

/* Messages that match by tag, in any order, and only each other. Those with one peer and tag keep
 * their order. `source`, unless NULL, gets the sender's rank by the time that the call has ended.
 */
#define CCL_ANY_SOURCE (-1)

onecclResult_t cclSendTagged(const void *buffer, size_t count, onecclDataType_t type, int peer,
                             int tag, onecclComm_t comm, void *stream);
onecclResult_t cclRecvTagged(void *buffer, size_t count, onecclDataType_t type, int peer, int tag,
                             int *source, onecclComm_t comm, void *stream);

/* A call that is given a stream is queued, and pinned workers run it. A stream's calls run in
 * order, and so do a communicator's collectives, across streams. */
typedef struct cclStream *cclStream_t;

onecclResult_t cclStreamCreate(cclStream_t *stream);

/* For a caller that waits right after it queues: queueing wakes no worker, and the wait runs the
 * calls. Without a wait they may never begin. */
#define CCL_STREAM_LAZY 1U

onecclResult_t cclStreamCreateWithFlags(cclStream_t *stream, unsigned flags);

/* Saves a short call the way through a worker. From now on, if nothing else is queued, a call on
 * this stream runs in its caller for about that long at most. It returns onecclSuccess if it has
 * ended, and otherwise onecclInProgress: wait for it then. Not in groups, nor for devices; 0 is
 * off. */
onecclResult_t cclStreamSetCallWait(cclStream_t stream, unsigned microseconds);

/* Calls on these streams also take device memory. A call begins after the work that is on the CUDA
 * stream when it is made, and returns (in a group, onecclGroupEnd returns) when its result is in
 * place. The handles are a CUstream or cudaStream_t, a ze_context_handle_t and a
 * ze_device_handle_t; they must outlive the stream. */
onecclResult_t cclStreamCreateCuda(cclStream_t *stream, void *cuda_stream, unsigned flags);
onecclResult_t cclStreamCreateLevelZero(cclStream_t *stream, void *context, void *device,
                                        unsigned flags);

/* For those two: calls are queued as on any stream, and the program waits with cclStreamWait before
 * it uses a result. It combines with CCL_STREAM_LAZY. */
#define CCL_STREAM_DETACHED 2U

/* A ticket of every stream, for all that is queued when the wait begins. */
#define CCL_TICKET_ALL UINT64_MAX

/* The ticket names all that is queued on the stream so far. */
onecclResult_t cclStreamRecord(cclStream_t stream, uint64_t *ticket);

/* Returns the first error of what the ticket names, or onecclInProgress at the timeout. A timeout
 * of 0 only tests, and -1 is none. */
onecclResult_t cclStreamWait(cclStream_t stream, uint64_t ticket, int timeout_ms);

/* For a caller whose own timeout has passed: the stream's first call fails as at CCL_TIMEOUT, with
 * an error that names the missing ranks, unless it can end without waiting. Wait for it afterwards.
 */
onecclResult_t cclStreamExpire(cclStream_t stream);

/* What is queued on `stream` from now on begins only after what the ticket of `other` names. */
onecclResult_t cclStreamDependOn(cclStream_t stream, cclStream_t other, uint64_t ticket);

/* Waits for all that is queued, returns its first error, and forgets that. */
onecclResult_t cclStreamSynchronize(cclStream_t stream);

/* Synchronises it first. The workers end with the last stream. */
onecclResult_t cclStreamDestroy(cclStream_t stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
