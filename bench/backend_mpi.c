/* MPI ends the job by itself when a call fails. */
#include "backend.h"

#include <err.h>
#include <mpi.h>
#include <stdlib.h>

static _Noreturn void lacks(const char *what)
{
    errx(EXIT_FAILURE, "MPI has no %s", what);
}

void backend_start(int *rank, int *ranks)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, ranks);
}

void backend_end(void)
{
    MPI_Finalize();
}

void *backend_allocate_shared(size_t bytes)
{
    (void)bytes;
    lacks("shared buffers");
}

void backend_free_shared(void *buffer)
{
    (void)buffer;
    lacks("shared buffers");
}

void backend_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

double backend_max(double value)
{
    double largest;

    MPI_Allreduce(&value, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return largest;
}

void backend_allreduce(const float *send, float *recv, size_t count)
{
    MPI_Allreduce(send, recv, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void backend_allgather(const float *send, float *recv, size_t count)
{
    MPI_Allgather(send, (int)count, MPI_FLOAT, recv, (int)count, MPI_FLOAT, MPI_COMM_WORLD);
}

void backend_reduce_scatter(const float *send, float *recv, size_t count)
{
    MPI_Reduce_scatter_block(send, recv, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void backend_alltoall(const float *send, float *recv, size_t count)
{
    MPI_Alltoall(send, (int)count, MPI_FLOAT, recv, (int)count, MPI_FLOAT, MPI_COMM_WORLD);
}

void backend_broadcast(float *data, size_t count, int root)
{
    MPI_Bcast(data, (int)count, MPI_FLOAT, root, MPI_COMM_WORLD);
}

void backend_allreduce_bfloat16(const void *send, void *recv, size_t count)
{
    (void)send, (void)recv, (void)count;
    lacks("bfloat16");
}

void backend_allreduce_float16(const void *send, void *recv, size_t count)
{
    (void)send, (void)recv, (void)count;
    lacks("float16");
}
