#include "support/suite.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Only there to end a hang: no test may depend on how fast the machine is. */
enum {
    TIMEOUT_SECONDS = 300
};

static SRunner *runner;

/* Check cannot skip a test, so it never hears of these. */
static struct skip {
    const char *suite, *test, *reason;
    struct skip *next;
} * skips;

static void add_skips(const char *name, const TTest *const *tests, const char *reason)
{
    for (; *tests; tests++) {
        struct skip *skip = malloc(sizeof *skip);

        if (!skip)
            abort();
        *skip = (struct skip){name, (*tests)->name, reason, skips};
        skips = skip;
    }
}

/* Puts the skipped tests before the plan, "1..N", with which Check ends the file. */
static int report_skips(const char *tap, int count)
{
    FILE *file = fopen(tap, "r+e");

    if (!file)
        return -1;
    int result = fseek(file, -snprintf(NULL, 0, "1..%d\n", count), SEEK_END);
    for (const struct skip *skip = skips; skip; skip = skip->next)
        fprintf(file, "ok %d - %s:%s # SKIP %s\n", ++count, skip->suite, skip->test, skip->reason);
    fprintf(file, "1..%d\n", count);
    return fclose(file) == 0 ? result : -1;
}

static void add_suite(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *tcase = tcase_create(name);

    tcase_set_tags(tcase, name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    for (; *tests; tests++)
        tcase_add_test(tcase, *tests);
    suite_add_tcase(suite, tcase);
    srunner_add_suite(runner, suite);
}

void suite_register(const char *name, const TTest *const *tests, const char *reason_to_skip)
{
    if (!runner)
        runner = srunner_create(NULL);
    if (reason_to_skip)
        add_skips(name, tests, reason_to_skip);
    else
        add_suite(name, tests);
}

int main(int argc, char **argv)
{
    char tap[PATH_MAX];

    (void)argc;
    snprintf(tap, sizeof tap, "%s.tap", argv[0]);
    srunner_set_tap(runner, tap);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    if (skips && report_skips(tap, srunner_ntests_run(runner)) < 0) {
        perror(tap);
        failed++;
    }
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
