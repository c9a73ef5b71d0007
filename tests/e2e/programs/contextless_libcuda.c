/* A libcuda.so.1 with two GPUs, in whose threads no context is current. Link it with
 * unfit_libcuda.c, which has the other functions. */

enum {
    INVALID_CONTEXT = 201
};

int cuDeviceGetCount(int *count);
int cuDeviceGetCount(int *count)
{
    *count = 2;
    return 0;
}

int cuStreamGetCtx(void *stream, void **context);
int cuStreamGetCtx(void *stream, void **context)
{
    *context = stream;
    return stream ? 0 : INVALID_CONTEXT;
}
