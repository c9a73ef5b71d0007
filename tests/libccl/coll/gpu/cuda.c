/* Collectives on a real NVIDIA GPU, whichever way they go. */
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "coll/core/comm.h"
#include "driver/cuda/loader.h"
#include "libccl/coll/gpu/cuda_fixture.h"
#include "libccl/coll/gpu/device_cases.h"
#include "support/random.h"

static bool shares;

static void run_trials(onecclComm_t comm, int rank, void *context)
{
    const struct device_trials *trials = context;

    cuda_fixture_open(); /* keeps the context from one set to the next */
    device_trials_random(comm, rank, context);
    device_trials_large(comm, rank, context);
    device_trials_groups(comm, rank, context);
    if (!shares)
        ck_assert_uint_eq(comm->calls_on_device, 0);
    else if (trials->all_on_device)
        ck_assert_uint_gt(comm->calls_on_device, 8);
}

static struct device_trials trials_with(bool ipc, bool all_on_device, uint64_t seed)
{
    shares = ipc;
    setenv("CCL_CUDA_IPC_BYTES", ipc ? "1" : "0", 1);
    return (struct device_trials){&CUDA_RUNTIME, cuda_fixture_stream, all_on_device, seed};
}

START_TEST(staged_calls_mix_with_host_ranks)
{
    struct device_trials trials = trials_with(false, false, 1);

    team_run_apart(3, run_trials, &trials);
}
END_TEST

START_TEST(processes_share_the_gpu)
{
    struct device_trials trials = trials_with(true, true, 2);

    team_run_apart(1, run_trials, &trials);
    team_run_apart(5, run_trials, &trials);
}
END_TEST

static struct accel_runtime pooling;

/* About half of the allocations cannot be exported. */
static void *allocate_from_pool(struct accel *accel, size_t bytes, struct error *error)
{
    static uint64_t seed;
    void *memory;

    seed = seed ?: (uint64_t)getpid();
    if (random_below(&seed, 2))
        return CUDA_RUNTIME.allocate(accel, bytes, error);
    cuda_fixture_call(accel, cuMemAllocAsync, (void **, size_t, void *), &memory, bytes,
                      cuda_stream(accel));
    cuda_fixture_call(accel, cuStreamSynchronize, (void *), cuda_stream(accel));
    return memory;
}

static struct accel *open_pooling(int index, struct error *error)
{
    struct accel *accel = CUDA_RUNTIME.open(index, error);

    if (accel)
        accel->runtime = &pooling;
    return accel;
}

static void run_in_steps(onecclComm_t comm, int rank, void *context)
{
    comm->tuning.ipc_bounce_bytes = 300 << 10;
    run_trials(comm, rank, context);
}

START_TEST(memory_of_pools_passes_through_bounce_buffers)
{
    struct device_trials trials = trials_with(true, true, 5);

    pooling = CUDA_RUNTIME;
    pooling.open = open_pooling;
    pooling.allocate = allocate_from_pool;
    trials.runtime = &pooling;
    team_run_apart(3, run_in_steps, &trials);
}
END_TEST

START_TEST(threads_share_the_gpu)
{
    struct device_trials trials = trials_with(true, true, 3);

    team_run(3, run_trials, &trials);
}
END_TEST

START_TEST(one_host_buffer_sends_all_ranks_through_the_host)
{
    struct device_trials trials = trials_with(true, false, 4);

    team_run_apart(2, run_trials, &trials);
}
END_TEST

static void delay(void *unused)
{
    (void)unused;
    usleep(20000);
}

/* The delay only makes a call that does not wait go wrong. */
static void follow_streams(onecclComm_t comm, int rank, void *context)
{
    static const size_t COUNTS[] = {2, 1 << 20};
    struct accel *accel = cuda_fixture_open();
    void *cuda_streams[] = {NULL, (void *)1 /* legacy */, (void *)2 /* per thread */,
                            cuda_stream(accel)};
    void *memory = cuda_fixture_allocate(accel, COUNTS[1] * sizeof(unsigned));

    (void)context;
    cuda_fixture_enter(accel);
    for (unsigned i = 0; i < ARRAY_LENGTH(cuda_streams) * ARRAY_LENGTH(COUNTS); i++) {
        void *queue = cuda_streams[i / 2];
        size_t count = COUNTS[i % 2];
        cclStream_t stream;

        expect_success(cclStreamCreateCuda(&stream, queue, 0));
        cuda_fixture_call(accel, cuLaunchHostFunc, (void *, void (*)(void *), void *), queue, delay,
                          NULL);
        cuda_fixture_fill(accel, queue, memory, count, i + (unsigned)rank);
        expect_success(
            onecclAllReduce(memory, memory, count, onecclUint32, onecclSum, comm, stream));
        cuda_fixture_expect(accel, memory, count, 2 * i + 1);
        expect_success(cclStreamDestroy(stream));
    }
    cuda_fixture_leave("nothing", 0);
}

START_TEST(a_call_follows_the_work_on_any_kind_of_stream)
{
    team_run_apart(2, follow_streams, NULL);
}
END_TEST

static void capture(onecclComm_t comm, int rank, void *context)
{
    struct accel *accel = cuda_fixture_open();
    cclStream_t stream = cuda_fixture_stream(accel, 0);
    void *memory = cuda_fixture_allocate(accel, 4);

    (void)context;
    if (rank == 1)
        cuda_fixture_call(accel, cuStreamBeginCapture_v2, (void *, int), cuda_stream(accel), 0);
    expect_failure(onecclAllReduce(memory, memory, 1, onecclUint32, onecclSum, comm, stream),
                   onecclFailureGPU, "captured into a graph");
}

START_TEST(a_stream_that_is_being_captured_is_refused_on_all_ranks)
{
    team_run_apart(2, capture, NULL);
}
END_TEST

static void use_default_streams(onecclComm_t comm, int rank, void *context)
{
    void *cuda_streams[] = {NULL, (void *)1 /* legacy */, (void *)2 /* per thread */};
    cclStream_t stream;

    (void)comm, (void)rank, (void)context;
    cuda_fixture_open();
    for (size_t i = 0; i < ARRAY_LENGTH(cuda_streams); i++)
        expect_failure(cclStreamCreateCuda(&stream, cuda_streams[i], 0), onecclFailureGPU,
                       "this thread has none");
}

START_TEST(a_default_stream_needs_a_current_context)
{
    team_run_apart(1, use_default_streams, NULL);
}
END_TEST

/* The capture begins on the call's own stream, in the strictest mode. No call can end before the
 * barrier, so its allocations, copies and queries fall within the capture. So does the freeing of
 * pinned memory, by the stream's end. */
static void capture_during_a_call(onecclComm_t comm, int rank, void *context)
{
    enum {
        COUNT = 4 << 20
    };
    struct accel *accel = cuda_fixture_open();
    cclStream_t stream = cuda_fixture_stream(accel, CCL_STREAM_DETACHED);
    void *memory = cuda_fixture_allocate(accel, COUNT * sizeof(unsigned));
    void *queue = cuda_stream(accel), *graph = NULL;
    unsigned mode = 0;
    onecclComm_t other;

    (void)context;
    expect_success(onecclCommSplit(comm, 0, rank, &other, NULL));
    cuda_fixture_call(accel, cuLaunchHostFunc, (void *, void (*)(void *), void *), queue, delay,
                      NULL);
    cuda_fixture_fill(accel, queue, memory, COUNT, 1 + (unsigned)rank);
    if (rank == 1)
        expect_success(cclBarrier(other, NULL));
    expect_success(onecclAllReduce(memory, memory, COUNT, onecclUint32, onecclSum, comm, stream));
    if (rank == 0) {
        /* Not by the fixture, which would begin it in the relaxed mode. */
        int (*begin)(void *, int) = cuda_fixture_find("cuStreamBeginCapture_v2");

        ck_assert_int_eq(begin(queue, 0), 0);
        expect_success(cclBarrier(other, NULL));
    }
    expect_success(cclStreamDestroy(stream));
    if (rank == 0)
        cuda_fixture_call(accel, cuStreamEndCapture, (void *, void **), queue, &graph);
    cuda_fixture_expect(accel, memory, COUNT, 3);
    ck_assert_int_eq(cuda.cuThreadExchangeStreamCaptureMode(&mode), CUDA_SUCCESS);
    ck_assert_uint_eq(mode, 0);
    expect_success(onecclCommDestroy(other));
}

START_TEST(a_call_that_is_under_way_does_not_invalidate_a_capture)
{
    for (int ipc = 0; ipc < 2; ipc++) {
        setenv("CCL_CUDA_IPC_BYTES", ipc ? "1" : "0", 1);
        team_run_apart(2, capture_during_a_call, NULL);
    }
}
END_TEST

SUITE_UNLESS(cuda_reason_to_skip(), cuda, staged_calls_mix_with_host_ranks, processes_share_the_gpu,
             memory_of_pools_passes_through_bounce_buffers, threads_share_the_gpu,
             one_host_buffer_sends_all_ranks_through_the_host,
             a_call_follows_the_work_on_any_kind_of_stream,
             a_stream_that_is_being_captured_is_refused_on_all_ranks,
             a_default_stream_needs_a_current_context,
             a_call_that_is_under_way_does_not_invalidate_a_capture)
