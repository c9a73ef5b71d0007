/* Calls on device memory, with a fake device. */
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "api/streams.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/mempolicy.h"
#include "coll/core/comm.h"
#include "device/device.h"
#include "libccl/coll/gpu/device_cases.h"
#include "libccl/coll/gpu/device_copy.h"
#include "libccl/coll/gpu/fake_accel.h"
#include "libccl/team.h"
#include "libccl/trial.h"

enum {
    LARGE = 1 << 20
};

static cclStream_t stream_on(struct fake_accel *fake, unsigned flags)
{
    cclStream_t stream;

    expect_success(streams_create_on(&fake->accel, &stream, flags));
    return stream;
}

static cclStream_t create_stream(struct accel *accel, unsigned flags)
{
    (void)accel;
    return stream_on(fake_accel_open(), flags);
}

/* Small chunks make rings turn often, whatever the caches of this machine. */
static void try_all(onecclComm_t comm, int rank, void *context)
{
    comm->tuning.chunk_bytes = (size_t)comm->local_size * LINE_BYTES * 301;
    device_trials_random(comm, rank, context);
    device_trials_large(comm, rank, context);
    device_trials_groups(comm, rank, context);
}

START_TEST(ranks_that_differ_match_the_reference)
{
    for (int size = 1; size <= 3; size++)
        team_run(size, try_all,
                 &(struct device_trials){&FAKE_RUNTIME, create_stream, size < 3, (uint64_t)size});
}
END_TEST

START_TEST(ranks_on_several_hosts_match_the_reference)
{
    static const char *const spreads[] = {"aab", "abba"};

    for (size_t i = 0; i < ARRAY_LENGTH(spreads); i++)
        team_run(team_spread(spreads[i]), try_all,
                 &(struct device_trials){&FAKE_RUNTIME, create_stream, i == 0, i});
}
END_TEST

/* One rank with a stream, and numbers on its device. */
struct scene {
    onecclComm_t comm;
    struct fake_accel *fake, *tool;
    cclStream_t stream;
    struct device_copy device_copy;
    size_t count;
};

static struct scene scene_create(onecclComm_t comm, size_t count, unsigned flags)
{
    struct scene scene = {comm, fake_accel_open(), fake_accel_open(), .count = count};

    if (!comm)
        expect_success(onecclCommInitAll(&scene.comm, 1, NULL));
    scene.stream = stream_on(scene.fake, flags);
    scene.device_copy =
        device_copy_create(&scene.tool->accel, pattern_create(count, 0), count * sizeof(int));
    return scene;
}

static void scene_destroy(const struct scene *scene)
{
    cclStreamDestroy(scene->stream);
    device_copy_destroy(&scene->device_copy);
    free(scene->device_copy.host);
    FAKE_RUNTIME.close(&scene->tool->accel);
}

static onecclResult_t sum(const struct scene *scene, onecclRedOp_t op)
{
    return onecclAllReduce(scene->device_copy.device, scene->device_copy.device, scene->count,
                           onecclInt32, op, scene->comm, scene->stream);
}

static void write_numbers(void *context)
{
    int *numbers = context;

    numbers[0] = 6;
    numbers[1] = 7;
}

START_TEST(a_call_reads_its_input_and_its_factor_after_the_earlier_work)
{
    struct scene scene = scene_create(NULL, 2, CCL_STREAM_DETACHED);
    int *numbers = fake_accel_peek(scene.device_copy.device);
    onecclRedOp_t op;

    scene.count = 1;
    scene.fake->earlier_work = write_numbers;
    scene.fake->context = numbers;
    scene.fake->is_held = true;
    expect_success(onecclRedOpCreatePreMulSum(&op, scene.device_copy.device + sizeof(int),
                                              onecclInt32, onecclScalarDevice, scene.comm));
    expect_success(sum(&scene, op));
    expect_result(cclStreamWait(scene.stream, CCL_TICKET_ALL, 5), onecclInProgress);
    scene.fake->is_held = false;
    expect_success(cclStreamSynchronize(scene.stream));
    ck_assert_int_eq(numbers[0], 42);
    scene_destroy(&scene);
    expect_success(onecclCommDestroy(scene.comm));
}
END_TEST

static void sum_twice(onecclComm_t comm, int rank, void *context)
{
    struct scene scene = scene_create(comm, (size_t)4 * LARGE, 0);

    (void)rank, (void)context;
    comm->tuning.chunk_bytes = 64 << 10;
    for (int call = 0; call < 2; call++)
        expect_success(sum(&scene, onecclSum));
    ck_assert_int_eq(scene.fake->pinnings, 1);
    ck_assert_uint_le(scene.fake->pinned_bytes, 16 << 20);
    scene_destroy(&scene);
}

START_TEST(a_large_call_pins_only_rings_and_reuses_them)
{
    team_run(2, sum_twice, NULL);
}
END_TEST

/* Rows are longer than rings, and the device refuses to pin an input and an output whole. */
struct pinning_limit {
    size_t buffer_bytes, pinned_bytes;
    enum call_kind first, last; /* of the collectives */
    bool has_messages;
};

/* Only a call that cannot work on rings may go through pageable memory. */
static void allow_pageable(onecclComm_t comm, enum call_kind kind)
{
    bool has_rings = comm->host_map
                         ? kind == CALL_ALLREDUCE || kind == CALL_REDUCE || kind == CALL_BROADCAST
                         : kind != CALL_ALLTOALLV;

    comm->tuning.pinned_bytes = has_rings ? SIZE_MAX : 1 << 20;
}

/* Across hosts a reduction's ring holds four rounds, which are shortest for a 16-bit type. */
static void run_limited_collective(const struct scene *scene, enum call_kind kind, size_t bytes)
{
    const struct call_traits *traits = &CALL_TRAITS[kind];
    int size = size_of(scene->comm);
    size_t blocks = traits->scatters || traits->gathers ? (size_t)size : 1;
    struct trial trial = {.kind = kind,
                          .type = onecclBfloat16,
                          .root = traits->from_root || traits->to_root ? size - 1 : 0,
                          .count = bytes / blocks / 2,
                          .seed = bytes,
                          .on_device = {true, true},
                          .accel = &scene->tool->accel};

    allow_pageable(scene->comm, kind);
    expect_success(trial_start(&trial, scene->comm, scene->stream));
    trial_finish(&trial);
}

/* The numbers go from the first rank to the second, and with a tag back to the last. */
static void run_limited_messages(const struct scene *scene, int rank)
{
    onecclComm_t comm = scene->comm;
    char *numbers = scene->device_copy.device;
    size_t count = scene->count;
    int last = size_of(comm) - 1;

    allow_pageable(comm, CALL_SEND);
    if (rank > 0)
        memset(fake_accel_peek(numbers), 0, count * sizeof(int));
    if (rank == 0) {
        expect_success(onecclSend(numbers, count, onecclInt32, 1, comm, scene->stream));
    } else if (rank == 1) {
        expect_success(onecclRecv(numbers, count, onecclInt32, 0, comm, scene->stream));
        expect_success(cclSendTagged(numbers, count, onecclInt32, last, 7, comm, scene->stream));
    } else if (rank == last) {
        expect_success(cclRecvTagged(numbers, count, onecclInt32, CCL_ANY_SOURCE, 7, NULL, comm,
                                     scene->stream));
    }
    if (rank <= 1 || rank == last)
        pattern_expect(fake_accel_peek(numbers), count, 0);
}

static void run_limited(onecclComm_t comm, int rank, void *context)
{
    const struct pinning_limit *limit = context;
    struct scene scene = scene_create(comm, limit->buffer_bytes / sizeof(int), 0);

    comm->tuning.chunk_bytes = (size_t)comm->local_size * LINE_BYTES * 301;
    comm->tuning.staging_chunk_bytes = STAGING_MIN_COPY_BYTES;
    scene.fake->max_pinned_bytes = 1 << 20;
    if (limit->has_messages)
        run_limited_messages(&scene, rank);
    scene.fake->max_pinned_bytes = limit->pinned_bytes;
    for (enum call_kind kind = limit->first; kind <= limit->last; kind++)
        run_limited_collective(&scene, kind, limit->buffer_bytes);
    scene_destroy(&scene);
}

START_TEST(no_call_on_one_host_pins_its_whole_buffers)
{
    team_run(1, run_limited,
             &(struct pinning_limit){1200000, 3 << 19, CALL_ALLREDUCE, CALL_ALLREDUCE});
    team_run(3, run_limited,
             &(struct pinning_limit){2400000, 7 << 19, CALL_ALLREDUCE, CALL_ALLTOALLV, true});
    team_run(2, run_limited,
             &(struct pinning_limit){6000000, 2 << 20, CALL_ALLGATHERV, CALL_ALLGATHERV});
}
END_TEST

START_TEST(no_call_across_hosts_pins_its_whole_buffers)
{
    team_run(team_spread("aab"), run_limited,
             &(struct pinning_limit){2400000, 4 << 20, CALL_ALLREDUCE, CALL_ALLTOALLV, true});
    team_run(team_spread("abba"), run_limited,
             &(struct pinning_limit){4600000, 8 << 20, CALL_ALLREDUCE, CALL_ALLREDUCE});
}
END_TEST

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Meanwhile sysfs has nothing but the fake's node. */
static struct device *device_on_node(struct fake_accel *fake, int os_node)
{
    static const char *const DIRECTORIES[] = {"sys", "bus", "pci", "devices", "fa4e:00:00.0"};
    char root[] = "/tmp/ccl-sysfs.XXXXXX";

    ck_assert(mkdtemp(root) && chdir(root) == 0);
    for (size_t i = 0; i < ARRAY_LENGTH(DIRECTORIES); i++)
        ck_assert(mkdir(DIRECTORIES[i], 0700) == 0 && chdir(DIRECTORIES[i]) == 0);

    FILE *file = fopen("numa_node", "we");
    ck_assert(file && fprintf(file, "%d\n", os_node) > 0 && fclose(file) == 0);
    setenv("HWLOC_FSROOT", root, 1);

    struct device *device = device_create(&fake->accel);
    ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    return device;
}

static int policy_while_pinning(int os_node)
{
    struct fake_accel *fake = fake_accel_open();
    struct device *device = device_on_node(fake, os_node);
    struct error error;

    device_release_pinned(device, device_acquire_pinned(device, 1, &error));

    int policy = fake->pinning_policy;
    device_destroy(device);
    return policy;
}

/* A container may forbid policies, and pinning must then work without one. */
START_TEST(memory_is_pinned_on_the_node_of_the_device)
{
    bool is_allowed = mempolicy_is_default() && mempolicy_prefer(0);

    mempolicy_reset();
    ck_assert_int_eq(policy_while_pinning(-1), MPOL_DEFAULT);
    ck_assert_int_eq(policy_while_pinning(0), is_allowed ? MPOL_PREFERRED : MPOL_DEFAULT);
    if (!is_allowed)
        return;
    ck_assert(mempolicy_is_default());
    ck_assert_int_eq(syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){1}, 2UL), 0);
    ck_assert_int_eq(policy_while_pinning(0), MPOL_BIND);
}
END_TEST

START_TEST(pinned_memory_past_the_limit_is_given_back)
{
    struct fake_accel *fake = fake_accel_open();
    struct device *device = device_create(&fake->accel);
    struct pinned *blocks[3];
    struct error error;

    for (int i = 0; i < 3; i++)
        blocks[i] = device_acquire_pinned(device, DEVICE_CACHE_BYTES / (i < 2 ? 2 : 4), &error);
    for (int i = 0; i < 3; i++)
        device_release_pinned(device, blocks[i]);
    device_release_pinned(device, device_acquire_pinned(device, DEVICE_CACHE_BYTES + 1, &error));
    ck_assert_uint_eq(fake->pinned_bytes, (size_t)DEVICE_CACHE_BYTES / 4 * 3);
    device_destroy(device);
}
END_TEST

struct mishap {
    enum fake_fault fault;
    int spared;
    onecclResult_t result;
    const char *words;
    onecclUniqueId id;
    int size;
    atomic_int failed;
};

/* A copy up may fail after the others have their results. They then get the error in the barrier.
 */
static void suffer(int rank, void *context)
{
    struct mishap *mishap = context;
    onecclComm_t comm;

    expect_success(team_join(&comm, mishap->size, mishap->id, rank));

    struct scene scene = scene_create(comm, LARGE, 0);
    if (rank == 1) {
        scene.fake->fault = mishap->fault;
        scene.fake->spared = mishap->spared;
        comm->settings.timeout.fail_ns = mishap->fault == FAULT_HANG ? NS_PER_MS : 0;
    }

    onecclResult_t result = sum(&scene, onecclSum);
    if (rank != 1 && result == onecclSuccess)
        result = cclBarrier(comm, NULL);
    expect_failure(result,
                   rank == 1 && mishap->fault == FAULT_HANG ? onecclFailureGPU : mishap->result,
                   mishap->words);
    assert_contains(onecclGetLastError(comm), "device: in allreduce #1");
    if (rank != 1 || mishap->fault != FAULT_HANG)
        ck_assert_int_eq(scene.fake->copies_under_way, 0);
    mishap->failed++;
    await_count(&mishap->failed, mishap->size);
    scene_destroy(&scene);
    expect_success(onecclCommDestroy(comm));
    if (rank == 1 && mishap->fault == FAULT_HANG)
        FAKE_RUNTIME.close(&scene.fake->accel);
}

static void try_mishap(const char *hosts, struct mishap mishap)
{
    mishap.size = team_spread(hosts) ?: 3;
    expect_success(onecclGetUniqueId(&mishap.id));
    threads_run(mishap.size, suffer, &mishap);
}

static const char LOST[] = "of rank 1: Fake: the call failed: FAKE_ERROR_DEVICE_LOST";

START_TEST(a_fault_of_one_device_fails_every_rank)
{
    /* The error's kind decides the result code, however the vendor spells its message. */
    try_mishap(NULL, (struct mishap){FAULT_PINNING, 0, onecclAllocFailureGPU, "OutOfMemory"});
    try_mishap(NULL, (struct mishap){FAULT_PINNING_RANGE, 0, onecclFailureGPU, "OUT_OF_RANGE"});
    for (int fault = FAULT_LOCATING; fault <= FAULT_LOSS; fault++)
        try_mishap(
            NULL, (struct mishap){fault, fault >= FAULT_COPY_DOWN ? 2 : 0, onecclFailureGPU, LOST});
}
END_TEST

START_TEST(a_fault_of_one_device_fails_every_host)
{
    try_mishap("aab", (struct mishap){FAULT_PINNING, 0, onecclAllocFailureGPU, "OutOfMemory"});
    try_mishap("aba", (struct mishap){FAULT_COPY_DOWN, 2, onecclFailureGPU, LOST});
}
END_TEST

START_TEST(a_copy_that_hangs_obeys_the_timeout)
{
    try_mishap(NULL, (struct mishap){FAULT_HANG, 0, onecclError, "rank 1 is waiting for a copy"});
}
END_TEST

static void wait_or_abort(int index, void *context)
{
    const struct scene *scene = context;

    if (index == 0) {
        expect_failure(sum(scene, onecclSum), onecclError, "abort");
    } else {
        await_count(&scene->fake->refusals, 1);
        expect_success(onecclCommAbort(scene->comm));
    }
}

START_TEST(an_abort_ends_the_wait_for_earlier_work)
{
    struct scene scene = scene_create(NULL, LARGE, 0);

    scene.fake->is_held = true;
    threads_run(2, wait_or_abort, &scene);
    scene_destroy(&scene);
}
END_TEST

START_TEST(bad_uses_are_refused)
{
    struct scene scene = scene_create(NULL, 1, 0);
    onecclComm_t comms[1];
    cclStream_t stream;

    expect_refusal(cclStreamCreateCuda(NULL, NULL, 0), "stream is NULL");
    expect_refusal(cclStreamCreateCuda(&stream, NULL, 4), "0x4 are not flags");
    expect_refusal(cclStreamCreateLevelZero(&stream, NULL, &scene, 0), "context is NULL");
    expect_refusal(cclStreamCreateLevelZero(&stream, &scene, NULL, 0), "device is NULL");
    expect_refusal(cclStreamCreateWithFlags(&stream, CCL_STREAM_DETACHED), "not flags");
    expect_success(onecclSetDevice(FAKE_DEVICE_COUNT - 1));
    expect_refusal(onecclSetDevice(FAKE_DEVICE_COUNT), "Fake shows this process 2 devices");
    expect_refusal(onecclCommInitAll(comms, 1, (int[]){FAKE_DEVICE_COUNT}), "no device 2");
    expect_failure(
        onecclRecv(scene.device_copy.device, 1, onecclInt32, 0, scene.comm, scene.stream),
        onecclInvalidUsage, "would wait for ever");
    scene_destroy(&scene);
    expect_success(onecclCommDestroy(scene.comm));
}
END_TEST

SUITE(staging, ranks_that_differ_match_the_reference, ranks_on_several_hosts_match_the_reference,
      a_call_reads_its_input_and_its_factor_after_the_earlier_work,
      a_large_call_pins_only_rings_and_reuses_them, pinned_memory_past_the_limit_is_given_back,
      no_call_on_one_host_pins_its_whole_buffers, no_call_across_hosts_pins_its_whole_buffers,
      memory_is_pinned_on_the_node_of_the_device, a_fault_of_one_device_fails_every_rank,
      a_fault_of_one_device_fails_every_host, a_copy_that_hangs_obeys_the_timeout,
      an_abort_ends_the_wait_for_earlier_work, bad_uses_are_refused)
