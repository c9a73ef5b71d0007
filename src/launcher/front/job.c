#include "launcher/front/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/signal_name.h"
#include "launcher/front/job_state.h"
#include "launcher/front/usage_summary.h"
#include "runtime/env/exit_status.h"

static void send_signal(struct job *job, enum message_type type, int signal)
{
    if (job->stage == STAGE_RUNNING)
        job_send(job, (struct message){.type = type, .host = ALL_HOSTS, .signal = signal});
}

void job_signal_stop(struct job *job, int signal)
{
    send_signal(job, MESSAGE_STOP, signal);
    if (job->stage != STAGE_RUNNING)
        job_enter(job, STAGE_OVER);
    job_perform(job, JOB_START_GRACE_TIMER);
}

void job_enter(struct job *job, enum stage stage)
{
    job_close_query(job);
    job->stage = stage;
    job->awaited_count = job->request.host_count;
}

struct job *job_create(const struct job_request *request, const struct job_actions *actions)
{
    size_t host_count = (size_t)request->host_count;
    struct job *job = malloc(sizeof *job);

    if (!job)
        return NULL;
    *job = (struct job){
        .request = *request,
        .actions = *actions,
        .hosts = calloc(host_count, sizeof *job->hosts),
        .states = calloc(host_count, sizeof *job->states),
        .reports = calloc(host_count, sizeof *job->reports),
        .unacked_hosts = calloc(host_count, sizeof *job->unacked_hosts),
    };
    if (!job->hosts || !job->states || !job->reports || !job->unacked_hosts) {
        job_destroy(job);
        return NULL;
    }
    job_enter(job, STAGE_PROBING);
    job_send(job, (struct message){.type = MESSAGE_JOB, .host = ALL_HOSTS, .job = *request->spec});
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    for (int i = 0; job->hosts && job->reports && i < job->request.host_count; i++) {
        free((char *)job->hosts[i].name);
        free((char *)job->hosts[i].interface);
        free(job->reports[i]);
    }
    for (int i = 0; job->states && i < job->request.host_count; i++) {
        free(job->states[i].work);
        free(job->states[i].detached);
    }
    rankmap_free(job->hosts);
    free(job->host_of_rank);
    free(job->ranks);
    free(job->usages);
    free(job->hosts);
    free(job->states);
    free(job->reports);
    free(job->unacked_hosts);
    free((char *)job->master_address);
    free(job->last_warnings);
    job_close_fences(job);
    name_service_free(&job->names);
    root_cause_free(&job->root_cause);
    status_gather_free(&job->gather);
    free(job);
}

void job_stop(struct job *job, int signal, int status, const char *format, ...)
{
    va_list arguments;

    if (job->stopping)
        return;
    job_warn_of_background_work(job);
    job->stopping = true;
    job->killing = false;
    job->outcome.status = status;
    va_start(arguments, format);
    error_vformat(&job->outcome.cause, format, arguments);
    va_end(arguments);
    if (!job->defers_stop)
        job_signal_stop(job, signal);
}

void job_stop_for_rank(struct job *job, const struct cause *cause)
{
    if (!job->stopping)
        job->outcome.may_restart = cause->status != 0;
    job_stop(job, SIGTERM, job->first_failure.status ?: cause->status, "%s", cause->message.text);
}

void job_end_rank(struct job *job, int world_rank, enum rank_end end)
{
    struct job_rank *rank = &job->ranks[world_rank];
    bool is_new = rank->end == RANK_NOT_ENDED;

    rank->end = end;
    if (!is_new)
        return;
    job->ended_count++;
    job->running_left_out_count -= rank->is_left_out;
    job_check_fences(job, world_rank);
    name_service_rank_exited(&job->names, world_rank);
}

void job_stop_for_early_exit(struct job *job, int host_index, int world_rank, const char *how)
{
    struct cause cause = {1};

    error_format(&cause.message, "rank %d on %s %s %s", world_rank, job_host_name(job, host_index),
                 job->ranks[world_rank].end == RANK_FAILED ? "failed" : "exited with status 0",
                 how);
    job_stop_for_rank(job, &cause);
}

/* The user or a scheduler has ended the job, so it is not restarted, and a stalled reader cannot
 * hold it up. */
static void note_user_stop(struct job *job)
{
    job->signalled = true;
    job->outcome.may_restart = false;
}

void job_time_out(struct job *job, double seconds)
{
    /* Only processes that the ranks left are using the time. */
    if (job_has_succeeded(job) && job->unacked_count == 0) {
        job_linger_ended(job, "--timeout", seconds);
        return;
    }
    if (job->stage == STAGE_RUNNING && !job->stopping) {
        job_query(job, true);
        job->defers_stop = job->gather.stage != GATHER_CLOSED;
    }
    note_user_stop(job);
    job_stop(job, SIGTERM, EXIT_TIMED_OUT, "the job reached its time limit of %.10g s (--timeout)",
             seconds);
}

void job_root_cause_due(struct job *job)
{
    struct cause cause;

    if (!job->root_cause.has_secondary || job->request.spec->keeps_going)
        return;
    root_cause_conclude(&job->root_cause, &cause);
    job_stop_for_rank(job, &cause);
}

void job_input(struct job *job, const char *data, size_t bytes)
{
    if (job->stage == STAGE_RUNNING)
        job_send(job, (struct message){.type = MESSAGE_INPUT, .input = {data, bytes}});
}

void job_suspend(struct job *job)
{
    send_signal(job, MESSAGE_SUSPEND, 0);
    job_perform(job, JOB_SUSPEND);
}

void job_resume(struct job *job)
{
    send_signal(job, MESSAGE_RESUME, 0);
}

void job_warn(struct job *job, const char *host, const char *lines)
{
    char *named;

    if (job->last_warnings && strcmp(lines, job->last_warnings) == 0)
        return;
    free(job->last_warnings);
    job->last_warnings = strdup(lines);
    if (!host || asprintf(&named, "on %s: %s", host, lines) < 0)
        named = NULL;
    job->actions.warn(job->actions.context, named ?: lines);
    free(named);
}

void job_fail(struct job *job, int status, const char *cause)
{
    /* Lost output needs a warning, even when it is not the cause. */
    if (job->stopping && *cause && strcmp(cause, job->outcome.cause.text) != 0)
        job_warn(job, NULL, cause);
    job->outcome.may_restart = false;
    job_stop(job, SIGTERM, status, "%s", cause);
}

void job_grace_ended(struct job *job)
{
    if (job_has_succeeded(job)) {
        job_linger_grace_ended(job);
        return;
    }
    if (!job->killing)
        send_signal(job, MESSAGE_STOP, SIGKILL);
    job->killing = true;
}

void job_signal(struct job *job, int signal)
{
    if (signal == SIGUSR1 || signal == SIGUSR2) {
        send_signal(job, MESSAGE_SIGNAL, signal);
        return;
    }
    if (signal == SIGTSTP) {
        job_suspend(job);
        return;
    }
    /* Nobody need wait for the stacks, and the ranks then get their grace. */
    if (job->defers_stop) {
        job_close_query(job);
        return;
    }
    /* Only Ctrl-C cuts the grace period short: timeout(1) and schedulers send their signal
     * twice. */
    if (job->stopping && signal == SIGINT)
        job_grace_ended(job);

    struct error cause;
    error_format(&cause, "the job was stopped by %s", signal_name(signal).text);
    /* A scheduler signals every process, and a rank's death may be reported first. */
    if (job->stopping && !job->signalled && job->outcome.status == EXIT_SIGNAL_BASE + signal)
        job->outcome.cause = cause;
    note_user_stop(job);
    job_stop(job, signal, EXIT_SIGNAL_BASE + signal, "%s", cause.text);
}

/* A rank that waits for data of that host would never get an answer. Once the job has been judged,
 * only output and background work can be lost. */
static bool may_outlive(const struct job *job, int host_index)
{
    int host_count = 0;

    for (int i = 0; i < job->request.host_count; i++)
        host_count += !job->states[i].was_needed;
    return job->request.spec->keeps_going && job->stage == STAGE_RUNNING && !job->stopping &&
           host_index != job->request.local_host && job->states[host_index].fetch_count == 0 &&
           job->ended_count < job->rank_count && host_count >= job->request.min_hosts;
}

void job_host_lost(struct job *job, int host_index, const char *reason)
{
    struct host_state *state = &job->states[host_index];
    bool is_done = state->stage == STAGE_OVER;
    struct error cause;

    state->is_lost = true;
    job_check_query(job);
    state->was_needed |= state->stage == STAGE_PROBING;
    /* Even if its ranks have ended, a shrink that is yet to come would find the host silent. */
    if (job->request.spec->keeps_going && job->stage == STAGE_RUNNING && !job->stopping)
        job_send(job, (struct message){MESSAGE_HOST_LOST, ALL_HOSTS, .lost_host = host_index});
    if (job->stage == STAGE_OVER || (is_done && state->fetch_count == 0))
        return;
    state->was_needed = true;
    error_format(&cause, LOST_AGENT_FORMAT, job_host_name(job, host_index), reason);
    if (may_outlive(job, host_index)) {
        job_outlive_host(job, host_index, cause.text);
    } else {
        job->outcome.may_restart |= !job->stopping && job->request.min_hosts > 0;
        job_stop(job, SIGTERM, job->first_failure.status ?: EXIT_OWN_ERROR, "%s", cause.text);
    }
    if (job->stage == STAGE_RUNNING && !is_done && job_advance(job, host_index))
        job_enter(job, STAGE_OVER);
    job_check_linger(job);
}

bool job_must_drop_host(const struct job *job, int host_index)
{
    return job->states[host_index].was_needed;
}

bool job_may_drop_output(const struct job *job)
{
    return job->signalled && job->killing;
}

char *job_summarize(const struct job *job)
{
    return job->outcome.has_started
               ? usage_summarize(job->usages, job->hosts, job->request.host_count)
               : NULL;
}

const struct job_outcome *job_outcome(const struct job *job)
{
    return job->stage == STAGE_OVER ? &job->outcome : NULL;
}
