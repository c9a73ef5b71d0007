#include "support/suite.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Only there to end a hang: no test may depend on how fast the machine is. */
enum {
    TIMEOUT_SECONDS = 300
};

static SRunner *runner;

void suite_register(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *tcase = tcase_create(name);

    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    for (; *tests; tests++)
        tcase_add_test(tcase, *tests);
    suite_add_tcase(suite, tcase);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

int main(int argc, char **argv)
{
    char tap[PATH_MAX];

    (void)argc;
    snprintf(tap, sizeof tap, "%s.tap", argv[0]);
    srunner_set_tap(runner, tap);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
