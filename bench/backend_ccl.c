#include "backend.h"

#include <ccl.h>
#include <err.h>
#include <stdlib.h>

static onecclComm_t world;

static void check(onecclResult_t result)
{
    if (result != onecclSuccess)
        errx(EXIT_FAILURE, "%s", onecclGetLastError(NULL));
}

void backend_start(int *rank, int *ranks)
{
    check(cclCommInitWorld(&world));
    check(onecclCommUserRank(world, rank));
    check(onecclCommCount(world, ranks));
}

void backend_end(void)
{
    check(onecclCommDestroy(world));
}

void *backend_allocate_shared(size_t bytes)
{
    void *buffer;

    check(onecclMemAlloc(&buffer, bytes));
    return buffer;
}

void backend_free_shared(void *buffer)
{
    check(onecclMemFree(buffer));
}

void backend_barrier(void)
{
    check(cclBarrier(world, NULL));
}

double backend_max(double value)
{
    check(onecclAllReduce(&value, &value, 1, onecclFloat64, onecclMax, world, NULL));
    return value;
}

void backend_allreduce(const float *send, float *recv, size_t count)
{
    check(onecclAllReduce(send, recv, count, onecclFloat32, onecclSum, world, NULL));
}

void backend_allgather(const float *send, float *recv, size_t count)
{
    check(onecclAllGather(send, recv, count, onecclFloat32, world, NULL));
}

void backend_reduce_scatter(const float *send, float *recv, size_t count)
{
    check(onecclReduceScatter(send, recv, count, onecclFloat32, onecclSum, world, NULL));
}

void backend_alltoall(const float *send, float *recv, size_t count)
{
    check(onecclAllToAll(send, recv, count, onecclFloat32, world, NULL));
}

void backend_broadcast(float *data, size_t count, int root)
{
    check(onecclBroadcast(data, data, count, onecclFloat32, root, world, NULL));
}

void backend_allreduce_bfloat16(const void *send, void *recv, size_t count)
{
    check(onecclAllReduce(send, recv, count, onecclBfloat16, onecclSum, world, NULL));
}

void backend_allreduce_float16(const void *send, void *recv, size_t count)
{
    check(onecclAllReduce(send, recv, count, onecclFloat16, onecclSum, world, NULL));
}
