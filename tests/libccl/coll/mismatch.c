#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "libccl/team.h"

enum {
    LARGE = 1 << 18
};

struct mismatch {
    size_t count; /* of the others, who call a float32 sum */
    size_t odd_count;
    onecclDataType_t odd_type;
    onecclRedOp_t odd_op;
    bool odd_barrier;
    const char *odd_call;
};

static void disagree(onecclComm_t comm, int rank, void *context)
{
    const struct mismatch *test = context;
    float *data = calloc(LARGE, sizeof *data);
    char usual_call[64];

    expect_success(cclBarrier(comm, NULL));
    if (rank != 2)
        expect_result(
            onecclAllReduce(data, data, test->count, onecclFloat32, onecclSum, comm, NULL),
            onecclInvalidUsage);
    else if (test->odd_barrier)
        expect_result(cclBarrier(comm, NULL), onecclInvalidUsage);
    else
        expect_result(
            onecclAllReduce(data, data, test->odd_count, test->odd_type, test->odd_op, comm, NULL),
            onecclInvalidUsage);
    snprintf(usual_call, sizeof usual_call, "allreduce #2 (%zu x float32, sum)", test->count);
    assert_contains(onecclGetLastError(comm), usual_call);
    assert_contains(onecclGetLastError(comm), test->odd_call);
    expect_failure(cclBarrier(comm, NULL), onecclInvalidUsage, test->odd_call);
    free(data);
}

START_TEST(every_rank_sees_both_sides_and_stays_failed)
{
    static struct mismatch cases[] = {
        {4, 5, onecclFloat32, onecclSum, false, "rank 2 called allreduce #2 (5 x float32, sum)"},
        {4, 0, onecclFloat32, onecclSum, false, "rank 2 called allreduce #2 (0 x float32, sum)"},
        {4, LARGE, onecclFloat32, onecclSum, false, "#2 (262144 x float32, sum)"},
        {LARGE, LARGE - 1, onecclFloat32, onecclSum, false, "#2 (262143 x float32, sum)"},
        {LARGE, LARGE, onecclInt32, onecclSum, false, "#2 (262144 x int32, sum)"},
        {4, 4, onecclFloat32, onecclMax, false, "#2 (4 x float32, max)"},
        {LARGE, .odd_barrier = true, .odd_call = "rank 2 called barrier #2"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        team_run(3, disagree, &cases[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        team_run(team_spread(i % 2 ? "abcde" : "abbc"), disagree, &cases[i]);
}
END_TEST

static void both_be_root(onecclComm_t comm, int rank, void *context)
{
    int value = 0;

    (void)context;
    expect_success(onecclBroadcast(&value, &value, 1, onecclInt32, rank, comm, NULL));
    expect_failure(cclBarrier(comm, NULL), onecclInvalidUsage,
                   "rank 0 called broadcast #1 (1 x int32, root 0), but rank 1 called "
                   "broadcast #1 (1 x int32, root 1)");
}

START_TEST(ranks_that_only_sent_find_out_when_they_next_wait)
{
    team_run(2, both_be_root, NULL);
}
END_TEST

struct last_words {
    onecclUniqueId id;
    atomic_int complaints;
};

static void both_be_root_and_leave(int rank, void *context)
{
    struct last_words *test = context;
    onecclComm_t comm;
    int value = 0;

    expect_success(onecclCommInitRank(&comm, 2, test->id, rank));
    expect_success(onecclBroadcast(&value, &value, 1, onecclInt32, rank, comm, NULL));
    test->complaints += onecclCommDestroy(comm) == onecclInvalidUsage;
}

START_TEST(a_disagreement_in_the_last_call_is_found_on_leaving)
{
    struct last_words test = {.complaints = 0};

    expect_success(onecclGetUniqueId(&test.id));
    threads_run(2, both_be_root_and_leave, &test);
    ck_assert_int_ge(test.complaints, 1);
}
END_TEST

static void send_and_leave(onecclComm_t comm, int rank, void *context)
{
    int value = rank == 0 ? 42 : 0;

    (void)context;
    expect_success(onecclBroadcast(&value, &value, 1, onecclInt32, 0, comm, NULL));
    ck_assert_int_eq(value, 42);
    if (rank != 0)
        expect_failure(cclBarrier(comm, NULL), onecclError,
                       "has aborted or destroyed the communicator, but is needed for barrier #2");
}

START_TEST(a_rank_that_left_is_named)
{
    team_run(2, send_and_leave, NULL);
}
END_TEST

struct claim {
    onecclUniqueId id;
    int sizes[2];
    int ranks[2];
    const char *words;
};

static void init_as_claimed(int index, void *context)
{
    const struct claim *claim = context;
    onecclComm_t comm;

    expect_failure(
        onecclCommInitRank(&comm, (size_t)claim->sizes[index], claim->id, claim->ranks[index]),
        onecclInvalidUsage, claim->words);
    ck_assert_ptr_null(comm);
}

START_TEST(ranks_that_disagree_on_who_they_are_all_fail)
{
    static struct claim claims[] = {
        {.sizes = {2, 3}, .ranks = {0, 1}, .words = "but another says"},
        {.sizes = {2, 2}, .ranks = {1, 1}, .words = "two callers say that they are rank 1"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(claims); i++) {
        expect_success(onecclGetUniqueId(&claims[i].id));
        threads_run(2, init_as_claimed, &claims[i]);
    }
}
END_TEST

struct call_counts {
    size_t count;
    bool to_all;
};

/* Rank 2 expects one element more from rank 1 than that sends. Rank 0 agrees with both. */
static void miscount(onecclComm_t comm, int rank, void *context)
{
    const struct call_counts *test = context;
    size_t even[] = {test->count, test->count, test->count};
    size_t expected[] = {test->count, test->count + (rank == 2), test->count};
    int *send = pattern_create(3 * test->count, rank);
    int *recv = pattern_create(3 * test->count + 1, 0);

    if (test->to_all)
        expect_failure(onecclAllToAllV(send, even, recv, expected, onecclInt32, comm, NULL),
                       onecclInvalidUsage, "alltoallv");
    else
        expect_failure(cclAllGatherV(send, recv, expected, onecclInt32, comm, NULL),
                       onecclInvalidUsage, "allgatherv");
    expect_result(onecclCommGetAsyncError(comm), onecclInvalidUsage);
    free(send);
    free(recv);
}

/* The sums agree, and the blocks do not. */
static void swap_counts(onecclComm_t comm, int rank, void *context)
{
    size_t counts[] = {1, rank == 2 ? 3 : 2, rank == 2 ? 2 : 3};
    int send[3] = {0}, recv[6];

    (void)context;
    expect_result(cclAllGatherV(send, recv, counts, onecclInt32, comm, NULL), onecclInvalidUsage);
}

START_TEST(counts_that_do_not_match_are_an_error_on_every_rank)
{
    static struct call_counts cases[] = {{0, false}, {3, false}, {LARGE, false},
                                         {0, true},  {3, true},  {LARGE, true}};

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        team_run(3, miscount, &cases[i]);
    team_run(3, swap_counts, NULL);
}
END_TEST

SUITE(mismatch, counts_that_do_not_match_are_an_error_on_every_rank,
      a_disagreement_in_the_last_call_is_found_on_leaving,
      every_rank_sees_both_sides_and_stays_failed,
      ranks_that_only_sent_find_out_when_they_next_wait, a_rank_that_left_is_named,
      ranks_that_disagree_on_who_they_are_all_fail)
