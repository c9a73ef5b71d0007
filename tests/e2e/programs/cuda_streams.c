/* Wraps CUDA's default stream, and then one that stands for a created stream. */
#include <ccl.h>
#include <stdio.h>

static void wrap(void *cuda_stream)
{
    cclStream_t stream;

    if (cclStreamCreateCuda(&stream, cuda_stream, 0) == onecclSuccess)
        printf("made %d\n", cclStreamDestroy(stream));
    else
        printf("refused: %s\n", onecclGetLastError(NULL));
}

int main(void)
{
    static int created;

    wrap(NULL);
    wrap(&created);
    return 0;
}
