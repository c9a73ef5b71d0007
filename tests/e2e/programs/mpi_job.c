/* An MPI program. Each rank prints its place in the job and the sum of all ranks, unless told:
 *
 *     abort   the last rank aborts with code 42
 *     leave   the last rank returns 0 without MPI_Finalize()
 *     stay    each rank prints its process id, and waits
 *     hang    the same, but all except the last wait in a barrier
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int rank, size, local_size, sum;
    MPI_Comm host;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_size);
    MPI_Comm_free(&host);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    if (rank == size - 1 && strcmp(mode, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (rank == size - 1 && strcmp(mode, "leave") == 0)
        return 0;
    if (strcmp(mode, "stay") == 0 || strcmp(mode, "hang") == 0) {
        printf("%d\n", getpid());
        fflush(stdout);
    }
    if (rank < size - 1 && strcmp(mode, "hang") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    while (*mode)
        pause();

    printf("%d of %d, %d here: %d\n", rank, size, local_size, sum);
    return MPI_Finalize();
}
