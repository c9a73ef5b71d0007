#include "launcher/hosts/rankfile.h"

#include "base/array.h"
#include "base/error.h"
#include "launcher/hosts/rankfile_properties.h"
#include "support/random.h"
#include "support/suite.h"

START_TEST(random_files_keep_the_properties)
{
    static const char *const HOSTS[] = {"a",  "B",      "+n1", "+n7",   "u@a",
                                        "-a", "n[1-2]", "a:2", "[::1]", "a;b"};
    static const char *const GAPS[] = {" ", " ", "\t", "\xc2\xa0", "  ", "=", ""};
    static const char *const ENDS[] = {"\n", "\r\n", "\r", " # c\n", "\n\n", ""};
    uint64_t seed = 1;

#define ANY(list) (list)[random_below(&seed, ARRAY_LENGTH(list))]
    for (int round = 0; round < 5000; round++) {
        struct error file = {""};

        for (int rank = (int)random_below(&seed, 4); rank >= 0; rank--)
            error_append(&file, "rank%s%d=%s%sslot=0:1%s", ANY(GAPS),
                         rank + !random_below(&seed, 30), ANY(HOSTS), ANY(GAPS), ANY(ENDS));

        const char *fault = rankfile_check_properties(file.text);
        if (fault)
            ck_abort_msg("%s: %s", fault, file.text);
    }
}
END_TEST

/* As it is passed to the planner, or the error. */
static const char *slot_of(const char *text)
{
    static struct error result;
    struct rankfile rankfile = {0};
    char line[80];

    snprintf(line, sizeof line, "rank 0=a slot=%s", text);
    if (rankfile_parse(&rankfile, "file", line, &result) == 0)
        snprintf(result.text, sizeof result.text, "%s", rankfile.slots.entries[0]);
    rankfile_free(&rankfile);
    return result.text;
}

START_TEST(blanks_do_not_join_numbers)
{
    ck_assert_str_eq(slot_of(" 1 : 10, 12 - 13 "), "1:10,12-13");
    assert_contains(slot_of("1 2"), "put a comma between cores");
    assert_contains(slot_of("0:1 \t1:2"), "put a comma between cores");
}
END_TEST

START_TEST(a_comma_does_not_separate_packages)
{
    ck_assert_str_eq(slot_of("0:0,1;1:0,1"), "0:0,1;1:0,1");
    ck_assert_str_eq(slot_of("0,1:2-3:0,1"), "0,1:2-3:0,1");
    assert_contains(slot_of("0:0-1,1:0-1"), "put a semicolon between packages");
    assert_contains(slot_of("0:0;1:*, 2:*"), "put a semicolon between packages");
}
END_TEST

SUITE(rankfile, random_files_keep_the_properties, blanks_do_not_join_numbers,
      a_comma_does_not_separate_packages)
