#include "launcher/cli/options.h"

#include "base/array.h"
#include "support/suite.h"

static struct options options;
static struct error error;

START_TEST(options_end_at_the_program)
{
    static const char *const words[] = {"-x", "A=-n", "-w", "0", "-x", "B", "app", "-n", "", NULL};

    ck_assert_int_eq(options_parse(&options, words, NULL, &error), 0);
    ck_assert_int_eq(options.rank_count, 0);
    ck_assert_int_eq(options.worker_count, 0);
    ck_assert_uint_eq(options.exports.count, 2);
    ck_assert_str_eq(options.exports.entries[0], "A=-n");
    ck_assert_ptr_eq(options.command, &words[6]);
    options_free(&options);
}
END_TEST

START_TEST(a_number_has_many_spellings)
{
    static const char *const cases[][6] = {
        {"-n", "4", "app"}, {"-np", "4", "app"}, {"--np", "4", "app"},
        {"-n4", "app"},     {"--np=4", "app"},   {"-n", "4", "--", "-app", ":"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        ck_assert_int_eq(options_parse(&options, cases[i], NULL, &error), 0);
        ck_assert_int_eq(options.rank_count, 4);
        assert_contains(options.command[0], "app");
        options_free(&options);
    }
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const struct {
        const char *words[4];
        const char *message;
    } cases[] = {
        {{NULL}, "no program to run"},
        {{""}, "name is empty"},
        {{"-n"}, "-n needs an argument"},
        {{"-n", "app"}, "-n: 'app' is not a whole number from 1 to 1048576"},
        {{"--workers=257", "app"}, "--workers: '257' is not a whole number from 0 to 256"},
        {{"-x", "=1", "app"}, "-x: '=1' names no variable"},
        {{"--worker-affinity=", "app"}, "the argument is empty"},
        {{"--dry-run=1"}, "--dry-run takes no argument"},
        {{"--wrokers=2", "app"}, "unknown option --wrokers; did you mean --workers?"},
        {{"--frobnicate", "app"}, "unknown option --frobnicate; see cclrun --help"},
        {{"--tee=3", "app"}, "--tee is torchrun's"},
        {{"--status", "-l"}, "--status takes a PID at most, and no option but"},
        {{"---", "app"}, "unknown option ---"},
        {{"--json", "app"}, "--json needs --dry-run"},
        {{"--topology", "pu:2", "app"}, "--topology needs --dry-run"},
        {{"app", ":"}, "put -- before the program"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        ck_assert_int_eq(options_parse(&options, cases[i].words, NULL, &error), -1);
        assert_contains(error.text, cases[i].message);
        options_free(&options);
    }
}
END_TEST

SUITE(options, options_end_at_the_program, a_number_has_many_spellings, mistakes_are_named)
