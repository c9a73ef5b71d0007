/* Status queries: first what every rank is doing, and then, if wanted, the stacks of some. At the
 * time limit the ranks are signalled only after both. */
#include <signal.h>
#include <stdlib.h>

#include "launcher/front/job_state.h"
#include "launcher/status/stacks.h"
#include "launcher/status/text.h"

static void report_absence(struct job *job, const char *absence)
{
    job->actions.status(job->actions.context, &(struct status_report){absence}, true);
    job->wants_stacks = false;
}

static void warn_of_status(struct job *job, const struct status_report *report)
{
    char *lines = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&lines, &bytes);

    if (!stream)
        return;
    if (job->gather.has_seen_libccl)
        status_print_ranks(report, stream);
    if (report->stacks)
        status_print_stacks(report, stream);
    if (fclose(stream) == 0)
        job->actions.warn(job->actions.context, lines);
    free(lines);
}

void job_close_query(struct job *job)
{
    if (job->gather.stage == GATHER_CLOSED)
        return;
    if (job->gather.stage == GATHER_STATUS)
        status_gather_complete(&job->gather);

    struct status_report report = status_gather_report(&job->gather);
    if (job->defers_stop)
        warn_of_status(job, &report);
    job->actions.status(job->actions.context, &report, true);
    status_gather_close(&job->gather);
    job->wants_stacks = false;
    if (job->defers_stop) {
        job->defers_stop = false;
        job_signal_stop(job, SIGTERM);
    }
}

static void ask_for_stacks(struct job *job)
{
    struct buffer ranks = {0};

    status_gather_complete(&job->gather);

    struct status_report report = status_gather_report(&job->gather);
    job->actions.status(job->actions.context, &report, false);
    status_gather_await_stacks(&job->gather, &ranks);
    if (ranks.bytes > 0) {
        job_send(job,
                 (struct message){MESSAGE_GET_STACKS, ALL_HOSTS,
                                  .ranks = {(int *)ranks.data, (int)(ranks.bytes / sizeof(int))}});
        job_perform(job, JOB_START_STACK_TIMER);
    } else {
        job_close_query(job);
    }
    buffer_free(&ranks);
}

void job_query_due(struct job *job)
{
    if (job->gather.stage == GATHER_STATUS && job->wants_stacks)
        ask_for_stacks(job);
    else
        job_close_query(job);
}

void job_check_query(struct job *job)
{
    for (int host = 0; job->gather.stage == GATHER_STATUS && host < job->request.host_count; host++)
        if (job->states[host].is_lost)
            status_gather_lose(&job->gather, host);
    if (job->gather.awaited_count == 0)
        job_query_due(job);
}

void job_query(struct job *job, bool wants_stacks)
{
    job->wants_stacks |= wants_stacks;
    if (job->gather.stage == GATHER_STACKS) {
        struct status_report report = status_gather_report(&job->gather);

        report.stacks = NULL;
        job->actions.status(job->actions.context, &report, false);
    } else if (job->gather.stage == GATHER_STATUS) {
        return;
    } else if (job->stage != STAGE_RUNNING) {
        report_absence(job, job->stage == STAGE_OVER ? "all ranks have ended"
                                                     : "no rank has started yet");
    } else if (status_gather_open(&job->gather, job->hosts, job->request.host_count) < 0) {
        report_absence(job, "no report: out of memory");
    } else {
        job_send(job, (struct message){.type = MESSAGE_QUERY, .host = ALL_HOSTS});
        job_perform(job, JOB_START_QUERY_TIMER);
        job_check_query(job);
    }
}

bool job_on_status(struct job *job, const struct message *message)
{
    for (int i = 0; i < message->status.count; i++)
        if (!job_has_rank(job, message->host, message->status.entries[i].world_rank))
            return false;
    if (!status_gather_add(&job->gather, message->host, &message->status))
        return false;
    if (job->gather.awaited_count == 0)
        job_query_due(job);
    return true;
}

bool job_on_stack(struct job *job, const struct message *message)
{
    if (!job_has_rank(job, message->host, message->stack.world_rank))
        return false;
    status_gather_add_stack(&job->gather, message->stack.world_rank, message->stack.lines);
    if (job->gather.awaited_count == 0)
        job_query_due(job);
    return true;
}
