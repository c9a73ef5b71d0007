/* Each rank contributes a few numbers, and all of them get the sums.
 *
 *     cc allreduce.c $(pkg-config --cflags --libs ccl) -o allreduce
 *     cclrun -n 8 ./allreduce
 */
#include <ccl.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onecclResult_t result)
{
    if (result != onecclSuccess) {
        fprintf(stderr, "allreduce: %s\n", onecclGetLastError(NULL));
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    onecclComm_t comm;
    int rank, ranks;

    check(cclCommInitWorld(&comm));
    check(onecclCommUserRank(comm, &rank));
    check(onecclCommCount(comm, &ranks));

    float own[3] = {1, (float)rank, (float)rank * (float)rank};
    float sums[3];

    /* With no stream, the result is there when the call returns. */
    check(onecclAllReduce(own, sums, 3, onecclFloat32, onecclSum, comm, NULL));
    printf("rank %d of %d: sums %g %g %g\n", rank, ranks, sums[0], sums[1], sums[2]);

    check(onecclCommDestroy(comm));
    return EXIT_SUCCESS;
}
