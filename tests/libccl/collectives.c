#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "reduce/processor.h"
#include "support/random.h"

static const int SIZES[] = {1, 2, 3, 5, 8};

static void run_trial(onecclComm_t comm, enum call_kind kind, size_t block_bytes, uint64_t *seed)
{
    struct trial trial = trial_draw(kind, block_bytes, comm->size, seed);

    trial_start(&trial, comm, NULL);
    trial_finish(&trial);
}

static void try_around_thresholds(onecclComm_t comm, int rank, void *context)
{
    const struct tuning *tuning = &comm->tuning;
    const size_t thresholds[] = {8,
                                 POST_DATA_BYTES,
                                 tuning->one_shot_fold,
                                 tuning->one_shot_copy,
                                 tuning->chunk_bytes,
                                 tuning->chunk_bytes * tuning->depth};
    uint64_t seed = *(uint64_t *)context;

    (void)rank;
    for (int kind = CALL_BARRIER; kind < CALL_GATHER; kind++) {
        size_t blocks = CALL_TRAITS[kind].scatters ? (size_t)comm->size : 1;

        for (size_t i = 0; i < ARRAY_LENGTH(thresholds); i++)
            for (size_t step = 0; step < 3; step++)
                run_trial(comm, kind, MAX(thresholds[i] / blocks, 8) + 8 * step - 8, &seed);
    }
}

/* Tiny thresholds reach every path, and many laps, with little data. */
static void try_random_calls(onecclComm_t comm, int rank, void *context)
{
    uint64_t seed = *(uint64_t *)context;

    (void)rank;
    comm->tuning = (struct tuning){
        .one_shot_fold = 512,
        .one_shot_copy = 512,
        .chunk_bytes = (size_t)comm->size * LINE_BYTES * (1 + random_below(&seed, 24)),
        .depth = 1 + random_below(&seed, 4),
        .streaming_bytes = 8192,
    };
    for (int call = 0; call < 250; call++) {
        enum call_kind kind = CALL_BARRIER + random_below(&seed, CALL_GATHER - CALL_BARRIER);

        run_trial(comm, kind, random_below(&seed, 1U << random_below(&seed, 16)), &seed);
    }
}

static void with_every_size_and_kernel_set(void (*body)(onecclComm_t, int, void *))
{
    const struct kernel_set *sets[PROCESSOR_MAX_SETS];
    uint64_t seed = 0;

    for (int set = processor_kernel_sets(sets); set-- > 0;) {
        setenv("CCL_KERNELS", sets[set]->name, 1);
        for (size_t i = 0; i < ARRAY_LENGTH(SIZES); i++, seed++)
            team_run(SIZES[i], body, &seed);
    }
}

START_TEST(collectives_match_the_reference_around_every_threshold)
{
    with_every_size_and_kernel_set(try_around_thresholds);
}
END_TEST

START_TEST(random_collectives_match_the_reference)
{
    with_every_size_and_kernel_set(try_random_calls);
}
END_TEST

static void try_streaming(onecclComm_t comm, int rank, void *context)
{
    uint64_t seed = 7;

    (void)rank, (void)context;
    run_trial(comm, CALL_ALLREDUCE, comm->tuning.streaming_bytes - 8, &seed);
    run_trial(comm, CALL_ALLREDUCE, comm->tuning.streaming_bytes + 8, &seed);
}

START_TEST(results_are_right_on_both_sides_of_streaming)
{
    team_run(3, try_streaming, NULL);
}
END_TEST

static void count_arrivals(onecclComm_t comm, int rank, void *context)
{
    atomic_int *arrivals = context;

    (void)rank;
    for (int round = 1; round <= 200; round++) {
        ++*arrivals;
        expect_success(cclBarrier(comm, NULL));
        if (*arrivals < round * comm->size)
            ck_abort_msg("barrier %d ended before all had begun it", round);
    }
}

START_TEST(a_barrier_holds_everyone)
{
    atomic_int arrivals = 0;

    team_run(5, count_arrivals, &arrivals);
}
END_TEST

static void broadcast_many(onecclComm_t comm, int rank, void *context)
{
    (void)context;
    for (int call = 0; call < 2000; call++) {
        int values[40] = {0};
        size_t count = call % 7 ? 1 : ARRAY_LENGTH(values);

        values[count - 1] = rank == 0 ? call : -1;
        expect_success(onecclBroadcast(values, values, count, onecclInt32, 0, comm, NULL));
        if (values[count - 1] != call)
            ck_abort_msg("broadcast %d gave %d", call, values[count - 1]);
    }
}

START_TEST(a_root_that_runs_ahead_overwrites_nothing)
{
    team_run(3, broadcast_many, NULL);
}
END_TEST

SUITE(collectives, collectives_match_the_reference_around_every_threshold,
      random_collectives_match_the_reference, results_are_right_on_both_sides_of_streaming,
      a_barrier_holds_everyone, a_root_that_runs_ahead_overwrites_nothing)
