/* CCLTEST_SEEDS=N runs the random deaths with that many seeds. */
#include <config.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "coll/core/comm.h"
#include "libccl/team.h"

enum {
    MAX_RANKS = 24,
    LARGE_COUNT = 50000,
};

static const char *const LAYOUTS[] = {"aaaaa", "aabbc"};
#define LAYOUT_COUNT (HAVE_LIBFABRIC ? ARRAY_LENGTH(LAYOUTS) : 1)

/* Sets of ranks are bits, by the numbers of the first communicator. */
struct plan {
    onecclUniqueId id;
    int size;
    unsigned victims;
    unsigned late_victims; /* they die when the others are in the shrink */
    unsigned seed;
    uint64_t *histories; /* by rank, and shared: a hash of the communicators that it has had */
};

/* Returns who took part, or 0 after an error. */
static unsigned sum_members(onecclComm_t comm, int first_rank, size_t count)
{
    uint32_t *values = calloc(count, sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = (uint32_t)(i + 1) << first_rank;

    bool is_done = !onecclAllReduce(values, values, count, onecclUint32, onecclSum, comm, NULL);
    unsigned members = is_done ? values[0] : 0;
    for (size_t i = 0; is_done && i < count; i++)
        if (values[i] != (uint32_t)(i + 1) * members)
            ck_abort_msg("element %zu is wrong", i);
    free(values);
    if (is_done && (__builtin_popcount(members) != size_of(comm) ||
                    __builtin_popcount(members & ((1U << first_rank) - 1)) != rank_in(comm)))
        ck_abort_msg("the ranks %#x are not in their old order", members);
    return members;
}

static onecclComm_t shrink(onecclComm_t comm)
{
    onecclComm_t survivors;

    expect_success(cclCommShrink(comm, NULL, 0, &survivors));
    onecclCommDestroy(comm);
    return survivors;
}

static onecclComm_t join(const struct plan *plan, int rank)
{
    onecclComm_t comm;

    expect_success(team_join(&comm, plan->size, plan->id, rank));
    return comm;
}

/* The barrier is the file's, since a rank may leave one of libccl's before another has. */
static onecclComm_t join_all(const struct plan *plan, int rank)
{
    onecclComm_t comm = join(plan, rank);
    atomic_int *joined = (atomic_int *)(plan->histories + MAX_RANKS);

    ++*joined;
    await_count(joined, plan->size);
    return comm;
}

static void run(struct plan plan, const char *layout, void (*body)(int rank, void *context))
{
    size_t bytes = (MAX_RANKS + 1) * sizeof *plan.histories;
    uint64_t history = 0;

    plan.size = team_spread(layout);
    plan.histories = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    expect_success(onecclGetUniqueId(&plan.id));
    ck_assert_int_eq(processes_run(plan.size, body, &plan),
                     __builtin_popcount(plan.victims | plan.late_victims));
    for (int rank = 0; rank < plan.size; rank++) {
        if ((plan.victims | plan.late_victims) >> rank & 1)
            continue;
        history = history ?: plan.histories[rank];
        ck_assert_msg(plan.histories[rank] == history, "seed %u: the survivors disagree",
                      plan.seed);
    }
    munmap(plan.histories, bytes);
}

static unsigned survivors_of(const struct plan *plan)
{
    return ((1U << plan->size) - 1) & ~(plan->victims | plan->late_victims);
}

static void lose_ranks(int rank, void *context)
{
    const struct plan *plan = context;
    onecclComm_t comm = join_all(plan, rank);

    if (plan->victims >> rank & 1)
        raise(SIGKILL);
    ck_assert_uint_eq(sum_members(comm, rank, 1), 0);
    if (plan->late_victims >> rank & 1) {
        usleep(20000); /* only makes it likely that the others wait for this one */
        raise(SIGKILL);
    }
    comm = shrink(comm);
    ck_assert_uint_eq(sum_members(comm, rank, LARGE_COUNT), survivors_of(plan));
    expect_success(onecclCommDestroy(comm));
}

START_TEST(one_shrink_leaves_out_all_that_have_died)
{
    static const struct plan PLANS[] = {{.victims = 1},
                                        {.victims = 4},
                                        {.victims = 12},
                                        {.victims = 16, .late_victims = 1},
                                        {.victims = 15}};

    for (size_t i = 0; i < LAYOUT_COUNT; i++)
        for (size_t j = 0; j < ARRAY_LENGTH(PLANS); j++)
            run(PLANS[j], LAYOUTS[i], lose_ranks);
    run((struct plan){.victims = 2, .late_victims = 8}, "aaaaaaaaaaaaaaaaaaaaaaaa", lose_ranks);
}
END_TEST

static void die_within(int64_t most_ns, unsigned *seed)
{
    struct itimerspec delay = {.it_value = clock_timespec(1 + rand_r(seed) % most_ns)};
    timer_t timer;

    ck_assert_int_eq(
        timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                     &timer),
        0);
    timer_settime(timer, 0, &delay, NULL);
}

/* The first victim dies among the collectives, and the others about when they shrink. */
static void die_at_random(int rank, void *context)
{
    const struct plan *plan = context;
    unsigned seed = plan->seed * MAX_RANKS + (unsigned)rank, members;
    onecclComm_t comm = join_all(plan, rank);
    size_t count = plan->seed % 2 ? LARGE_COUNT : 3;

    if (plan->victims >> rank & 1)
        die_within(3 * NS_PER_MS, &seed);
    while ((members = sum_members(comm, rank, count)) != survivors_of(plan)) {
        if (members)
            continue;
        if (plan->late_victims >> rank & 1)
            die_within(NS_PER_MS << rand_r(&seed) % 8, &seed);
        comm = shrink(comm);
        plan->histories[rank] = plan->histories[rank] * 31 + (uint64_t)size_of(comm);
    }
    expect_success(onecclCommDestroy(comm));
}

START_TEST(survivors_of_random_deaths_agree)
{
    const char *seeds = getenv("CCLTEST_SEEDS");

    for (unsigned seed = 0; seed < (seeds ? strtoul(seeds, NULL, 10) : 6); seed++) {
        unsigned state = seed;
        int size = 2 + rand_r(&state) % (seed % 16 == 15 ? MAX_RANKS - 1 : 6);
        int host_count = HAVE_LIBFABRIC && seed % 3 == 2 ? 2 + rand_r(&state) % 3 : 1;
        int first = rand_r(&state) % size,
            survivor = (first + 1 + rand_r(&state) % (size - 1)) % size;
        struct plan plan = {.victims = 1U << first, .seed = seed};
        char layout[MAX_RANKS + 1] = "";

        for (int rank = 0; rank < size; rank++) {
            layout[rank] = (char)('a' + rand_r(&state) % host_count);
            if (rank != first && rank != survivor && rand_r(&state) % 3 == 0)
                plan.late_victims |= 1U << rank;
        }
        run(plan, layout, die_at_random);
    }
}
END_TEST

/* So each rank is ahead of the others once. */
static void exclude_each(onecclComm_t comm, int rank, void *context)
{
    unsigned all = (1U << comm->size) - 1;
    onecclComm_t survivors;
    int ranks[MAX_RANKS];

    (void)context;
    ck_assert_int_ge(rank, 0);
    expect_refusal(cclCommListSurvivors(comm, ranks), "has not been shrunk");
    for (int excluded = -1; excluded < comm->size; excluded++) {
        if (excluded == rank)
            continue;
        expect_success(cclCommShrink(comm, &excluded, excluded >= 0, &survivors));
        expect_success(cclCommListSurvivors(comm, ranks));
        for (int i = 0; i < size_of(survivors); i++)
            ck_assert_int_eq(ranks[i], i + (excluded >= 0 && i >= excluded));
        ck_assert_uint_eq(sum_members(survivors, rank, 1),
                          excluded < 0 ? all : all ^ 1U << excluded);
        expect_success(onecclCommDestroy(survivors));
    }
    ck_assert_uint_eq(sum_members(comm, rank, 1), all);
}

START_TEST(a_healthy_communicator_can_be_shrunk_again_and_again_and_stays_usable)
{
    team_run(1, exclude_each, NULL);
    team_run(4, exclude_each, NULL);
    if (HAVE_LIBFABRIC) {
        team_run(team_spread("ab"), exclude_each, NULL);
        team_run(team_spread("abac"), exclude_each, NULL);
    }
}
END_TEST

/* The last rank hangs until the others have timed out, gone on without it, and left. */
static void hang_and_return(int rank, void *context)
{
    const struct plan *plan = context;
    onecclComm_t comm = join_all(plan, rank), survivors;
    atomic_int *count = (atomic_int *)(plan->histories + MAX_RANKS);
    int last = plan->size - 1;

    if (rank == last) {
        await_count(count, plan->size + last);
        expect_failure(cclCommShrink(comm, NULL, 0, &survivors), onecclError,
                       "has finished a shrink that left this rank out");
        ck_assert_ptr_null(survivors);
        onecclCommDestroy(comm);
        ++*count;
        return;
    }
    comm->settings.timeout.fail_ns = 20 * NS_PER_MS;
    ck_assert_uint_eq(sum_members(comm, rank, 1), 0);
    comm->settings.timeout.fail_ns = 0;
    expect_success(cclCommShrink(comm, &last, 1, &survivors));
    onecclCommDestroy(comm);
    ck_assert_uint_eq(sum_members(survivors, rank, 1), (1U << last) - 1);
    ++*count;
    await_count(count, 2 * plan->size);
    expect_success(onecclCommDestroy(survivors));
}

START_TEST(a_rank_that_was_left_out_does_not_go_on_alone)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++)
        run((struct plan){0}, LAYOUTS[i], hang_and_return);
}
END_TEST

static void wait_in_vain(onecclComm_t comm, int rank, void *context)
{
    onecclComm_t survivors;

    comm->settings.timeout.fail_ns = 20 * NS_PER_MS;
    await_count(context, rank == 2 ? 2 : 0);
    for (int i = 0; i < 2; i++)
        expect_failure(cclCommShrink(comm, NULL, 0, &survivors), onecclError, "waiting for rank 2");
    ++*(atomic_int *)context;
}

START_TEST(a_timeout_names_the_late_rank_and_fails_that_too)
{
    atomic_int count = 0;

    team_run(3, wait_in_vain, &count);
}
END_TEST

static void shrink_or_abort(int index, void *context)
{
    onecclComm_t *comms = context, survivors;

    if (index == 0) {
        expect_failure(cclCommShrink(comms[0], NULL, 0, &survivors), onecclError, "aborted");
        return;
    }
    while (!segment_publication(&comms[1]->segment, 0)->bytes)
        usleep(200);
    expect_success(onecclCommAbort(comms[0]));
    expect_success(cclCommShrink(comms[1], NULL, 0, &survivors));
    ck_assert_int_eq(size_of(survivors), 1);
    expect_success(onecclCommDestroy(survivors));
    expect_success(onecclCommDestroy(comms[1]));
}

START_TEST(an_abort_ends_a_shrink_and_the_others_go_on)
{
    onecclComm_t comms[2];

    expect_success(onecclCommInitAll(comms, 2, NULL));
    threads_run(2, shrink_or_abort, comms);
}
END_TEST

static void fail_to_make_it(onecclComm_t comm, int rank, void *context)
{
    onecclComm_t survivors;

    ++*(atomic_int *)context;
    await_count(context, 3);
    if (rank == 0) {
        setenv("CCL_KERNELS", "none", 1);
        ++*(atomic_int *)context;
    }
    await_count(context, 4);
    expect_failure(cclCommShrink(comm, NULL, 0, &survivors), onecclInvalidArgument, "CCL_KERNELS");
}

START_TEST(a_fault_that_lasts_fails_all_ranks_with_its_cause)
{
    atomic_int count = 0;

    team_run(3, fail_to_make_it, &count);
}
END_TEST

static void misuse(onecclComm_t comm, int rank, void *context)
{
    onecclComm_t survivors;

    (void)context;
    expect_refusal(cclCommShrink(NULL, NULL, 0, &survivors), "comm is NULL");
    expect_refusal(cclCommShrink(comm, NULL, 0, NULL), "survivors is NULL");
    expect_refusal(cclCommShrink(comm, NULL, 1, &survivors), "exclude is NULL");
    expect_refusal(cclCommShrink(comm, &rank, -1, &survivors), "exclude_count is -1");
    expect_refusal(cclCommShrink(comm, &(int){2}, 1, &survivors), "the ranks are 0 to 1");
    expect_refusal(cclCommShrink(comm, &rank, 1, &survivors), "an excluded rank makes no call");
    expect_success(onecclGroupStart());
    expect_failure(cclCommShrink(comm, NULL, 0, &survivors), onecclInvalidUsage, "group");
    expect_success(onecclGroupEnd());
}

START_TEST(bad_arguments_are_refused)
{
    team_run(2, misuse, NULL);
}
END_TEST

SUITE(shrink, one_shrink_leaves_out_all_that_have_died, survivors_of_random_deaths_agree,
      a_healthy_communicator_can_be_shrunk_again_and_again_and_stays_usable,
      a_rank_that_was_left_out_does_not_go_on_alone,
      a_timeout_names_the_late_rank_and_fails_that_too, an_abort_ends_a_shrink_and_the_others_go_on,
      a_fault_that_lasts_fails_all_ranks_with_its_cause, bad_arguments_are_refused)
