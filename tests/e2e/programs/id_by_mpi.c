/* Passes an id by MPI_Bcast, and prints the rank and libccl's sum of the ranks. */
#include <mpi.h>
#include <oneapi/ccl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    onecclUniqueId id;
    onecclComm_t comm;
    int rank, size, sum;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1 && onecclGetUniqueId(&id))
        return 1;
    MPI_Bcast(&id, sizeof id, MPI_BYTE, size - 1, MPI_COMM_WORLD);
    if (onecclCommInitRank(&comm, (size_t)size, id, rank) ||
        onecclAllReduce(&rank, &sum, 1, onecclInt32, onecclSum, comm, NULL) ||
        onecclCommDestroy(comm))
        return 1;
    printf("%d: %d\n", rank, sum);
    return MPI_Finalize();
}
