#include "base/coll/tuning_rules.h"

#include "base/array.h"
#include "support/suite.h"

static struct tuning_rules parsed(const char *text)
{
    struct tuning_rules rules;
    struct error error;

    ck_assert_msg(tuning_rules_parse(text, &rules, &error) == 0, "%s", error.text);
    return rules;
}

static uint64_t digest_of(const char *text)
{
    struct tuning_rules rules = parsed(text);

    return tuning_rules_digest(&rules);
}

START_TEST(an_entry_has_a_collective_a_range_and_an_algorithm)
{
    struct tuning_rules rules = parsed("allreduce:0-8K=oneshot,allgather=ring,broadcast:1M-=chain");

    ck_assert_int_eq(rules.count, 3);
    ck_assert_int_eq(rules.rules[0].kind, CALL_ALLREDUCE);
    ck_assert_int_eq(rules.rules[0].algorithm, ALGORITHM_ID_ONESHOT);
    ck_assert_uint_eq(rules.rules[0].max_bytes, 8192);
    ck_assert_uint_eq(rules.rules[1].min_bytes, 0);
    ck_assert_uint_eq(rules.rules[1].max_bytes, SIZE_MAX);
    ck_assert_uint_eq(rules.rules[2].min_bytes, 1 << 20);
    ck_assert_uint_eq(rules.rules[2].max_bytes, SIZE_MAX);
}
END_TEST

START_TEST(only_the_meaning_counts_in_the_digest)
{
    uint64_t digest = digest_of("reduce-scatter:0-1K=zero-copy");

    ck_assert_uint_eq(digest_of(" Reduce_Scatter : 0 - 1024 = ZERO_COPY ,\r\n"), digest);
    ck_assert_uint_ne(digest_of("reduce-scatter:0-2K=zero-copy"), digest);
    ck_assert_uint_ne(digest_of("reduce-scatter:0-1K=oneshot"), digest);
    ck_assert_uint_eq(digest_of(NULL), digest_of(""));
}
END_TEST

START_TEST(a_bad_entry_is_named)
{
    static const char *const CASES[][2] = {
        {"allreduce", "'allreduce' is not COLLECTIVE"},
        {"sum=oneshot", "'sum' is not a collective"},
        {"split=oneshot", "'split' is not a collective"},
        {"allreduce=fast",
         "for allreduce, choose from: oneshot two-level cuda-ipc zero-copy twoshot"},
        {"allreduce:8K=oneshot", "a range needs its lower end and a dash"},
        {"allreduce:x-8=oneshot", "'x' is not a size"},
        {"allreduce:2K-1K=oneshot", "2K-1K runs backwards"},
    };
    struct tuning_rules rules;
    struct error error, many = {""};

    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        ck_assert_int_eq(tuning_rules_parse(CASES[i][0], &rules, &error), -1);
        assert_contains(error.text, CASES[i][1]);
    }
    for (int i = 0; i <= TUNING_MAX_RULES; i++)
        error_append(&many, "reduce=rsag,");
    ck_assert_int_eq(tuning_rules_parse(many.text, &rules, &error), -1);
    assert_contains(error.text, "CCL_TUNING: it has more than 64 entries");
}
END_TEST

SUITE(tuning_rules, an_entry_has_a_collective_a_range_and_an_algorithm,
      only_the_meaning_counts_in_the_digest, a_bad_entry_is_named)
