/* Sums the ranks with MPI and with libccl. With an argument, libccl starts first. */
#include <ccl.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    onecclComm_t comm = NULL;
    int mpi_rank, ccl_rank, mpi_sum, ccl_sum;

    if (argc > 1 && cclCommInitWorld(&comm))
        return 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi_rank);
    if ((!comm && cclCommInitWorld(&comm)) || onecclCommUserRank(comm, &ccl_rank) ||
        onecclAllReduce(&ccl_rank, &ccl_sum, 1, onecclInt32, onecclSum, comm, NULL) ||
        onecclCommDestroy(comm))
        return 1;
    MPI_Allreduce(&mpi_rank, &mpi_sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d %d: %d %d\n", mpi_rank, ccl_rank, mpi_sum, ccl_sum);
    return MPI_Finalize();
}
