#include "stream/staging_helpers.h"

#include <stdlib.h>

#include "api/streams.h"
#include "base/sysfs.h"
#include "libccl/coll/gpu/fake_accel.h"
#include "libccl/team.h"
#include "libccl/trial.h"

static int count_for(int core_count, int mask_size, int host_size, double quota_cpus)
{
    return staging_helpers_count(&(struct place){.host_size = host_size, .mask_size = mask_size},
                                 &(struct cpu_quota){quota_cpus}, core_count);
}

START_TEST(a_rank_takes_only_its_share_of_the_cores)
{
    ck_assert_int_eq(count_for(1, 1, 8, 0), 0);
    ck_assert_int_eq(count_for(4, 1, 8, 0), 3);
    ck_assert_int_eq(count_for(16, 8, 8, 0), 1);
    ck_assert_int_eq(count_for(4, 8, 8, 0), 0);
    ck_assert_int_eq(count_for(64, 1, 2, 0), STAGING_MAX_THREADS - 1);
    ck_assert_int_eq(count_for(64, 1, 2, 6.5), 2);
    ck_assert_int_eq(count_for(64, 1, 2, 0.5), 0);
}
END_TEST

static void count_if_helper(const char *task, void *context)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/self/task/%s/comm", task);
    *(int *)context += strncmp(sysfs_read(path, "").text, "ccl-staging", 11) == 0;
}

static int count_helpers(void)
{
    int count = 0;

    sysfs_list("/proc/self/task", "[0-9]*", count_if_helper, &count);
    return count;
}

/* Whatever this machine has, the rank is told of four cores to itself. */
static void pretend_idle_cores(onecclComm_t comm)
{
    struct cpu_info *cpu_info = &comm_own_control(comm)->cpu_info;

    comm->place.mask_size = 1;
    cpu_info->outnumbered = false;
    cpu_info->quota.cpus = 0;
    for (size_t os_cpu = MASK_CPUS - 3; os_cpu < MASK_CPUS; os_cpu++)
        CPU_SET_S(os_cpu, sizeof cpu_info->cpus, cpu_info->cpus);
}

static void run_each_kind(onecclComm_t comm, cclStream_t stream, size_t block_bytes)
{
    struct accel *accel = &fake_accel_open()->accel;
    uint64_t seed = block_bytes;

    for (int kind = CALL_ALLREDUCE; kind <= CALL_ALLTOALLV; kind++) {
        struct trial trial = trial_draw(kind, block_bytes, size_of(comm), &seed);

        trial.accel = accel;
        trial.on_device[0] = trial.on_device[1] = true;
        expect_success(trial_start(&trial, comm, stream));
        trial_finish(&trial);
    }
    FAKE_RUNTIME.close(accel);
}

static void run_small_and_large(onecclComm_t comm, int rank, void *context)
{
    bool may_have_threads = *(bool *)context;
    cclStream_t stream;

    (void)rank;
    expect_success(cclBarrier(comm, NULL)); /* the others read our CPUs until they have joined */
    pretend_idle_cores(comm);
    expect_success(streams_create_on(&fake_accel_open()->accel, &stream, 0));
    run_each_kind(comm, stream, 1000);
    expect_success(cclBarrier(comm, NULL));
    ck_assert_int_eq(count_helpers(), 0);
    expect_success(cclBarrier(comm, NULL));
    run_each_kind(comm, stream, STAGING_MIN_HELPED_BYTES + 1000);
    ck_assert(may_have_threads ? count_helpers() >= 3 : count_helpers() == 0);
    expect_success(cclStreamDestroy(stream));
}

/* The ranks are threads, so they also compete for the helpers. */
START_TEST(helpers_start_with_a_large_call_and_end_with_the_last_stream)
{
    team_run(2, run_small_and_large, &(bool){true});
    /* A thread that has been joined may still be listed for a moment. */
    while (count_helpers() > 0)
        sched_yield();
}
END_TEST

START_TEST(a_rank_without_workers_gets_no_helpers)
{
    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    team_run(1, run_small_and_large, &(bool){false});
}
END_TEST

SUITE(staging_helpers, a_rank_takes_only_its_share_of_the_cores,
      helpers_start_with_a_large_call_and_end_with_the_last_stream,
      a_rank_without_workers_gets_no_helpers)
