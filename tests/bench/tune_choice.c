#include "bench/tune_choice.h"

#include <stdlib.h>
#include <string.h>

#include "support/suite.h"

enum {
    MAX_CELLS = 4 * TUNING_MAX_RULES
};

static struct tune_cell cells[MAX_CELLS];
static int cell_count;
static int dropped;

static struct tune_cell *add_cell(enum call_kind kind, size_t bytes)
{
    cells[cell_count] = (struct tune_cell){.kind = kind, .bytes = bytes};
    return &cells[cell_count++];
}

static struct pass_speedups steady(double speedup)
{
    struct pass_speedups speedups = {TUNE_ROUNDS};

    for (int placement = 0; placement < TUNE_PLACEMENTS; placement++)
        for (int round = 0; round < TUNE_ROUNDS; round++)
            speedups.rounds[placement][round] = speedup;
    return speedups;
}

static void record(struct tune_cell *cell, enum algorithm_id id, double speedup)
{
    for (int pass = 0; pass < TUNE_PASSES; pass++)
        tune_record_pass(&cell->candidates[id], steady(speedup));
}

/* Also checks that libccl would read the value as it was meant. */
static const char *value(void)
{
    static char text[1 << 14];
    struct tuning_rules rules, parsed;
    struct error error;

    text[0] = '\0';
    FILE *stream = fmemopen(text, sizeof text, "w");
    dropped = tune_choose(cells, cell_count, &rules);
    tune_print_rules(&rules, stream);
    ck_assert_int_eq(fclose(stream), 0);
    ck_assert_msg(tuning_rules_parse(text, &parsed, &error) == 0, "%s", error.text);
    ck_assert_int_eq(parsed.count, rules.count);
    cell_count = 0;
    return text;
}

START_TEST(a_rule_reaches_halfway_to_the_sizes_that_were_not_won)
{
    record(add_cell(CALL_ALLREDUCE, 0), ALGORITHM_ID_TWOSHOT, 2);
    record(add_cell(CALL_ALLREDUCE, 1000), ALGORITHM_ID_TWOSHOT, 2);
    record(add_cell(CALL_ALLREDUCE, 2048), ALGORITHM_ID_TWOSHOT, 1.05);
    record(add_cell(CALL_ALLREDUCE, 4096), ALGORITHM_ID_TWOSHOT, 1.2);
    add_cell(CALL_ALLREDUCE, 8192);
    record(add_cell(CALL_ALLREDUCE, 1 << 20), ALGORITHM_ID_TWOSHOT, 1.2);
    record(add_cell(CALL_ALLREDUCE, 3UL << 30), ALGORITHM_ID_TWOSHOT, 1.2);
    record(add_cell(CALL_REDUCE, 8), ALGORITHM_ID_TWOSHOT, 1.2);
    record(add_cell(CALL_BARRIER, 0), ALGORITHM_ID_ONESHOT, 1.2);
    ck_assert_str_eq(value(), "allreduce:0-1431=twoshot,allreduce:2897-5792=twoshot,"
                              "allreduce:92682-3G=twoshot,reduce:8-8=twoshot,barrier=oneshot");
}
END_TEST

/* The last pass is as given, and the others are clear wins. */
static const char *value_after(struct pass_speedups last)
{
    struct candidate *candidate = &add_cell(CALL_REDUCE, 8)->candidates[ALGORITHM_ID_TWOSHOT];

    for (int pass = 1; pass < TUNE_PASSES; pass++)
        tune_record_pass(candidate, steady(3));
    tune_record_pass(candidate, last);
    return value();
}

START_TEST(a_win_is_clear_and_repeated_in_both_placements)
{
    ck_assert_str_eq(value_after(steady(1.09)), "");
    ck_assert_double_eq(cells[0].candidates[ALGORITHM_ID_TWOSHOT].speedup, 1.09);
    for (int placement = 0; placement < TUNE_PLACEMENTS; placement++) {
        struct pass_speedups speedups = steady(2);

        speedups.rounds[placement][3] = 0.1;
        ck_assert_str_eq(value_after(speedups), "reduce:8-8=twoshot");
        speedups.rounds[placement][0] = 0.99;
        ck_assert_str_eq(value_after(speedups), "");
    }
}
END_TEST

START_TEST(a_pass_may_end_after_two_lost_rounds)
{
    struct pass_speedups speedups = {1, {{2, 2}, {0.5, 0.75}}};

    ck_assert(!tune_has_lost(&speedups));
    speedups.count = 2;
    ck_assert(tune_has_lost(&speedups));
    ck_assert_str_eq(value_after(speedups), "");
    ck_assert_double_eq(cells[0].candidates[ALGORITHM_ID_TWOSHOT].speedup, 0.625);
}
END_TEST

START_TEST(an_outlier_of_the_default_wins_nothing)
{
    struct pass_speedups speedups = steady(1.01);

    speedups.rounds[0][2] = speedups.rounds[1][2] = 1000;
    ck_assert_str_eq(value_after(speedups), "");
}
END_TEST

START_TEST(a_range_is_split_only_for_a_clearly_faster_winner)
{
    static const double ring[] = {1.4, 1.55, 2};

    for (size_t i = 0; i < 3; i++) {
        struct tune_cell *cell = add_cell(CALL_ALLGATHER, 8 << i);

        record(cell, ALGORITHM_ID_ALLGATHER_DIRECT, 1.5);
        record(cell, ALGORITHM_ID_ALLGATHER_RING, ring[i]);
    }
    ck_assert_str_eq(value(), "allgather:8-22=direct,allgather:23-32=ring");
}
END_TEST

START_TEST(the_rules_that_gain_least_are_left_out)
{
    for (size_t i = 1; i <= TUNING_MAX_RULES + 2; i++) {
        bool is_least = i == 2 || i == TUNING_MAX_RULES + 2;

        record(add_cell(CALL_REDUCE, 2 * i), ALGORITHM_ID_TWOSHOT, is_least ? 1.2 : 2);
        add_cell(CALL_REDUCE, 2 * i + 1);
    }

    const char *text = value();
    ck_assert_int_eq(dropped, 2);
    assert_contains(text, "reduce:2-2=twoshot,reduce:6-6=twoshot,");
    ck_assert_str_eq(strrchr(text, ','), ",reduce:130-130=twoshot");
}
END_TEST

SUITE(tune_choice, a_rule_reaches_halfway_to_the_sizes_that_were_not_won,
      a_win_is_clear_and_repeated_in_both_placements, a_pass_may_end_after_two_lost_rounds,
      an_outlier_of_the_default_wins_nothing, a_range_is_split_only_for_a_clearly_faster_winner,
      the_rules_that_gain_least_are_left_out)
