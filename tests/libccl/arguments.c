#include <stdlib.h>

#include "libccl/team.h"

#define expect_refusal(call, words) expect_failure(call, onecclInvalidArgument, words)

static void call_badly(onecclComm_t comm, int rank, void *context)
{
    const onecclDataType_t type = onecclInt32;
    int data[2] = {0};

    (void)context;
    expect_refusal(onecclAllReduce(data, data, 1, type, onecclSum, NULL, NULL), "comm is NULL");
    expect_refusal(onecclAllReduce(NULL, data, 1, type, onecclSum, comm, NULL), "send buffer");
    expect_refusal(onecclAllGather(data, NULL, 1, type, comm, NULL), "receive buffer");
    expect_refusal(onecclAllReduce(data, data, 1, 10, onecclSum, comm, NULL),
                   "api: onecclAllReduce: 10 is not a data type");
    expect_refusal(onecclAllReduce(data, data, 1, type, onecclNumOps, comm, NULL),
                   "5 is not an operation");
    expect_refusal(onecclBroadcast(data, data, 1, type, 2, comm, NULL),
                   "root is 2, but the ranks are 0 to 1");
    expect_refusal(onecclReduce(data, data, 1, type, onecclSum, -1, comm, NULL), "root is -1");
    expect_refusal(onecclAllToAll(data, data, SIZE_MAX / 8, type, comm, NULL), "more than memory");
    expect_refusal(cclBarrier(comm, (void *)8), "--runtime none");
    expect_refusal(onecclCommCount(comm, NULL), "count is NULL");

    /* None of that has harmed the communicator, and nothing needs no buffer. */
    expect_success(onecclAllReduce(NULL, NULL, 0, type, onecclSum, comm, NULL));
    expect_success(onecclAllGather(&rank, data, 1, type, comm, NULL));
    ck_assert_int_eq(data[1], 1);
}

START_TEST(bad_calls_are_refused_and_change_nothing)
{
    team_run(2, call_badly, NULL);
}
END_TEST

START_TEST(bad_ways_to_make_a_communicator_are_refused)
{
    onecclUniqueId id = {{0}};
    onecclComm_t comm;

    expect_refusal(onecclCommInitRank(&comm, 1, id, 0), "does not come from");
    expect_refusal(onecclGetUniqueId(NULL), "id is NULL");
    expect_success(onecclGetUniqueId(&id));
    expect_refusal(onecclCommInitRank(NULL, 1, id, 0), "comm is NULL");
    expect_refusal(onecclCommInitRank(&comm, 0, id, 0), "nranks is 0");
    expect_refusal(onecclCommInitRank(&comm, SIZE_MAX, id, 0), "nranks is");
    expect_refusal(onecclCommInitRank(&comm, 2, id, 2), "rank is 2, but the ranks are 0 to 1");
    setenv("CCL_KERNELS", "fast", 1);
    expect_refusal(onecclCommInitRank(&comm, 1, id, 0), "settings: CCL_KERNELS: 'fast' is not");
}
END_TEST

START_TEST(without_a_launcher_the_job_is_one_rank_unless_it_shows_more)
{
    onecclComm_t comm;
    int size;

    clearenv();
    setenv("SLURM_STEP_NUM_TASKS", "4", 1);
    expect_failure(cclCommInitWorld(&comm), onecclSystemError, "srun --mpi=pmix");
    clearenv();
    expect_success(cclCommInitWorld(&comm));
    expect_success(onecclCommCount(comm, &size));
    ck_assert_int_eq(size, 1);
    expect_success(onecclCommDestroy(comm));
}
END_TEST

SUITE(arguments, bad_calls_are_refused_and_change_nothing,
      bad_ways_to_make_a_communicator_are_refused,
      without_a_launcher_the_job_is_one_rank_unless_it_shows_more)
