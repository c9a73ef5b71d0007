#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "coll/core/sync.h"
#include "coll/dispatch.h"
#include "coll/intra/oneshot.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "support/random.h"

/* Leaves of 3, 2, 1 and 1 ranks. */
static const char DOMAINS[] = "abca-ba";

enum {
    RANKS = sizeof DOMAINS - 1,
    /* Counts of int32 for each way of an allreduce. */
    PACKED = 2,
    UNSLICED = 100,
    SLICED = 1000,
    PIPELINED = 1 << 15,
};

static const size_t COUNTS[] = {PACKED, UNSLICED, SLICED};

static void prefer_tree(onecclComm_t comm)
{
    team_plan_tree(comm, DOMAINS);
    comm->tuning.prefers_tree = true;
    comm->tuning.unsliced_reduce_bytes = 512;
    comm->tuning.oneshot_reduce_bytes = 512;
}

static onecclResult_t sum(onecclComm_t comm, size_t count)
{
    int *data = pattern_create(count, comm->rank);
    onecclResult_t result = onecclAllReduce(data, data, count, onecclInt32, onecclSum, comm, NULL);

    for (size_t i = 0; result == onecclSuccess && i < count; i++)
        data[i] /= RANKS;
    if (result == onecclSuccess)
        pattern_expect(data, count, RANKS / 2);
    free(data);
    return result;
}

/* Runs of one kind let the ranks that only send get as far ahead as they may. */
static void alternate(onecclComm_t comm, int rank, void *context)
{
    uint64_t seed = 19;

    (void)rank, (void)context;
    prefer_tree(comm);
    for (int run = 0; run < 150; run++) {
        enum call_kind kind = trial_draw_kind(&seed);
        bool is_long = random_below(&seed, 5) == 0;

        for (int call = 0; call < (is_long ? CALL_HEADER_COUNT + 3 : 1); call++) {
            comm->tuning.prefers_tree = random_below(&seed, 4) > 0;
            trial_run(comm, kind, random_below(&seed, 2U << random_below(&seed, is_long ? 9 : 16)),
                      &seed);
        }
    }
}

START_TEST(calls_are_right_while_algorithms_alternate)
{
    team_run(RANKS, alternate, NULL);
}
END_TEST

struct disagreement {
    int odd_rank;
    size_t count, odd_count; /* with 0 the odd rank is the root of a broadcast */
    atomic_int failed;
};

static void disagree(onecclComm_t comm, int rank, void *context)
{
    struct disagreement *test = context;
    char text[64];

    prefer_tree(comm);
    if (rank == test->odd_rank && test->odd_count == 0) {
        /* It neither uses the tree nor waits, so the others must find out by themselves. */
        comm->tuning.prefers_tree = false;
        expect_success(onecclBroadcast(text, text, 1, onecclInt8, rank, comm, NULL));
        await_count(&test->failed, RANKS - 1);
        expect_result(cclBarrier(comm, NULL), onecclInvalidUsage);
    } else {
        expect_result(sum(comm, rank == test->odd_rank ? test->odd_count : test->count),
                      onecclInvalidUsage);
        test->failed++;
    }
    snprintf(text, sizeof text, "allreduce #1 (%zu x int32, sum)", test->count);
    assert_contains(onecclGetLastError(comm), text);
    snprintf(text, sizeof text, "rank %d called %s #1 (%zu x", test->odd_rank,
             test->odd_count ? "allreduce" : "broadcast", test->odd_count ?: 1);
    assert_contains(onecclGetLastError(comm), text);
}

START_TEST(a_mismatch_shows_both_calls_whatever_the_algorithms)
{
    static const size_t PAIRS[][2] = {{PACKED, PACKED + 1}, {SLICED, PACKED}, {PACKED, PIPELINED},
                                      {PIPELINED, PACKED},  {PACKED, 0},      {SLICED, 0}};

    for (size_t i = 0; i < ARRAY_LENGTH(PAIRS); i++)
        for (int odd_rank = 0; odd_rank < RANKS; odd_rank += 2)
            team_run(RANKS, disagree, &(struct disagreement){odd_rank, PAIRS[i][0], PAIRS[i][1]});
}
END_TEST

static void be_two_roots(onecclComm_t comm, int rank, void *context)
{
    int value = 0;

    (void)context;
    prefer_tree(comm);

    onecclResult_t result =
        onecclBroadcast(&value, &value, 1, onecclInt32, rank == 1 || rank == 5, comm, NULL);
    for (int call = 0; call < CALL_HEADER_COUNT && result == onecclSuccess; call++)
        result = cclGather(&value, (int[RANKS]){0}, 1, onecclInt32, 0, comm, NULL);
    ck_assert_int_eq(result, onecclInvalidUsage);
    assert_contains(onecclGetLastError(comm), "broadcast #1 (1 x int32, root 0)");
    assert_contains(onecclGetLastError(comm), "broadcast #1 (1 x int32, root 1)");
}

START_TEST(leaves_that_disagree_in_a_call_without_a_wait_fail_later)
{
    team_run(RANKS, be_two_roots, NULL);
}
END_TEST

static void begin_sum(struct op *op, onecclComm_t comm, int *data, size_t count)
{
    op_issue(op, comm,
             &(struct call){CALL_ALLREDUCE, onecclInt32, REDUCE_SUM, .count = count,
                            .send = (char *)data, .recv = (char *)data});
    op_begin(op);
    ck_assert_int_eq(op->algorithm_id, ALGORITHM_ID_TWO_LEVEL);
}

struct lateness {
    atomic_int posted, checked;
};

static void be_late(onecclComm_t comm, int rank, void *context)
{
    struct lateness *test = context;
    int data[PACKED] = {0};
    struct op op;

    prefer_tree(comm);
    if (rank == 3 || rank == 4) {
        await_count(&test->checked, RANKS - 2);
        return;
    }
    begin_sum(&op, comm, data, PACKED);
    ck_assert_int_eq(op_advance(&op), OP_BLOCKED);
    test->posted++;
    await_count(&test->posted, RANKS - 2);
    ck_assert(!sync_inspect(&op));
    for (int peer = 0; peer < RANKS; peer++)
        ck_assert_int_eq(sync_is_missing(&op, peer), peer == 3 || peer == 4);
    op_end(&op);
    test->checked++;
}

START_TEST(only_the_late_ranks_are_missing)
{
    team_run(RANKS, be_late, &(struct lateness){0});
}
END_TEST

struct death {
    onecclUniqueId id;
    size_t count;
    enum {
        BEFORE_POSTING,
        AFTER_POSTING,
        AFTER_ARRIVING
    } when;
};

static void die(int rank, void *context)
{
    const struct death *test = context;
    onecclComm_t comm;

    expect_success(team_join(&comm, RANKS, test->id, rank));
    prefer_tree(comm);
    if (rank == 5) {
        struct op op;

        begin_sum(&op, comm, pattern_create(test->count, rank), test->count);
        if (test->when == AFTER_POSTING)
            ck_assert(oneshot_post(&op, true));
        if (test->when == AFTER_ARRIVING)
            op_advance(&op);
        raise(SIGKILL);
    }
    if (test->when != BEFORE_POSTING)
        expect_success(sum(comm, test->count));
    expect_failure(sum(comm, test->count), onecclError, "shared memory: rank 5 (pid");
}

START_TEST(a_dead_rank_is_named_and_what_it_posted_is_delivered)
{
    for (size_t i = 0; i < ARRAY_LENGTH(COUNTS); i++) {
        for (int when = BEFORE_POSTING; when <= AFTER_ARRIVING; when++) {
            struct death test = {.count = COUNTS[i], .when = when};

            expect_success(onecclGetUniqueId(&test.id));
            ck_assert_int_eq(processes_run(RANKS, die, &test), 1);
        }
    }
}
END_TEST

/* Rank 0 stops after it has arrived, and before it has reduced its slice. */
static void stop_before_slice(onecclComm_t comm, int rank, void *context)
{
    atomic_int *progress = context;

    prefer_tree(comm);
    if (rank == 0) {
        int *data = pattern_create(SLICED, rank);
        struct op op;

        begin_sum(&op, comm, data, SLICED);
        ck_assert_int_eq(op_advance(&op), OP_BLOCKED);
        ++*progress;
        await_count(progress, RANKS);
        ck_assert_int_eq(op_advance(&op), OP_MOVED);
        ck_assert_int_eq(op_advance(&op), OP_ENDED);
        op_end(&op);
        for (int i = 0; i < SLICED; i++)
            data[i] /= RANKS;
        pattern_expect(data, SLICED, RANKS / 2);
        free(data);
    } else {
        await_count(progress, 1);
        expect_success(sum(comm, SLICED));
        ++*progress;
    }
    for (size_t call = 0; call <= CALL_HEADER_COUNT; call++)
        expect_success(sum(comm, COUNTS[call % ARRAY_LENGTH(COUNTS)]));
    ck_assert_uint_eq(sync_released(comm, ROUND_REDUCED), comm->issued);
}

START_TEST(the_tree_stays_usable_after_a_rank_was_overdue)
{
    atomic_int progress = 0;

    team_run(RANKS, stop_before_slice, &progress);
}
END_TEST

SUITE(two_level, a_dead_rank_is_named_and_what_it_posted_is_delivered,
      a_mismatch_shows_both_calls_whatever_the_algorithms,
      calls_are_right_while_algorithms_alternate,
      leaves_that_disagree_in_a_call_without_a_wait_fail_later, only_the_late_ranks_are_missing,
      the_tree_stays_usable_after_a_rank_was_overdue)
