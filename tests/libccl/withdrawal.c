#include <stdlib.h>

#include "libccl/team.h"

enum {
    COUNT = 1 << 18
};

static float *filled(float value)
{
    float *buffer;

    expect_success(onecclMemAlloc((void **)&buffer, COUNT * sizeof *buffer));
    for (int i = 0; i < COUNT; i++)
        buffer[i] = value;
    return buffer;
}

static onecclResult_t sum(float *const *buffers, onecclComm_t comm, cclStream_t stream)
{
    return onecclAllReduce(buffers[0], buffers[1], COUNT, onecclFloat32, onecclSum, comm, stream);
}

/* Without workers, one thread decides how far each rank gets. */
START_TEST(a_late_rank_keeps_off_the_buffers_of_a_call_that_was_aborted)
{
    float *buffers[2][2] = {{filled(1), filled(0)}, {filled(1), filled(0)}};
    onecclComm_t comms[2];
    cclStream_t stream;

    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    expect_success(onecclCommInitAll(comms, 2, NULL));
    expect_success(onecclGroupStart());
    for (int rank = 0; rank < 2; rank++)
        expect_success(sum(buffers[rank], comms[rank], NULL));
    expect_success(onecclGroupEnd());

    expect_success(cclStreamCreate(&stream));
    expect_success(sum(buffers[0], comms[0], stream));
    expect_result(cclStreamWait(stream, 1, 0), onecclInProgress);
    expect_success(onecclCommAbort(comms[0]));
    expect_result(cclStreamDestroy(stream), onecclError);
    buffers[0][1][COUNT - 1] = 7;

    expect_failure(sum(buffers[1], comms[1], NULL), onecclError, "rank 0");
    ck_assert_float_eq(buffers[0][1][COUNT - 1], 7);
    expect_success(onecclCommDestroy(comms[1]));
    for (int i = 0; i < 4; i++)
        expect_success(onecclMemFree(buffers[i / 2][i % 2]));
}
END_TEST

SUITE(withdrawal, a_late_rank_keeps_off_the_buffers_of_a_call_that_was_aborted)
