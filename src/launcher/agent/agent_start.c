/* Start-up: from JOB and RANKMAP to a host that is ready for START. */
#include <stdlib.h>
#include <unistd.h>

#include "launcher/agent/agent_state.h"
#include "launcher/agent/plan_report.h"
#include "runtime/env/exit_status.h"
#include "runtime/env/program.h"

void agent_on_job(struct agent *agent, struct message *message)
{
    struct host_resources resources;
    struct error error;

    message_keep(&agent->job, message);
    process_limits_apply(&agent->job.job.limits, &error);
    if (error.text[0])
        agent_warn(agent, error.text);
    if (host_probe(&agent->host, &agent->job.job, agent->host_index, &resources, &error) < 0) {
        agent_fail(agent, EXIT_OWN_ERROR, &error);
        agent->phase = FINISHED;
        return;
    }
    agent_send(agent, (struct message){.type = MESSAGE_RESOURCES, .resources = resources});
    agent->phase = AWAITING_RANKMAP;
}

static int open_services(struct agent *agent, struct error *error)
{
    struct host *host = &agent->host;
    struct ranks *ranks = &agent->ranks;

    ranks->host = host;

    ranks->directory = agent->directory->path;
    ranks->stdio = &agent->stdio;
    ranks->status = &agent->status;
    if (ranks_open(ranks, error) < 0 ||
        session_dir_make(agent->directory, &agent->directory_locks, error) < 0 ||
        rank_stdio_open(&agent->stdio, &agent->reactor, host, &agent->conn, error) < 0 ||
        status_reader_open(&agent->status, &agent->reactor, host->job, host->world_ranks,
                           host->plan.rank_count, host->world_size, error) < 0)
        return -1;
    ranks->pmi = pmi_create(&agent->reactor, host, agent->directory, &agent->conn, error);
    return ranks->pmi ? 0 : -1;
}

/* A local agent stays where it is if it can, since that needs neither a name nor a permission. */
static int find_program(const struct host *host, const struct job_app *given, struct host_app *app,
                        struct error *error)
{
    const char *directory = app->working_directory;
    bool moves = given->working_directory || host->is_remote || host->job->app_count > 1;

    if (moves && !directory) {
        error_format(error, "cclrun's working directory has been removed");
        return EXIT_OWN_ERROR;
    }
    if (moves && chdir(directory) < 0) {
        error_format_errno(error, "cannot enter the working directory %.512s", directory);
        return EXIT_OWN_ERROR;
    }
    return program_find(app->arguments[0] ?: "", environment_find(app->environment, "PATH"),
                        app->program, error);
}

/* Does all that can fail before a rank is started. Returns 0, or the status for cclrun. */
static int prepare(struct agent *agent, struct error *error)
{
    const struct host *host = &agent->host;
    int status = 0;

    for (int i = 0; status == 0 && i < host->job->app_count; i++)
        if (host->apps[i])
            status = find_program(host, &host->job->apps[i], host->apps[i], error);
    if (status == 0 && open_services(agent, error) < 0)
        status = EXIT_OWN_ERROR;
    return status;
}

void agent_on_rankmap(struct agent *agent, struct message *message)
{
    struct host *host = &agent->host;
    struct error error;
    char *report = NULL;
    int status = EXIT_OWN_ERROR;

    message_keep(&agent->rankmap, message);
    if (host_plan(host, &agent->rankmap.rankmap, &error) == 0)
        report = plan_report_host(host, host->job->report_form, &error);
    if (report)
        status = host->job->dry_run ? 0 : prepare(agent, &error);
    if (status != 0) {
        agent_fail(agent, status, &error);
    } else {
        if (host->plan.warnings)
            agent_warn(agent, host->plan.warnings);
        agent_send(agent, (struct message){.type = MESSAGE_PLAN, .text = report});
    }
    agent->phase = status != 0 || host->job->dry_run ? FINISHED : AWAITING_START;
    free(report);
}
