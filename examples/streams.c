/* Overlaps computing with communication: while a rank works out one layer's gradients, a worker
 * thread averages those of the layer before.
 *
 *     cc streams.c $(pkg-config --cflags --libs ccl) -o streams
 *     cclrun -n 4 --workers 1 ./streams
 */
#include <ccl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LAYERS = 4,
    COUNT = 1 << 18,
};

static float gradients[LAYERS][COUNT];

static void check(onecclResult_t result)
{
    if (result != onecclSuccess) {
        fprintf(stderr, "streams: %s\n", onecclGetLastError(NULL));
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    onecclComm_t comm;
    cclStream_t stream;
    uint64_t tickets[LAYERS];
    int rank;

    check(cclCommInitWorld(&comm));
    check(onecclCommUserRank(comm, &rank));
    check(cclStreamCreate(&stream));

    for (int layer = 0; layer < LAYERS; layer++) {
        for (int i = 0; i < COUNT; i++)
            gradients[layer][i] = (float)(layer + rank);
        /* This returns at once. The buffer is the library's until the call has ended. */
        check(onecclAllReduce(gradients[layer], gradients[layer], COUNT, onecclFloat32, onecclAvg,
                              comm, stream));
        check(cclStreamRecord(stream, &tickets[layer]));
    }

    /* A layer can be used as soon as it is ready, while later ones are under way. */
    for (int layer = 0; layer < LAYERS; layer++) {
        check(cclStreamWait(stream, tickets[layer], -1));
        printf("rank %d: layer %d has the mean %g\n", rank, layer, gradients[layer][COUNT - 1]);
    }

    check(cclStreamDestroy(stream));
    check(onecclCommDestroy(comm));
    return EXIT_SUCCESS;
}
