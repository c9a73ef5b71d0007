/* From the hosts' offers to the word to start. */
#include <stdlib.h>
#include <string.h>

#include "launcher/exit_status.h"
#include "launcher/job_state.h"
#include "launcher/layout.h"

static void send_layout(struct job *job)
{
    int host_count = job->request.host_count;
    struct job_layout layout = {job->hosts, host_count,
                                host_count == 1 ? "127.0.0.1" : job->hosts[0].name,
                                job->master_port};
    struct error error;

    if (layout_deal(job->hosts, host_count, &job->request.ranks, &error) < 0) {
        job_fail(job, EXIT_OWN_ERROR, error.text);
        return;
    }
    for (int i = 1; i < host_count; i++)
        job->states[i].first_rank = job->states[i - 1].first_rank + job->hosts[i - 1].rank_count;
    job->rank_count = job_hosts_ranks_before(job->hosts, host_count);
    job_enter(job, STAGE_PLANNING);
    job_send(job, (struct message){.type = MESSAGE_LAYOUT, .host = ALL_HOSTS, .layout = layout});
}

bool job_take_offer(struct job *job, const struct message *message)
{
    const struct host_offer *offer = &message->offer;

    job->hosts[message->host] = (struct job_host){strdup(offer->name), offer->default_rank_count};
    if (message->host == 0)
        job->master_port = offer->free_port;
    if (!job->hosts[message->host].name)
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (job_advance(job, message->host))
        send_layout(job);
    return true;
}

static int get_ready(struct job *job, struct error *error)
{
    const struct job_streams *streams = &job->request.description->streams;

    if (streams->is_interactive && streams->interactive_rank >= job->rank_count)
        return error_set(error, "--interactive is %d, but the last rank is %d",
                         streams->interactive_rank, job->rank_count - 1);
    if (inquiry_open(&job->inquiry, job->hosts, job->rank_count) < 0)
        return error_no_memory(error);
    return job->actions.begin(job->actions.context, job->rank_count, error);
}

static void start(struct job *job)
{
    const struct job_description *description = job->request.description;
    struct error error;

    if (!description->dry_run && get_ready(job, &error) < 0) {
        job_fail(job, EXIT_OWN_ERROR, error.text);
        return;
    }
    if (description->report_form != REPORT_NONE)
        job->actions.report(job->actions.context, (const char *const *)job->reports, job->hosts,
                            job->request.host_count);
    job_enter(job, description->dry_run ? STAGE_OVER : STAGE_RUNNING);
    if (!description->dry_run)
        job_send(job, (struct message){.type = MESSAGE_START, .host = ALL_HOSTS});
}

bool job_take_plan(struct job *job, const struct message *message)
{
    job->reports[message->host] = strdup(message->report);
    if (!job->reports[message->host])
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (job_advance(job, message->host))
        start(job);
    return true;
}
