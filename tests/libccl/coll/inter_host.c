/* Communicators whose ranks act as if they were on several hosts. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "coll/core/comm.h"
#include "libccl/reference.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "reduce/arch.h"
#include "support/random.h"

enum {
    LARGE = 1 << 18
};

/* One rank a host, unequal numbers, ranks round-robin, and hosts that are no power of two. */
static const char *const SPREADS[] = {"ab", "aabb", "baab", "abaca", "abcabcab", "abcdef"};

/* Hosts differ in their kernels and their chunks, and small chunks make many steps. */
static void try_random_calls(onecclComm_t comm, int rank, void *context)
{
    const struct kernel_set *sets[ARCH_MAX_SETS];
    uint64_t seed = *(uint64_t *)context;
    int host = comm->host_map->host;

    (void)rank;
    comm->kernels = sets[host % arch_kernel_sets(sets)];
    comm->tuning.chunk_bytes = (size_t)comm->local_size * LINE_BYTES * (size_t)(16 + 7 * host);
    for (int call = 0; call < 200; call++) {
        enum call_kind kind = trial_draw_kind(&seed);

        trial_run(comm, kind, random_below(&seed, 8U << random_below(&seed, 15)), &seed);
    }
}

START_TEST(random_collectives_match_the_reference)
{
    for (uint64_t seed = 0; seed < ARRAY_LENGTH(SPREADS); seed++)
        team_run(team_spread(SPREADS[seed]), try_random_calls, &seed);
}
END_TEST

static void try_many_rounds(onecclComm_t comm, int rank, void *context)
{
    uint64_t seed = *(uint64_t *)context;

    (void)rank;
    for (int kind = CALL_ALLREDUCE; kind <= CALL_ALLTOALLV; kind++) {
        const struct call_traits *traits = &CALL_TRAITS[kind];
        size_t blocks = traits->scatters || traits->gathers ? (size_t)comm->size : 1;

        trial_run(comm, kind, ((5 << 20) + random_below(&seed, 4096)) / blocks, &seed);
    }
}

START_TEST(calls_longer_than_any_window_match_the_reference)
{
    for (uint64_t seed = 0; seed < 4; seed++)
        team_run(team_spread(SPREADS[seed]), try_many_rounds, &seed);
}
END_TEST

static void try_long_reductions(onecclComm_t comm, int rank, void *context)
{
    uint64_t seed = *(uint64_t *)context;

    (void)rank;
    for (int kind = CALL_ALLREDUCE; kind <= CALL_REDUCE_SCATTER; kind++)
        trial_run(comm, kind,
                  ((9 << 20) + random_below(&seed, 4096)) /
                      (kind == CALL_REDUCE_SCATTER ? (size_t)comm->size : 1),
                  &seed);
}

START_TEST(halving_and_doubling_of_many_rounds_matches_the_reference)
{
    setenv("CCL_TUNING",
           "allreduce=halving-doubling,reduce=halving-doubling,reduce-scatter=halving-doubling", 1);
    for (uint64_t seed = 3; seed < ARRAY_LENGTH(SPREADS); seed++)
        team_run(team_spread(SPREADS[seed]), try_long_reductions, &seed);
}
END_TEST

static void try_every_reduction(onecclComm_t comm, int rank, void *context)
{
    (void)rank, (void)context;
    for (int form = 0; form < TYPE_COUNT * REDUCE_OP_COUNT; form++) {
        for (size_t count = 21; count < 100000; count *= 1999) {
            struct trial trial = {CALL_ALLREDUCE, reference_type((uint64_t)form), form / TYPE_COUNT,
                                  .count = count, .seed = (uint64_t)form};

            expect_success(trial_start(&trial, comm, NULL));
            trial_finish(&trial);
        }
    }
}

START_TEST(every_type_and_operation_gives_the_same_bits_small_and_large)
{
    team_run(team_spread("abca"), try_every_reduction, NULL);
}
END_TEST

static void expect_hosts(onecclComm_t comm, int rank, void *context)
{
    static const int hosts[] = {0, 1, 2, 1, 0};
    onecclComm_t part;

    (void)context;
    for (int each = 0; each < comm->size; each++)
        ck_assert_int_eq(comm->host_map->members[each].host, hosts[each]);
    expect_success(onecclCommSplit(comm, rank % 2, -rank, &part, NULL));
    ck_assert(!part->host_map == (rank % 2 == 1));
    if (part->host_map)
        ck_assert_int_eq(part->host_map->host, rank == 2);
    expect_success(onecclCommDestroy(part));
}

START_TEST(hosts_are_ordered_by_their_lowest_rank)
{
    team_run(team_spread("cbabc"), expect_hosts, NULL);
}
END_TEST

static void give_other_counts(onecclComm_t comm, int rank, void *context)
{
    size_t counts[] = {rank == 2 ? 1 : 2, rank == 2 ? 2 : 1, 1};
    int in[2] = {0}, out[4];

    (void)context;
    expect_failure(cclAllGatherV(in, out, counts, onecclInt32, comm, NULL), onecclInvalidUsage,
                   "rank 0 and rank 2 give different counts");
}

static void expect_another_count(onecclComm_t comm, int rank, void *context)
{
    size_t sent[] = {1, 1}, expected[] = {rank == 1 ? *(size_t *)context : 1, 1};
    int in[2] = {0}, out[3];
    onecclResult_t result = onecclAllToAllV(in, sent, out, expected, onecclInt32, comm, NULL);

    ck_assert(result != onecclSuccess || rank == 0);
    if (result != onecclSuccess)
        assert_contains(onecclGetLastError(comm), "rank 0 sends 1 elements, but rank 1 expects");
}

static void receive_another_count(onecclComm_t comm, int rank, void *context)
{
    size_t count = *(size_t *)context;
    int *values = pattern_create(LARGE, rank);

    if (rank == 1)
        expect_failure(onecclRecv(values, 2, onecclInt32, 0, comm, NULL), onecclInvalidUsage,
                       "but rank 1 called receive #0 (2 x int32, from 0)");
    else if (onecclSend(values, count, onecclInt32, 1, comm, NULL) != onecclSuccess)
        assert_contains(onecclGetLastError(comm), "rank 1");
    ck_assert_int_eq(values[2], 3 + 7919 * rank);
    free(values);
}

START_TEST(counts_that_differ_are_an_error)
{
    team_run(team_spread("aab"), give_other_counts, NULL);
    team_run(team_spread("ab"), expect_another_count, &(size_t){0});
    team_run(team_spread("ab"), expect_another_count, &(size_t){2});
    team_run(team_spread("ab"), receive_another_count, &(size_t){1});
    team_run(team_spread("ab"), receive_another_count, &(size_t){LARGE});
}
END_TEST

struct parting {
    onecclUniqueId id;
    atomic_int gone;
};

static void send_and_leave(int rank, void *context)
{
    struct parting *test = context;
    int *values = pattern_create(100, rank);
    onecclComm_t comm;

    expect_success(team_join(&comm, 3, test->id, rank));
    if (rank == 1) {
        await_count(&test->gone, 2);
        for (int from = 0; from < 3; from += 2) {
            expect_success(onecclRecv(values, 100, onecclInt32, from, comm, NULL));
            pattern_expect(values, 100, from);
        }
        expect_failure(onecclRecv(values, 100, onecclInt32, 2, comm, NULL), onecclError,
                       "but is needed for receive #1 (100 x int32, from 2)");
    } else {
        expect_success(onecclSend(values, 100, onecclInt32, 1, comm, NULL));
    }
    expect_success(onecclCommDestroy(comm));
    test->gone++;
    free(values);
}

START_TEST(what_a_rank_sent_before_it_left_arrives_and_nothing_more_is_awaited)
{
    struct parting test = {0};

    expect_success(onecclGetUniqueId(&test.id));
    threads_run(team_spread("abc"), send_and_leave, &test);
}
END_TEST

static void reduce_on_each_of_many(onecclComm_t comm, int rank, void *context)
{
    onecclComm_t parts[12];
    int *values = pattern_create(LARGE * 4, rank);
    size_t before = 0;

    (void)context;
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        expect_success(onecclCommSplit(comm, 0, rank, &parts[i], NULL));
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        expect_success(
            onecclAllReduce(values, values, LARGE * 4, onecclInt32, onecclMax, parts[i], NULL));

        struct mallinfo2 heap = mallinfo2();
        before = before ?: heap.uordblks + heap.hblkhd;
        ck_assert_uint_lt(heap.uordblks + heap.hblkhd, before + LARGE * 4 * sizeof *values);
        ck_assert_uint_eq(parts[i]->scratch[SCRATCH_DATA].bytes, 0);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        expect_success(onecclCommDestroy(parts[i]));
    free(values);
}

START_TEST(communicators_share_their_scratch_memory)
{
    team_run_apart(team_spread("ab"), reduce_on_each_of_many, NULL);
}
END_TEST

SUITE(inter_host, communicators_share_their_scratch_memory, random_collectives_match_the_reference,
      calls_longer_than_any_window_match_the_reference,
      halving_and_doubling_of_many_rounds_matches_the_reference,
      every_type_and_operation_gives_the_same_bits_small_and_large,
      hosts_are_ordered_by_their_lowest_rank, counts_that_differ_are_an_error,
      what_a_rank_sent_before_it_left_arrives_and_nothing_more_is_awaited)
