#include "launcher/front/usage_summary.h"

#include <stdlib.h>

#include "base/clock.h"
#include "support/suite.h"

enum {
    MANY = 1000
};

static struct rank_usage usages[MANY];

static struct rank_usage used(int wall_ms, int in_calls_ms)
{
    return (struct rank_usage){(uint64_t)wall_ms * NS_PER_MS, (uint64_t)wall_ms * NS_PER_MS / 2,
                               300 << 10, (uint64_t)in_calls_ms * NS_PER_MS, in_calls_ms > 0};
}

static void expect(int count, const char *part)
{
    char *text = usage_summarize(usages, &(struct job_host){"a", count}, 1);

    assert_contains(text, part);
    ck_assert_uint_lt(strlen(text), 2000);
    free(text);
}

START_TEST(like_ranks_share_a_line_and_the_straggler_is_named)
{
    for (int rank = 0; rank < 4; rank++)
        usages[rank] = used(62000, rank == 2 ? 2000 : 43000 + 100 * rank);
    expect(5, "ranks 0-1,3: wall 62.0 s, CPU 31.0 s, peak memory 300 MiB, in collectives 43.1 s\n"
              "rank 2: wall 62.0 s, CPU 31.0 s, peak memory 300 MiB, in collectives 2.00 s\n"
              "rank 4: no report\n"
              "the others waited 41.1 s for rank 2\n");
    usages[3] = usages[2];
    expect(4, "for ranks 2-3\n");
}
END_TEST

START_TEST(neither_noise_nor_an_early_end_makes_a_straggler)
{
    for (int rank = 0; rank < 4; rank++)
        usages[rank] = used(62000, 40000 + 1000 * rank);
    expect(4, "no rank kept the others waiting");
    usages[0] = used(3000, 2000);
    expect(4, "no rank kept the others waiting");
    usages[0] = used(62000, 0);
    expect(4, "no rank kept the others waiting");
}
END_TEST

START_TEST(a_rank_that_has_died_neither_joins_a_straggler_nor_hides_it)
{
    usages[0] = usages[3] = used(5200, 5000);
    usages[1] = used(1100, 1000);
    usages[2] = used(5200, 10);
    expect(4, "the others waited 4.99 s for rank 2\n");
    usages[1] = used(110, 100);
    usages[2] = used(5200, 3000);
    expect(4, "the others waited 2.00 s for rank 2\n");
}
END_TEST

START_TEST(many_unlike_ranks_give_few_lines)
{
    for (int rank = 0; rank < MANY; rank++)
        usages[rank] = used(1 + rank * rank, rank * 7 % 500);
    expect(MANY, "wall");
}
END_TEST

SUITE(usage_summary, like_ranks_share_a_line_and_the_straggler_is_named,
      neither_noise_nor_an_early_end_makes_a_straggler,
      a_rank_that_has_died_neither_joins_a_straggler_nor_hides_it, many_unlike_ranks_give_few_lines)
