/* Entering a CUDA context, with stand-ins for the driver's functions. */
#include "driver/cuda/context.h"
#include "support/suite.h"

enum {
    MODE_THREAD_LOCAL = 1
};

static CUstreamCaptureMode thread_mode = MODE_THREAD_LOCAL;

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode former = thread_mode;

    thread_mode = *mode;
    *mode = former;
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context)
{
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult pop(CUcontext *context)
{
    *context = NULL;
    return CUDA_SUCCESS;
}

START_TEST(the_capture_mode_is_relaxed_until_the_outermost_context_is_left)
{
    struct error error;
    CUcontext context = (CUcontext)&error;

    cuda = (struct cuda_functions){.cuCtxPushCurrent = push,
                                   .cuCtxPopCurrent = pop,
                                   .cuThreadExchangeStreamCaptureMode = exchange_mode};
    ck_assert_int_eq(cuda_enter(NULL, &error), -1);
    ck_assert_uint_eq(thread_mode, MODE_THREAD_LOCAL);
    for (int depth = 0; depth < 2; depth++)
        ck_assert_int_eq(cuda_enter(context, &error), 0);
    cuda_leave(0);
    ck_assert_uint_eq(thread_mode, CU_STREAM_CAPTURE_MODE_RELAXED);
    cuda_leave(0);
    ck_assert_uint_eq(thread_mode, MODE_THREAD_LOCAL);
}
END_TEST

SUITE(cuda_context, the_capture_mode_is_relaxed_until_the_outermost_context_is_left)
