/* What every Check program shares. A test file names its tests once, at its end:
 *
 *     SUITE(numlist, ranges_expand, junk_is_refused)
 *
 * and main() runs every suite that was linked in. Results also go to PROGRAM.tap.
 * CK_RUN_SUITE=numlist runs one suite. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>
#include <string.h>

/* `tests` ends with NULL. */
void suite_register(const char *name, const TTest *const *tests);

#define SUITE(name, ...)                                                  \
    __attribute__((constructor)) static void register_##name(void)        \
    {                                                                     \
        suite_register(#name, (const TTest *const[]){__VA_ARGS__, NULL}); \
    }

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "\"%s\" is not in \"%s\"", part, text)

#endif
