#include "bench/sizes.h"

#include "base/array.h"
#include "support/suite.h"

static struct sizes sizes;
static struct error error;

START_TEST(ranges_and_units_expand)
{
    static const size_t expected[] = {0, 1, 4, 1000, 2048, 8192, 1 << 20, 3UL << 30, 8};

    ck_assert_int_eq(sizes_parse("0:5,1000,2k:8KiB,1MB,3G,8B", 4, &sizes, &error), 0);
    ck_assert_int_eq(sizes.count, ARRAY_LENGTH(expected));
    ck_assert_mem_eq(sizes.bytes, expected, sizeof expected);
    ck_assert_uint_eq(sizes_largest(&sizes), 3UL << 30);
}
END_TEST

START_TEST(junk_is_refused)
{
    static const char *const junk[] = {"",     "8,", ":8", "8:",    "-1",
                                       "1.5M", "8X", "K",  "1:2:4", "8Ki"};

    for (size_t i = 0; i < ARRAY_LENGTH(junk); i++) {
        ck_assert_msg(sizes_parse(junk[i], 2, &sizes, &error) < 0, "took '%s'", junk[i]);
        assert_contains(error.text, "is not a size");
    }
}
END_TEST

START_TEST(limits_are_named)
{
    char many[2 * (MAX_SIZES + 1)];

    ck_assert_int_eq(sizes_parse("99999999999999999999G", 2, &sizes, &error), -1);
    assert_contains(error.text, "limit of 1T");

    for (size_t i = 0; i < sizeof many; i++)
        many[i] = i % 2 ? ',' : '8';
    many[sizeof many - 1] = '\0';
    ck_assert_int_eq(sizes_parse(many, 2, &sizes, &error), -1);
    assert_contains(error.text, "limit of 1024");
}
END_TEST

SUITE(sizes, ranges_and_units_expand, junk_is_refused, limits_are_named)
