/* Preloaded before libccl, it corrupts the results of the last rank, as a faulty library would.
 *
 * FAULT=flip changes one bit in the last element of each output. FAULT=skip leaves the output of
 * an out-of-place allreduce as it was. Calls on one element, which carry ccl-bench's own totals,
 * are left alone, as are its broadcasts of text. Otherwise only float32 and int32 may be used.
 * FAULT=no-memory fails onecclMemAlloc. */
#include <ccl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum {
    WIDTH = 4
};

static size_t ranks_of(onecclComm_t comm)
{
    int ranks = 0;

    onecclCommCount(comm, &ranks);
    return (size_t)ranks;
}

static bool applies(const char *fault, size_t count, onecclComm_t comm)
{
    const char *chosen = getenv("FAULT");
    int rank = 0;

    onecclCommUserRank(comm, &rank);
    return chosen && strcmp(chosen, fault) == 0 && count > 1 && (size_t)rank == ranks_of(comm) - 1;
}

static onecclResult_t flip(onecclResult_t result, void *recv, size_t count, onecclComm_t comm)
{
    if (applies("flip", count, comm))
        ((unsigned char *)recv)[(count - 1) * WIDTH] ^= 1;
    return result;
}

onecclResult_t onecclAllReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclRedOp_t op, onecclComm_t comm, void *stream)
{
    void *elsewhere = send != recv && applies("skip", count, comm) ? malloc(count * WIDTH) : NULL;
    onecclResult_t result =
        REAL(onecclAllReduce)(send, elsewhere ?: recv, count, type, op, comm, stream);

    free(elsewhere);
    return flip(result, recv, count, comm);
}

onecclResult_t onecclReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                            onecclRedOp_t op, int root, onecclComm_t comm, void *stream)
{
    return flip(REAL(onecclReduce)(send, recv, count, type, op, root, comm, stream), recv, count,
                comm);
}

onecclResult_t onecclBroadcast(const void *send, void *recv, size_t count, onecclDataType_t type,
                               int root, onecclComm_t comm, void *stream)
{
    onecclResult_t result = REAL(onecclBroadcast)(send, recv, count, type, root, comm, stream);

    return type == onecclUint8 ? result : flip(result, recv, count, comm);
}

onecclResult_t onecclReduceScatter(const void *send, void *recv, size_t recvcount,
                                   onecclDataType_t type, onecclRedOp_t op, onecclComm_t comm,
                                   void *stream)
{
    return flip(REAL(onecclReduceScatter)(send, recv, recvcount, type, op, comm, stream), recv,
                recvcount, comm);
}

onecclResult_t onecclAllGather(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclComm_t comm, void *stream)
{
    return flip(REAL(onecclAllGather)(send, recv, count, type, comm, stream), recv,
                count * ranks_of(comm), comm);
}

onecclResult_t onecclAllToAll(const void *send, void *recv, size_t count, onecclDataType_t type,
                              onecclComm_t comm, void *stream)
{
    return flip(REAL(onecclAllToAll)(send, recv, count, type, comm, stream), recv,
                count * ranks_of(comm), comm);
}

onecclResult_t cclGather(const void *send, void *recv, size_t count, onecclDataType_t type,
                         int root, onecclComm_t comm, void *stream)
{
    return flip(REAL(cclGather)(send, recv, count, type, root, comm, stream), recv,
                count * ranks_of(comm), comm);
}

onecclResult_t onecclScatter(const void *send, void *recv, size_t count, onecclDataType_t type,
                             int root, onecclComm_t comm, void *stream)
{
    return flip(REAL(onecclScatter)(send, recv, count, type, root, comm, stream), recv, count,
                comm);
}

/* A group's receive is corrupted once it has happened. */
static struct {
    void *buffer;
    size_t count;
    onecclComm_t comm;
} last_receive;

onecclResult_t onecclRecv(void *buffer, size_t count, onecclDataType_t type, int peer,
                          onecclComm_t comm, void *stream)
{
    last_receive.buffer = buffer;
    last_receive.count = count;
    last_receive.comm = comm;
    return REAL(onecclRecv)(buffer, count, type, peer, comm, stream);
}

onecclResult_t onecclGroupEnd(void)
{
    return flip(REAL(onecclGroupEnd)(), last_receive.buffer, last_receive.count, last_receive.comm);
}

onecclResult_t onecclMemAlloc(void **buffer, size_t size)
{
    if (strcmp(getenv("FAULT") ?: "", "no-memory") == 0)
        return onecclAllocFailureCPU;
    return REAL(onecclMemAlloc)(buffer, size);
}
