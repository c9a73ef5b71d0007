/* After every rank has succeeded: the wait for what they left running, and its limits.
 *
 * Until the last host has no background work, all hosts keep their detached processes, so that a
 * failure or a signal can still end them. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/front/job_state.h"
#include "runtime/env/exit_status.h"

enum {
    MOST_HOSTS_NAMED = 16
};

enum selection {
    WORK,
    DETACHED_TO_END,
    DETACHED_TO_LEAVE,
};

static const char *names_on(const struct job *job, int host_index, enum selection selection)
{
    const struct host_state *state = &job->states[host_index];

    if (state->stage != STAGE_RUNNING || !state->work)
        return "";
    if (selection == WORK)
        return state->work;
    return state->kills_detached == (selection == DETACHED_TO_END) ? state->detached : "";
}

static bool has_any(const struct job *job, enum selection selection)
{
    for (int i = 0; i < job->request.host_count; i++)
        if (*names_on(job, i, selection))
            return true;
    return false;
}

/* A line for each host that has such processes. */
static void warn_names(struct job *job, const char *what, enum selection selection)
{
    struct error line;
    int count = 0;

    for (int i = 0; i < job->request.host_count; i++) {
        const char *names = names_on(job, i, selection);

        if (!*names || ++count > MOST_HOSTS_NAMED)
            continue;
        error_format(&line, "%s on %s: %s", what, job_host_name(job, i), names);
        job->actions.warn(job->actions.context, line.text);
    }
    if (count > MOST_HOSTS_NAMED) {
        error_format(&line, "%s on %d hosts in all", what, count);
        job->actions.warn(job->actions.context, line.text);
    }
}

bool job_has_succeeded(const struct job *job)
{
    return job->stage == STAGE_RUNNING && !job->stopping && job->ended_count == job->rank_count;
}

static bool have_all_reported(const struct job *job)
{
    for (int i = 0; i < job->request.host_count; i++)
        if (job->states[i].stage == STAGE_RUNNING && !job->states[i].work)
            return false;
    return true;
}

static void finish(struct job *job)
{
    job->linger = LINGER_FINISHING;
    if (has_any(job, WORK)) {
        job->signalled = true;
        job->outcome.status = EXIT_TIMED_OUT;
        error_format(&job->outcome.cause, "every rank succeeded, but %.900s",
                     job->linger_limit.text);
    }
    warn_names(job, "ending background work", WORK);
    warn_names(job, "ending detached processes with the job", DETACHED_TO_END);
    warn_names(job, "leaving detached processes running", DETACHED_TO_LEAVE);
    job_send(job, (struct message){.type = MESSAGE_FINISH, .host = ALL_HOSTS, .signal = SIGTERM});
    job_perform(job, JOB_START_GRACE_TIMER);
}

void job_check_linger(struct job *job)
{
    if (!job->has_background || !job_has_succeeded(job) || job->linger == LINGER_FINISHING)
        return;
    if (job->linger == LINGER_NOT_YET) {
        job->linger = LINGER_FOR_WORK;
        job_perform(job, JOB_START_LINGER_TIMERS);
    }

    bool is_at_limit = job->linger_limit.text[0];
    if (!have_all_reported(job) || (has_any(job, WORK) && !is_at_limit))
        return;
    if (is_at_limit || !has_any(job, DETACHED_TO_END)) {
        finish(job);
    } else if (job->linger == LINGER_FOR_WORK) {
        job->linger = LINGER_FOR_DETACHED;
        job_perform(job, JOB_START_GRACE_TIMER);
    }
}

bool job_on_background(struct job *job, const struct message *message)
{
    struct host_state *state = &job->states[message->host];

    if (state->exited_count != job->hosts[message->host].rank_count)
        return job->stopping;

    free(state->work);
    free(state->detached);
    state->detached = strdup(message->background.detached);
    state->work = state->detached ? strdup(message->background.work) : NULL;
    if (!state->work) {
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
        return true;
    }
    state->kills_detached = message->background.kills_detached;
    job->has_background = true;
    job_check_linger(job);
    return true;
}

void job_notice_due(struct job *job)
{
    job_warn_of_left_out_ranks(job);
    if (!job_has_succeeded(job) || job->linger == LINGER_FINISHING)
        return;
    warn_names(job, "waiting for background work", WORK);
    warn_names(job, "waiting up to --grace for detached processes", DETACHED_TO_END);
}

void job_linger_ended(struct job *job, const char *option, double seconds)
{
    error_format(&job->linger_limit, "their background work was cut off at %s %.10g", option,
                 seconds);
    job_kill_left_out_ranks(job);
    job_check_linger(job);
}

void job_linger_grace_ended(struct job *job)
{
    if (job->linger == LINGER_FOR_DETACHED) {
        finish(job);
    } else {
        job->killing = true;
        job_send(job,
                 (struct message){.type = MESSAGE_FINISH, .host = ALL_HOSTS, .signal = SIGKILL});
    }
}

void job_warn_of_background_work(struct job *job)
{
    if (job->linger == LINGER_FOR_WORK)
        warn_names(job, "ending background work", WORK);
}
