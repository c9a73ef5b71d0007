#include <stdlib.h>

#include "libccl/team.h"

/* Where the words are not promised: the message is this call's, and names the function. */
#define expect_refused(function, ...) expect_refusal(function(__VA_ARGS__), #function)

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
    expect_refusal(cclGetUniqueIdWithFlags(&(onecclUniqueId){0}, 3), "flags is 0x3");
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

static void move_data_badly(onecclComm_t comm, int rank, void *context)
{
    const onecclDataType_t type = onecclInt32;
    const size_t ones[] = {1, 1}, none[] = {0, 0}, wrapping[] = {SIZE_MAX, 2};
    const size_t vast[] = {SIZE_MAX / 4, 1};
    int in[2] = {0}, out[2];

    (void)context;
    expect_refused(cclGather, NULL, out, 1, type, 0, comm, NULL);
    expect_refused(onecclScatter, in, NULL, 1, type, 0, comm, NULL);
    expect_refused(cclGather, in, NULL, 1, type, rank, comm, NULL);
    expect_refused(onecclScatter, NULL, out, 1, type, rank, comm, NULL);
    expect_refused(cclGather, in, out, 1, type, 2, comm, NULL);
    expect_refused(onecclScatter, in, out, 1, type, -1, comm, NULL);
    expect_refused(cclGather, in, out, SIZE_MAX / 8, type, rank, comm, NULL);
    expect_refused(onecclReduceScatter, in, out, 1, type, onecclMaxRedOp, comm, NULL);
    expect_refused(cclAllGatherV, in, out, NULL, type, comm, NULL);
    expect_refused(onecclAllToAllV, in, NULL, out, ones, type, comm, NULL);
    expect_refused(cclAllGatherV, NULL, out, ones, type, comm, NULL);
    expect_refused(onecclAllToAllV, in, ones, out, NULL, type, comm, NULL);
    expect_refused(cclAllGatherV, in, NULL, ones, type, comm, NULL);
    expect_refused(onecclAllToAllV, NULL, ones, out, ones, type, comm, NULL);
    expect_refused(cclAllGatherV, in, out, wrapping, type, comm, NULL);
    expect_refused(onecclAllToAllV, in, ones, NULL, ones, type, comm, NULL);
    expect_refused(cclAllGatherV, in, out, vast, type, comm, NULL);
    expect_refused(onecclAllToAllV, in, wrapping, out, ones, type, comm, NULL);
    expect_refused(cclAllGatherV, in, out, ones, 10, comm, NULL);
    expect_refused(onecclAllToAllV, in, ones, out, vast, type, comm, NULL);
    expect_refused(cclAllGatherV, in, out, ones, type, NULL, NULL);
    expect_refused(onecclAllToAllV, in, ones, out, ones, type, NULL, NULL);
    for (int peer = -1; peer <= 2; peer += 3) {
        expect_refused(onecclSend, in, 1, type, peer, comm, NULL);
        expect_refused(onecclRecv, out, 1, type, peer, comm, NULL);
    }
    expect_refused(onecclSend, NULL, 1, type, 0, comm, NULL);
    expect_refused(onecclRecv, NULL, 1, type, 0, comm, NULL);
    expect_refused(onecclSend, in, 1, 10, 0, comm, NULL);
    expect_refused(onecclRecv, out, SIZE_MAX / 2, type, 0, comm, NULL);
    expect_refused(onecclSend, in, 1, type, 0, NULL, NULL);
    expect_refused(onecclRecv, out, 1, type, 0, comm, (void *)8);

    expect_success(cclAllGatherV(NULL, NULL, none, type, comm, NULL));
    expect_success(onecclAllToAllV(NULL, none, NULL, none, type, comm, NULL));
    expect_success(cclAllGatherV(&rank, out, ones, type, comm, NULL));
    ck_assert_int_eq(out[1], 1);
}

START_TEST(bad_blocks_and_messages_are_refused_and_change_nothing)
{
    team_run(2, move_data_badly, NULL);
}
END_TEST

static void manage_badly(onecclComm_t comm, int rank, void *context)
{
    const onecclScalarResidence_t now = onecclScalarHostImmediate;
    onecclComm_t part;
    onecclRedOp_t op;
    void *handle;

    (void)context;
    expect_refused(onecclCommSplit, NULL, 0, 0, &part, NULL);
    expect_refused(onecclCommUserRank, comm, NULL);
    expect_refused(onecclCommSplit, comm, 0, 0, NULL, NULL);
    expect_refused(onecclCommDevice, comm, NULL);
    expect_refused(cclCommLastAlgorithm, comm, NULL);
    expect_refused(onecclRedOpCreatePreMulSum, NULL, &rank, onecclInt32, now, comm);
    expect_refused(onecclCommDevice, NULL, &rank);
    expect_refused(onecclRedOpCreatePreMulSum, &op, NULL, onecclInt32, now, comm);
    expect_refused(onecclRedOpDestroy, onecclSum, comm);
    expect_refused(onecclRedOpCreatePreMulSum, &op, &rank, 10, now, comm);
    expect_refused(onecclRedOpDestroy, onecclNumOps + 1, comm);
    expect_refused(onecclRedOpCreatePreMulSum, &op, &rank, onecclInt32, 2, comm);
    expect_refused(onecclRedOpDestroy, onecclNumOps + 1, NULL);
    expect_refused(onecclRedOpCreatePreMulSum, &op, &rank, onecclInt32, now, NULL);
    expect_refused(onecclCommRegister, NULL, &rank, sizeof rank, &handle);
    expect_refused(onecclCommWindowRegister, NULL, &rank, sizeof rank, &handle, 0);
    expect_refused(onecclCommRegister, comm, NULL, sizeof rank, &handle);
    expect_refused(onecclCommWindowRegister, comm, NULL, sizeof rank, &handle, 0);
    expect_refused(onecclCommRegister, comm, &rank, sizeof rank, NULL);
    expect_refused(onecclCommWindowRegister, comm, &rank, sizeof rank, NULL, 0);
    expect_refused(onecclCommDeregister, comm, (void *)8);
    expect_refused(onecclCommWindowDeregister, comm, (void *)8);
    expect_success(cclBarrier(comm, NULL));
}

START_TEST(bad_requests_of_a_communicator_are_refused)
{
    team_run(2, manage_badly, NULL);
}
END_TEST

START_TEST(bad_requests_without_a_communicator_are_refused)
{
    onecclComm_t comm;
    cclStream_t stream;
    uint64_t ticket;
    void *buffer;

    expect_refused(onecclGetVersion, NULL);
    expect_refused(cclCommInitWorld, NULL);
    expect_refused(onecclCommInitAll, NULL, 1, NULL);
    expect_refused(onecclCommFinalize, NULL);
    expect_refused(onecclCommInitAll, &comm, 0, NULL);
    expect_refused(onecclCommGetAsyncError, NULL);
    expect_refused(onecclCommInitAll, &comm, -1, NULL);
    expect_refused(onecclMemAlloc, NULL, 8);
    expect_refused(onecclMemFree, &comm);
    ck_assert_int_ne(onecclMemAlloc(&buffer, SIZE_MAX), onecclSuccess);
    expect_refused(cclStreamCreate, NULL);
    expect_refused(cclStreamRecord, NULL, &ticket);
    expect_refused(cclStreamWait, NULL, 0, 0);

    expect_success(cclStreamCreate(&stream));
    expect_refused(cclStreamRecord, stream, NULL);
    expect_success(cclStreamRecord(stream, &ticket));
    expect_refused(cclStreamWait, stream, ticket + 1, 0);
    expect_success(cclStreamDestroy(stream));
}
END_TEST

SUITE(arguments, bad_blocks_and_messages_are_refused_and_change_nothing,
      bad_requests_of_a_communicator_are_refused, bad_requests_without_a_communicator_are_refused,
      bad_calls_are_refused_and_change_nothing, bad_ways_to_make_a_communicator_are_refused,
      without_a_launcher_the_job_is_one_rank_unless_it_shows_more)
