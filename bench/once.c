/* The shortest real job: it starts, does one allreduce and ends. Rank 0 prints the sum, which is
 * the number of ranks. */
#include <stdio.h>

#include "backend.h"

int main(void)
{
    const float one = 1;
    float sum = 0;
    int rank, ranks;

    backend_start(&rank, &ranks);
    backend_allreduce(&one, &sum, 1);
    if (rank == 0)
        printf("sum %g\n", sum);
    backend_end();
    return 0;
}
