#include <signal.h>
#include <sys/mman.h>

#include "coll/core/peer_state.h"
#include "libccl/team.h"

enum {
    RANKS = 6,
    LATE = 2, /* and all after it; the last dies */
};

struct job {
    onecclUniqueId id;
    atomic_int failed;
};

static void die_behind_late_ranks(int rank, void *context)
{
    struct job *job = context;
    onecclComm_t comm;

    expect_success(team_join(&comm, RANKS, job->id, rank));
    if (rank < LATE) {
        expect_failure(cclBarrier(comm, NULL), onecclError, "rank 5 (pid");
        job->failed++;
    } else if (rank == RANKS - 1) {
        /* Not before a rank in the barrier has found it alive. */
        for (uint32_t first = comm_own_control(comm)->alive_period;
             comm_own_control(comm)->alive_period == first;)
            sched_yield();
        raise(SIGKILL);
    }
    await_count(&job->failed, LATE);
    expect_success(onecclCommAbort(comm));
}

START_TEST(a_rank_that_dies_behind_late_ones_is_named)
{
    struct job *job =
        mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    expect_success(onecclGetUniqueId(&job->id));
    ck_assert_int_eq(processes_run(RANKS, die_behind_late_ranks, job), 1);
    munmap(job, sizeof *job);
}
END_TEST

START_TEST(one_test_of_a_rank_serves_all_for_a_period)
{
    const int64_t start_ns = 50 * TIMEOUT_CHECK_NS;
    onecclComm_t comms[3];

    expect_success(onecclCommInitAll(comms, 3, NULL));
    ck_assert(!peer_state_was_gone(comms[0], 2, start_ns));
    expect_success(onecclCommDestroy(comms[2]));
    ck_assert(!peer_state_was_gone(comms[1], 2, start_ns + TIMEOUT_CHECK_NS - 1));
    for (int rank = 0; rank < 2; rank++) {
        ck_assert(peer_state_was_gone(comms[rank], 2, start_ns + TIMEOUT_CHECK_NS));
        expect_success(onecclCommDestroy(comms[rank]));
    }
}
END_TEST

START_TEST(an_adopted_error_names_the_rank_that_found_it)
{
    onecclComm_t comms[3];

    expect_success(onecclCommInitAll(comms, 3, NULL));
    expect_success(onecclCommDestroy(comms[2]));
    expect_failure(cclBarrier(comms[1], NULL), onecclError, "rank 1 on ");
    expect_failure(cclBarrier(comms[0], NULL), onecclError, "rank 1 on ");
    ck_assert_str_eq(onecclGetLastError(comms[0]), onecclGetLastError(comms[1]));
    for (int rank = 0; rank < 2; rank++)
        expect_success(onecclCommAbort(comms[rank]));
}
END_TEST

SUITE(watchdog, an_adopted_error_names_the_rank_that_found_it,
      a_rank_that_dies_behind_late_ones_is_named, one_test_of_a_rank_serves_all_for_a_period)
