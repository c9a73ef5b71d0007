/* Start-up: from the hosts' RESOURCES, through the rank map, to START. */
#include <stdlib.h>
#include <string.h>

#include "launcher/front/job_state.h"
#include "launcher/hosts/rankmap.h"
#include "runtime/env/exit_status.h"

/* Containers may all have one name, and PMIx distinguishes hosts by nothing else. */
static int make_names_unique(struct job *job, struct error *error)
{
    struct host_list seen = {0};
    int result = 0;

    for (int i = 0; result == 0 && i < job->request.host_count; i++) {
        struct job_host *host = &job->hosts[i];

        for (char *name;
             hosts_find(&seen, host->name) && asprintf(&name, "%s-%d", host->name, i) > 0;
             host->name = name)
            free((char *)host->name);
        result = hosts_find(&seen, host->name)
                     ? error_no_memory(error)
                     : hosts_add(&seen, host->name, (struct host_details){0}, error);
    }
    hosts_free(&seen);
    return result;
}

static void send_rankmap(struct job *job)
{
    int host_count = job->request.host_count;
    struct job_rankmap rankmap = {job->hosts, host_count,
                                host_count == 1 ? "127.0.0.1" : job->master_address ?: job->hosts[0].name,
                                job->master_port, job->request.local_host};
    struct error error;

    if (make_names_unique(job, &error) < 0 ||
        rankmap_assign(job->hosts, host_count, &job->request.ranks, &error) < 0) {
        job_fail(job, EXIT_OWN_ERROR, error.text);
        return;
    }
    job->host_of_rank = job_hosts_invert(job->hosts, host_count);
    if (!job->host_of_rank) {
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
        return;
    }
    job->rank_count = job_hosts_ranks_before(job->hosts, host_count);
    job_enter(job, STAGE_PLANNING);
    job_send(job, (struct message){.type = MESSAGE_RANKMAP, .host = ALL_HOSTS, .rankmap = rankmap});
}

/* Returns false without memory. */
static bool copy_text(const char *text, const char **copy)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

/* Most programs never use the port, so a full range does not fail the job. One that does must not
 * listen outside the range, where a firewall would make it hang. */
static void note_master_port(struct job *job, int port)
{
    const struct jobspec *spec = job->request.spec;

    if (port == 0 || spec->last_port == 0 || (port >= spec->first_port && port <= spec->last_port))
        job->master_port = port;
    else
        job_warn(job, job_host_name(job, 0),
                 "no port of --port-range is free, so MASTER_PORT is not set");
}

static bool note_resources(struct job *job, int host_index, const struct host_resources *resources)
{
    struct job_host *host = &job->hosts[host_index];

    host->rank_count = resources->default_rank_count;
    if (host_index == 0)
        note_master_port(job, resources->free_port);
    return copy_text(job->request.hosts ? job->request.hosts[host_index].name : resources->name,
                     &host->name) &&
           copy_text(resources->interface, &host->interface) &&
           (host_index > 0 || copy_text(resources->address, &job->master_address));
}

bool job_on_resources(struct job *job, const struct message *message)
{
    if (!note_resources(job, message->host, &message->resources))
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (job_advance(job, message->host))
        send_rankmap(job);
    return true;
}

static int check_interactive(const struct job *job, int world_rank, struct error *error)
{
    if (world_rank >= job->rank_count)
        return error_set(error, "--interactive is %d, but the last rank is %d", world_rank,
                         job->rank_count - 1);

    int host_index = job_host_of(job, world_rank);
    if (host_index == job->request.local_host)
        return 0;
    error_format(
        error,
        "--interactive is %d, but that rank is on %s, and only a local rank can have the terminal",
        world_rank, job_host_name(job, host_index));
    return error_remedy(error, "run cclrun on that host, or attach a debugger to the rank there");
}

static int prepare_start(struct job *job, struct error *error)
{
    const struct job_stdio *stdio = &job->request.spec->stdio;

    if (stdio->is_interactive && check_interactive(job, stdio->interactive_rank, error) < 0)
        return -1;
    job->ranks = calloc((size_t)job->rank_count, sizeof *job->ranks);
    job->usages = calloc((size_t)job->rank_count, sizeof *job->usages);
    if (!job->ranks || !job->usages ||
        root_cause_open(&job->root_cause, job->hosts, job->rank_count) < 0)
        return error_no_memory(error);
    return job->actions.begin(job->actions.context, job->rank_count, error);
}

static void start(struct job *job)
{
    const struct jobspec *spec = job->request.spec;
    struct error error;

    if (!spec->dry_run && prepare_start(job, &error) < 0) {
        job_fail(job, EXIT_OWN_ERROR, error.text);
        return;
    }
    if (spec->report_form != REPORT_NONE)
        job->actions.report(job->actions.context, (const char *const *)job->reports, job->hosts,
                            job->request.host_count);
    job_enter(job, spec->dry_run ? STAGE_OVER : STAGE_RUNNING);
    job->outcome.has_started = !spec->dry_run;
    if (!spec->dry_run)
        job_send(job, (struct message){.type = MESSAGE_START, .host = ALL_HOSTS});
}

bool job_on_plan(struct job *job, const struct message *message)
{
    job->reports[message->host] = strdup(message->text);
    if (!job->reports[message->host])
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (job_advance(job, message->host))
        start(job);
    return true;
}
