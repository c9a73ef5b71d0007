/* Prints the milliseconds from a rank's death until every survivor has shrunk the communicator and
 * finished an allreduce. Run it on one host, under cclrun --keep-going.
 *
 *     shrink VICTIM DELAY_MS
 *
 * The victim kills itself when the others have waited that long for it in an allreduce. */
#include <ccl.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void check(onecclResult_t result)
{
    if (result != onecclSuccess)
        errx(EXIT_FAILURE, "%s", onecclGetLastError(NULL));
}

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    onecclComm_t world, survivors;
    int rank, size, one = 1, sum;

    if (argc != 3)
        errx(EXIT_FAILURE, "usage: shrink VICTIM DELAY_MS");

    int victim = (int)strtol(argv[1], NULL, 10);
    long delay_ms = strtol(argv[2], NULL, 10);

    check(cclCommInitWorld(&world));
    check(onecclCommUserRank(world, &rank));
    check(onecclCommCount(world, &size));

    double death_ms = now_ms() + (double)delay_ms;
    check(onecclAllReduce(&death_ms, &death_ms, 1, onecclFloat64, onecclMax, world, NULL));
    if (rank == victim) {
        while (now_ms() < death_ms)
            usleep(100);
        raise(SIGKILL);
    }
    if (onecclAllReduce(&one, &sum, 1, onecclInt32, onecclSum, world, NULL) == onecclSuccess)
        errx(EXIT_FAILURE, "rank %d has not died", victim);
    check(cclCommShrink(world, NULL, 0, &survivors));
    check(onecclAllReduce(&one, &sum, 1, onecclInt32, onecclSum, survivors, NULL));

    double ms = now_ms() - death_ms;
    if (sum != size - 1)
        errx(EXIT_FAILURE, "the sum is %d on %d ranks", sum, size - 1);
    check(onecclAllReduce(&ms, &ms, 1, onecclFloat64, onecclMax, survivors, NULL));
    if (rank == (victim == 0))
        printf("%f\n", ms);
    onecclCommDestroy(world);
    check(onecclCommDestroy(survivors));
    return EXIT_SUCCESS;
}
