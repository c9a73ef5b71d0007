#include "base/error.h"

#include <errno.h>

#include "support/suite.h"

START_TEST(context_cause_and_remedy_print_as_lines)
{
    struct error error;
    char printed[256] = "";
    FILE *stream = fmemopen(printed, sizeof printed, "w");

    errno = ENOENT;
    ck_assert_int_eq(error_errno(&error, "cannot open %s", "x"), -1);
    error_prefix(&error, "rank %d", 3);
    error_remedy(&error, "create it");
    ck_assert_int_eq(errno, ENOENT);
    error_print(&error, "cclrun", stream);
    fclose(stream);
    ck_assert_str_eq(printed, "cclrun: rank 3: cannot open x: No such file or directory\n"
                              "cclrun: create it\n");
}
END_TEST

START_TEST(long_text_is_cut_visibly)
{
    struct error error;

    error_set(&error, "%5000s", "x");
    error_remedy(&error, "more");
    ck_assert_uint_eq(strlen(error.text), sizeof error.text - 1);
    ck_assert_str_eq(error.text + sizeof error.text - 4, "...");
}
END_TEST

SUITE(error, context_cause_and_remedy_print_as_lines, long_text_is_cut_visibly)
