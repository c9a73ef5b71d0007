/* cclrun: starts the ranks of a parallel job, and sees the job to its end. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "config.h"
#include "launcher/exit_status.h"
#include "launcher/front.h"
#include "launcher/option_table.h"
#include "launcher/visit.h"

/* Otherwise a pipe or socket of ours would become a standard stream. */
static int fill_closed_streams(struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return error_errno(error, "cannot open /dev/null");
    return 0;
}

static void warn(const char *text)
{
    fprintf(stderr, "cclrun: %s\n", text);
}

static int inform(const struct options *options, struct error *error)
{
    if (options->help)
        option_table_print_help(stdout);
    else
        puts("cclrun (" PACKAGE_NAME ") " PACKAGE_VERSION);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : error_errno(error, "cannot write to stdout");
}

static int launch(const struct options *options, struct error *error)
{
    struct description description;
    int status = description_make(&description, options, (const char *const *)environ, warn, error);

    if (status == 0)
        status = front_run(options, &description);
    description_free(&description);
    return status;
}

static int act(const struct options *options, struct error *error)
{
    if (options->help || options->version)
        return inform(options, error);
    if (options->status)
        return options->status_pid ? visit_job(options->status_pid, error) : visit_all_jobs(error);
    return launch(options, error);
}

int main(int argc, char **argv)
{
    struct options options = {0};
    struct error error;
    int status = fill_closed_streams(&error);

    if (status == 0)
        status = options_parse(&options, (const char *const *)argv + (argc > 0),
                               (const char *const *)environ, &error);
    if (status == 0)
        status = act(&options, &error);
    options_free(&options);
    if (status >= 0)
        return status;
    error_print(&error, "cclrun", stderr);
    return EXIT_OWN_ERROR;
}
