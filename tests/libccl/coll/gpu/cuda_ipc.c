/* Collectives that run on a real NVIDIA GPU which their ranks share. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "coll/core/comm.h"
#include "driver/cuda/loader.h"
#include "libccl/coll/gpu/cuda_fixture.h"
#include "libccl/reference.h"
#include "libccl/trial.h"

enum {
    COUNT = 1 << 18,
    BYTES = COUNT * sizeof(unsigned),
};

struct rank {
    onecclComm_t comm;
    struct accel *accel;
    cclStream_t stream;
};

static struct rank enter(onecclComm_t comm)
{
    struct accel *accel = cuda_fixture_open();

    comm->settings.ipc_bytes = 1;
    return (struct rank){comm, accel, cuda_fixture_stream(accel, 0)};
}

static onecclResult_t sum(const struct rank *self, void *memory)
{
    return onecclAllReduce(memory, memory, COUNT, onecclUint32, onecclSum, self->comm,
                           self->stream);
}

/* Returns whether it ran on the device. */
static bool check_sum(const struct rank *self, void *memory, unsigned value)
{
    uint64_t before = self->comm->calls_on_device;

    cuda_fixture_fill(self->accel, cuda_stream(self->accel), memory, COUNT, value);
    expect_success(sum(self, memory));
    cuda_fixture_expect(self->accel, memory, COUNT, value * (unsigned)self->comm->size);
    return self->comm->calls_on_device > before;
}

static void try_each_kernel(onecclComm_t comm, int rank, void *context)
{
    static const enum call_kind KINDS[] = {CALL_ALLREDUCE, CALL_REDUCE, CALL_REDUCE_SCATTER};
    struct rank self = enter(comm);
    uint64_t seed = 5;

    (void)rank, (void)context;
    for (unsigned i = 0; i < TYPE_COUNT * REDUCE_OP_COUNT * ARRAY_LENGTH(KINDS); i++) {
        struct trial trial = trial_draw(KINDS[i % 3], 0, comm->size, &seed);

        trial.op = i / 3 % REDUCE_OP_COUNT;
        trial.type = reference_type(i / 3 / REDUCE_OP_COUNT);
        trial.count = BYTES / element_bytes(trial.type) + i;
        trial.accel = self.accel;
        trial.on_device[0] = trial.on_device[1] = true;
        expect_success(trial_start(&trial, comm, self.stream));
        trial_finish(&trial);
        ck_assert_uint_eq(comm->calls_on_device, i + 1);
    }
}

START_TEST(each_type_and_operation_has_the_bits_of_the_reference)
{
    team_run_apart(3, try_each_kernel, NULL);
}
END_TEST

/* Random data seldom has two of these in one place. */
static void reduce_specials(const struct rank *self, onecclDataType_t type, enum reduce_op op)
{
    static const double VALUES[] = {0.0,    -0.0,    INFINITY, -INFINITY, NAN,  -NAN,  1,   -1,
                                    1e-310, -3e-310, 1e-40,    -1e-45,    6e-8, 65504, 3e38};
    static char inputs[2][BYTES], expected[BYTES];
    size_t bytes = element_bytes(type), count = BYTES / bytes, kinds = ARRAY_LENGTH(VALUES);

    for (size_t i = 0; i < kinds * kinds; i++) {
        memcpy(inputs[0] + i * bytes, &(uint64_t){reference_encode(VALUES[i / kinds], type)},
               bytes);
        memcpy(inputs[1] + i * bytes, &(uint64_t){reference_encode(VALUES[i % kinds], type)},
               bytes);
    }
    reference_reduce(expected, (const char *[]){inputs[0], inputs[1]}, 2, kinds * kinds, type, op,
                     NULL, NULL);

    struct device_copy device_copy =
        device_copy_create(self->accel, inputs[self->comm->rank], BYTES);
    expect_success(onecclAllReduce(device_copy.device, device_copy.device, count, type,
                                   (onecclRedOp_t)op, self->comm, self->stream));
    device_copy_fetch(&device_copy);
    for (size_t i = 0; i < kinds * kinds; i++)
        if (memcmp(device_copy.host + i * bytes, expected + i * bytes, bytes) != 0)
            ck_abort_msg("operation %d on %g and %g is wrong in type %d", op, VALUES[i / kinds],
                         VALUES[i % kinds], type);
    device_copy_destroy(&device_copy);
}

static void try_specials(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm);

    (void)rank, (void)context;
    for (int type = onecclFloat16; type <= onecclBfloat16; type++)
        for (int op = REDUCE_SUM; op <= REDUCE_AVG; op++)
            reduce_specials(&self, type, op);
    ck_assert_uint_eq(comm->calls_on_device, 20);
}

START_TEST(zeros_nans_and_denormals_meet_as_on_the_host)
{
    team_run_apart(2, try_specials, NULL);
}
END_TEST

static struct cuda_functions real;
static atomic_int opened, closed;

static CUresult count_open(CUdeviceptr *base, CUipcMemHandle handle, unsigned flags)
{
    CUresult result = real.cuIpcOpenMemHandle(base, handle, flags);

    opened += result == CUDA_SUCCESS;
    return result;
}

static CUresult count_close(CUdeviceptr base)
{
    closed++;
    return real.cuIpcCloseMemHandle(base);
}

static void count_imports(void)
{
    real = cuda;
    cuda.cuIpcOpenMemHandle = count_open;
    cuda.cuIpcCloseMemHandle = count_close;
}

/* CUDA gives the new block the address of the old. Odd rounds register it, and their
 * deregistration also closes the import of the bounce buffer that the round before has used. */
static void reallocate(onecclComm_t comm, int rank, void *context)
{
    const size_t block_bytes = 64 << 20;
    struct rank self = enter(comm);

    (void)context;
    count_imports();
    for (unsigned round = 0; round < 6; round++) {
        char *memory = cuda_fixture_allocate(self.accel, block_bytes);
        void *handle = NULL;

        opened = closed = 0;
        if (round % 2)
            expect_success(onecclCommRegister(comm, memory, block_bytes, &handle));
        for (unsigned call = 0; call < 3; call++)
            ck_assert(check_sum(&self, memory + (size_t)call * BYTES, round));
        if (handle)
            expect_success(onecclCommDeregister(comm, handle));
        CUDA_RUNTIME.free(self.accel, memory);
        expect_success(cclBarrier(comm, NULL));
        ck_assert_int_eq(opened, rank == 0);
        ck_assert_int_eq(closed, rank == 0 && handle ? 2 : 0);
        expect_success(cclBarrier(comm, NULL));
    }
}

START_TEST(nothing_that_may_be_freed_stays_imported)
{
    team_run_apart(2, reallocate, NULL);
}
END_TEST

static void use_other_memory(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm);
    void *plain = cuda_fixture_allocate(self.accel, BYTES), *pooled, *managed;

    (void)context;
    cuda_fixture_call(self.accel, cuMemAllocAsync, (void **, size_t, void *), &pooled, BYTES,
                      cuda_stream(self.accel));
    cuda_fixture_call(self.accel, cuMemAllocManaged, (void **, size_t, unsigned), &managed, BYTES,
                      1);
    ck_assert(check_sum(&self, rank == 1 ? pooled : plain, 1));
    ck_assert(check_sum(&self, rank == 0 ? pooled : plain, 2));
    ck_assert(!check_sum(&self, rank == 0 ? managed : plain, 3));
    ck_assert(!check_sum(&self, rank == 1 ? managed : plain, 4));
    ck_assert(check_sum(&self, plain, 5));
}

START_TEST(memory_of_a_pool_stays_on_the_device_and_managed_memory_is_staged)
{
    team_run_apart(2, use_other_memory, NULL);
}
END_TEST

static bool has_primary_context(void)
{
    unsigned flags;
    int is_active;

    ck_assert_int_eq(cuda.cuDevicePrimaryCtxGetState(0, &flags, &is_active), CUDA_SUCCESS);
    return is_active;
}

static void release_the_context_first(onecclComm_t world, int rank, void *context)
{
    onecclComm_t comm;

    (void)context;
    expect_success(onecclCommSplit(world, 0, rank, &comm, NULL));

    struct rank self = enter(comm);
    ck_assert(check_sum(&self, cuda_fixture_allocate(self.accel, BYTES), 1));
    expect_success(cclStreamDestroy(self.stream));
    CUDA_RUNTIME.close(self.accel);
    ck_assert(has_primary_context());
    expect_success(onecclCommDestroy(comm));
    ck_assert(!has_primary_context());
}

START_TEST(a_communicator_retains_the_primary_context)
{
    team_run_apart(2, release_the_context_first, NULL);
}
END_TEST

static CUresult refuse_import(CUdeviceptr *base, CUipcMemHandle handle, unsigned flags)
{
    (void)handle, (void)flags;
    *base = 0;
    return CUDA_ERROR_INVALID_DEVICE;
}

static void be_forbidden(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm);
    void *memory = cuda_fixture_allocate(self.accel, BYTES);

    (void)rank, (void)context;
    cuda.cuIpcOpenMemHandle = refuse_import;
    for (unsigned i = 0; i < 12; i++)
        ck_assert(!check_sum(&self, memory, i));
}

START_TEST(all_ranks_stage_if_the_leader_may_not_import)
{
    team_run_apart(3, be_forbidden, NULL);
}
END_TEST

static CUresult lose_device(CUstream stream)
{
    (void)stream;
    return CUDA_ERROR_LAUNCH_FAILED;
}

static void fail_in_the_kernel(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm);
    void *memory = cuda_fixture_allocate(self.accel, BYTES);

    (void)context;
    ck_assert(check_sum(&self, memory, 1));
    expect_success(cclStreamDestroy(self.stream));
    self.stream = cuda_fixture_stream(self.accel, CCL_STREAM_DETACHED | CCL_STREAM_LAZY);
    expect_success(sum(&self, memory));
    if (rank == 0)
        cuda.cuStreamQuery = lose_device;
    expect_failure(cclStreamDestroy(self.stream), onecclFailureGPU, "CUDA_ERROR_LAUNCH_FAILED");
}

START_TEST(a_kernel_that_fails_is_an_error_on_all_ranks)
{
    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    team_run_apart(3, fail_in_the_kernel, NULL);
}
END_TEST

struct plot {
    onecclUniqueId id;
    int victim;
};

/* The victim may or may not have posted its buffers. If it has, the first call can still succeed.
 */
static void die_in_a_call(int rank, void *context)
{
    const struct plot *plot = context;
    char words[16];
    onecclComm_t comm;

    expect_success(team_join(&comm, 3, plot->id, rank));

    struct rank self = enter(comm);
    void *memory = cuda_fixture_allocate(self.accel, BYTES);
    ck_assert(check_sum(&self, memory, 1));
    if (rank == plot->victim) {
        self.stream = cuda_fixture_stream(self.accel, CCL_STREAM_DETACHED);
        expect_success(sum(&self, memory));
        cclStreamWait(self.stream, CCL_TICKET_ALL, 0);
        raise(SIGKILL);
    }
    ck_assert((sum(&self, memory) ?: sum(&self, memory)) != onecclSuccess);
    snprintf(words, sizeof words, "rank %d", plot->victim);
    assert_contains(onecclGetLastError(NULL), words);
    expect_success(onecclCommDestroy(comm));
}

START_TEST(a_dead_leader_or_follower_is_an_error_on_the_others)
{
    for (struct plot plot = {0}; plot.victim < 2; plot.victim++) {
        expect_success(onecclGetUniqueId(&plot.id));
        ck_assert_int_eq(processes_run(3, die_in_a_call, &plot), 1);
    }
}
END_TEST

/* Without workers, one thread decides how far each rank gets. */
START_TEST(a_late_leader_keeps_off_the_buffers_of_a_call_that_was_aborted)
{
    onecclComm_t comms[2];

    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    expect_success(onecclCommInitAll(comms, 2, NULL));

    struct rank leader = enter(comms[0]), early = enter(comms[1]);
    void *buffers[] = {cuda_fixture_allocate(leader.accel, BYTES),
                       cuda_fixture_allocate(early.accel, BYTES)};
    for (int rank = 0; rank < 2; rank++)
        cuda_fixture_fill(early.accel, cuda_stream(early.accel), buffers[rank], COUNT, 7);
    cuda_fixture_call(early.accel, cuStreamSynchronize, (void *), cuda_stream(early.accel));
    early.stream = cuda_fixture_stream(early.accel, CCL_STREAM_DETACHED);
    expect_success(sum(&early, buffers[1]));
    while (comm_own_control(comms[1])->call_headers[1].sequence == 0)
        expect_result(cclStreamWait(early.stream, CCL_TICKET_ALL, 0), onecclInProgress);
    expect_success(onecclCommAbort(comms[1]));
    expect_result(cclStreamDestroy(early.stream), onecclError);

    expect_failure(sum(&leader, buffers[0]), onecclError, "rank 1");
    expect_success(onecclCommDestroy(comms[0]));
    cuda_fixture_expect(early.accel, buffers[1], COUNT, 7);
}
END_TEST

SUITE_UNLESS(cuda_reason_to_skip(), ipc, each_type_and_operation_has_the_bits_of_the_reference,
             zeros_nans_and_denormals_meet_as_on_the_host, nothing_that_may_be_freed_stays_imported,
             memory_of_a_pool_stays_on_the_device_and_managed_memory_is_staged,
             a_communicator_retains_the_primary_context,
             all_ranks_stage_if_the_leader_may_not_import,
             a_kernel_that_fails_is_an_error_on_all_ranks,
             a_dead_leader_or_follower_is_an_error_on_the_others,
             a_late_leader_keeps_off_the_buffers_of_a_call_that_was_aborted)
