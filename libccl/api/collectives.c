/* The collectives' entry points: each describes its call, which is checked and then run. */
#include <ccl.h>

#include "api/result.h"
#include "coll/collective.h"

static inline onecclResult_t check_data(const char *function, const struct onecclComm *comm,
                                        const struct call *call)
{
    const struct call_traits *traits = &CALL_TRAITS[call->kind];
    size_t blocks = traits->scatters || traits->gathers ? (size_t)comm->size : 1;
    bool is_root = comm->rank == call->root;
    ptrdiff_t bytes;

    if ((unsigned)call->type >= TYPE_COUNT)
        return result_bad_argument(comm, function, "%d is not a data type", (int)call->type);
    if ((unsigned)call->op >= onecclNumOps)
        return result_bad_argument(comm, function, "%d is not an operation", (int)call->op);
    if (call->root < 0 || call->root >= comm->size)
        return result_bad_argument(comm, function, "root is %d, but the ranks are 0 to %d",
                                   call->root, comm->size - 1);
    if (__builtin_mul_overflow(call->count, element_bytes(call->type) * blocks, &bytes))
        return result_bad_argument(comm, function, "a count of %zu is more than memory can hold",
                                   call->count);
    if (bytes > 0 && !call->send && (is_root || !traits->from_root))
        return result_bad_argument(comm, function, "the send buffer is NULL");
    if (bytes > 0 && !call->recv && (is_root || !traits->to_root))
        return result_bad_argument(comm, function, "the receive buffer is NULL");
    return onecclSuccess;
}

static onecclResult_t submit(const char *function, struct onecclComm *comm, void *stream,
                             const struct call *call)
{
    if (!comm)
        return result_bad_argument(NULL, function, "comm is NULL");
    if (check_data(function, comm, call) != onecclSuccess)
        return onecclInvalidArgument;
    if (stream)
        return result_bad_argument(comm, function,
                                   "stream %p is not one of this library's\n"
                                   "a SYCL queue needs Intel's libccl: use cclrun --runtime none",
                                   stream);
    if (comm_state(comm) != onecclSuccess || collective_run(comm, call) != onecclSuccess)
        return result_of_failed(comm);
    return onecclSuccess;
}

#define CALL(kind, ...) \
    (&(struct call){kind, .send = send, .recv = recv, .type = type, __VA_ARGS__})

onecclResult_t onecclAllReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclRedOp_t op, onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream,
                  CALL(CALL_ALLREDUCE, .count = count, .op = (enum fold_op)op));
}

onecclResult_t onecclReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                            onecclRedOp_t op, int root, onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream,
                  CALL(CALL_REDUCE, .count = count, .op = (enum fold_op)op, .root = root));
}

onecclResult_t onecclReduceScatter(const void *send, void *recv, size_t recvcount,
                                   onecclDataType_t type, onecclRedOp_t op, onecclComm_t comm,
                                   void *stream)
{
    return submit(__func__, comm, stream,
                  CALL(CALL_REDUCE_SCATTER, .count = recvcount, .op = (enum fold_op)op));
}

onecclResult_t onecclBroadcast(const void *send, void *recv, size_t count, onecclDataType_t type,
                               int root, onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream, CALL(CALL_BROADCAST, .count = count, .root = root));
}

onecclResult_t onecclAllGather(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream, CALL(CALL_ALLGATHER, .count = count));
}

onecclResult_t onecclAllToAll(const void *send, void *recv, size_t count, onecclDataType_t type,
                              onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream, CALL(CALL_ALLTOALL, .count = count));
}

onecclResult_t cclBarrier(onecclComm_t comm, void *stream)
{
    return submit(__func__, comm, stream, &(struct call){.kind = CALL_BARRIER});
}
