#include "coll/core/contention.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/suite.h"

static const int64_t SLICE_NS = 3 * NS_PER_MS;

/* A thread that yields whenever it may, and loses a slice each time. Returns the time lost. */
static int64_t lose_yields(struct contention *contention, int64_t *now_ns, int64_t end_ns)
{
    int64_t lost_ns = 0;

    for (; *now_ns < end_ns; lost_ns += SLICE_NS) {
        contention_record_yield(contention, *now_ns, *now_ns + SLICE_NS, true);
        *now_ns = contention->until_ns;
    }
    return lost_ns;
}

static void yield_promptly(struct contention *contention, int64_t *now_ns, int64_t end_ns)
{
    for (; *now_ns < end_ns; *now_ns += 10 * NS_PER_US)
        contention_record_yield(contention, *now_ns, *now_ns + 10 * NS_PER_US, false);
}

START_TEST(lasting_contention_costs_few_slices_and_its_end_is_seen_soon)
{
    struct contention contention = {0};
    int64_t now_ns = NS_PER_SECOND;

    ck_assert_int_lt(lose_yields(&contention, &now_ns, 11 * NS_PER_SECOND), NS_PER_SECOND / 5);
    ck_assert(contention_is_high(&contention, 11 * NS_PER_SECOND - 1));
    ck_assert(!contention_is_high(&contention, 11 * NS_PER_SECOND + NS_PER_SECOND / 2));
}
END_TEST

START_TEST(a_single_lost_yield_is_soon_forgotten)
{
    struct contention contention = {0};
    int64_t now_ns = NS_PER_SECOND;

    lose_yields(&contention, &now_ns, 3 * NS_PER_SECOND);
    for (int event = 0; event < 5; event++) {
        yield_promptly(&contention, &now_ns, now_ns + 50 * NS_PER_MS);
        contention_record_yield(&contention, now_ns, now_ns + SLICE_NS, true);
        ck_assert(!contention_is_high(&contention, now_ns + 2 * SLICE_NS));
    }
}
END_TEST

START_TEST(ranks_that_began_apart_yield_again_together)
{
    struct contention first = {0}, second = {0};
    int64_t first_ns = NS_PER_SECOND, second_ns = NS_PER_SECOND + 77777777;

    lose_yields(&first, &first_ns, 5 * NS_PER_SECOND);
    lose_yields(&second, &second_ns, 5 * NS_PER_SECOND);
    ck_assert_int_eq(first.until_ns, second.until_ns);
}
END_TEST

static void *compute(void *is_over)
{
    while (!atomic_load((atomic_bool *)is_over))
        continue;
    return NULL;
}

/* Otherwise it would yield until the test's time limit. */
START_TEST(a_thread_stops_yielding_to_one_that_computes_and_starts_again)
{
    atomic_bool is_over = false;
    pthread_t thread;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, compute, &is_over), 0);
    while (contention_yield())
        continue;
    is_over = true;
    pthread_join(thread, NULL);
    while (!contention_yield())
        continue;
}
END_TEST

SUITE(contention, lasting_contention_costs_few_slices_and_its_end_is_seen_soon,
      a_single_lost_yield_is_soon_forgotten, ranks_that_began_apart_yield_again_together,
      a_thread_stops_yielding_to_one_that_computes_and_starts_again)
