/* cclrun: starts the ranks of a parallel job, and sees the job to its end. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/escape.h"
#include "config.h"
#include "launcher/cli/option_table.h"
#include "launcher/front/front.h"
#include "launcher/front/offline_plan.h"
#include "launcher/method/method.h"
#include "launcher/os/initial_affinity.h"
#include "launcher/overlay/daemon.h"
#include "launcher/stack/dump.h"
#include "launcher/status/client.h"
#include "runtime/env/exit_status.h"
#include "runtime/env/shell.h"

/* Otherwise a pipe or socket of ours would become a standard stream. */
static int open_closed_stdio(struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return error_errno(error, "cannot open /dev/null");
    return 0;
}

/* Functions of libpmix have frames of more than 100 KiB, and its threads have stacks of this size
 * too. */
static int check_stack_limit(struct error *error)
{
    enum {
        NEEDED_KIB = 512
    };
    struct rlimit limit;

    if (getrlimit(RLIMIT_STACK, &limit) < 0 || limit.rlim_cur >> 10 >= NEEDED_KIB)
        return 0;
    return error_set(error, "the stack limit (ulimit -s) is %d KiB, but cclrun needs %d",
                     (int)(limit.rlim_cur >> 10), NEEDED_KIB);
}

static int print_information(const struct options *options, struct error *error)
{
    if (options->help)
        option_table_print_help(stdout);
    else if (options->version)
        puts("cclrun (" PACKAGE_NAME ") " PACKAGE_VERSION);
    else if (shell_print_setup(options->shell, stdout, error) < 0)
        return -1;
    return fflush(stdout) == 0 ? EXIT_SUCCESS : error_errno(error, "cannot write to stdout");
}

/* Before the plan, and so on its stream unless that is for JSON alone. */
static void show_translations(const struct options *options)
{
    FILE *stream = options->dry_run && !options->json ? stdout : stderr;

    for (size_t i = 0; i < options->translations.count; i++)
        escape_print_lines(options->translations.entries[i], "cclrun", stream);
    fflush(stream);
}

static int launch(const struct options *options, struct error *error)
{
    struct jobspec_storage storage;
    struct launch_plan plan = {0};
    int status = jobspec_make(&storage, options, (const char *const *)environ, error);

    if (status == 0)
        status = launch_plan_make(&plan, options, &storage, error);
    for (size_t i = 0; status < 0 && i < options->translations.count; i++)
        error_format_line(error, "%s", options->translations.entries[i]);

    int node = status == 0 ? method_own_node(options, &plan.launch) : 0;
    if (status == 0 && (options->dry_run || options->report_bindings))
        show_translations(options);
    if (status == 0 && options->topology && !host_selection_is_local(&storage.selection))
        status = offline_plan_run(&storage, error);
    else if (status == 0 && node != 0)
        status = daemon_run_as_node(&plan.launch, node, &storage.job, error);
    else if (status == 0)
        status = front_run(options, &storage, &plan);
    launch_plan_free(&plan);
    jobspec_free(&storage);
    return status;
}

static int dispatch(const struct options *options, struct error *error)
{
    if (options->help || options->version || options->print_env)
        return print_information(options, error);
    if (options->status)
        return status_client_show(
            &(struct status_request){options->status_pid, options->json, options->stacks}, error);
    return launch(options, error);
}

int main(int argc, char **argv)
{
    struct options options = {0};
    struct error error;
    int status = open_closed_stdio(&error) ?: check_stack_limit(&error);

    initial_affinity_restore();
    if (status == 0 && argc == 2 && strcmp(argv[1], DAEMON_OPTION) == 0)
        status = daemon_run(&error);
    else if (status == 0 && argc > 2 && strcmp(argv[1], STACK_DUMP_OPTION) == 0)
        stack_dump_run(argv + 2);
    else if (status == 0)
        status = options_parse(&options, (const char *const *)argv + (argc > 0),
                               (const char *const *)environ, &error)
                     ?: dispatch(&options, &error);
    options_free(&options);
    if (status >= 0)
        return status;
    error_print(&error, "cclrun", stderr);
    return EXIT_OWN_ERROR;
}
