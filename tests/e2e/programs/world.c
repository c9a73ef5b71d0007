/* Makes two communicators of the job, and prints this rank's results of an allreduce on each. */
#include <ccl.h>
#include <stdio.h>

int main(void)
{
    onecclComm_t comms[2];
    int sums[2];
    int rank, size;

    if (cclCommInitWorld(&comms[0]) || cclCommInitWorld(&comms[1]) ||
        onecclCommUserRank(comms[1], &rank) || onecclCommCount(comms[1], &size))
        return 1;
    for (int i = 0; i < 2; i++) {
        int value = i == 0 ? rank : 1;

        if (onecclAllReduce(&value, &sums[i], 1, onecclInt32, onecclSum, comms[i], NULL) ||
            onecclCommDestroy(comms[i]))
            return 1;
    }
    printf("%d of %d: %d %d\n", rank, size, sums[0], sums[1]);
    return 0;
}
