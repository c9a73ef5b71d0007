/* The ranks take 100 steps together. One dies half way, and the others finish without it.
 *
 *     cc shrink.c $(pkg-config --cflags --libs ccl) -o shrink
 *     cclrun -n 4 --keep-going ./shrink
 */
#include <ccl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onecclResult_t result)
{
    if (result != onecclSuccess) {
        fprintf(stderr, "shrink: %s\n", onecclGetLastError(NULL));
        exit(EXIT_FAILURE);
    }
}

/* A collective may succeed on some ranks and fail on others, so the survivors also agree on the
 * step to go on from. A further death fails that too. */
static void recover(onecclComm_t *comm, int *step)
{
    onecclComm_t survivors;
    int first, before, after;

    do {
        check(cclCommShrink(*comm, NULL, 0, &survivors));
        check(onecclCommCount(*comm, &before));
        check(onecclCommCount(survivors, &after));
        if (after == before) {
            fputs("shrink: no rank is gone, so the error has another cause\n", stderr);
            exit(EXIT_FAILURE);
        }
        onecclCommDestroy(*comm);
        *comm = survivors;
    } while (onecclAllReduce(step, &first, 1, onecclInt32, onecclMin, *comm, NULL) !=
             onecclSuccess);
    *step = first;
}

int main(void)
{
    onecclComm_t comm;
    int first_rank, rank, ranks = 0;

    check(cclCommInitWorld(&comm));
    check(onecclCommUserRank(comm, &first_rank));
    for (int step = 0; step < 100;) {
        if (step == 50 && first_rank == 1)
            raise(SIGKILL);

        int one = 1;
        if (onecclAllReduce(&one, &ranks, 1, onecclInt32, onecclSum, comm, NULL) == onecclSuccess)
            step++;
        else
            recover(&comm, &step);
    }
    check(onecclCommUserRank(comm, &rank));
    printf("rank %d has finished as rank %d of %d\n", first_rank, rank, ranks);
    check(onecclCommDestroy(comm));
    return EXIT_SUCCESS;
}
