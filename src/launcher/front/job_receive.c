/* Validates and handles the agents' messages. */
#include <signal.h>

#include "launcher/front/job_state.h"
#include "runtime/env/exit_status.h"

static bool is_all_local(const struct job *job)
{
    return job->request.host_count == 1 && job->request.local_host == 0;
}

static bool on_warning(struct job *job, const struct message *message)
{
    job_warn(job, is_all_local(job) ? NULL : job_host_name(job, message->host), message->text);
    return true;
}

/* Other hosts most likely lack the same. */
static bool on_load_error(struct job *job, const struct message *message)
{
    if (!job->has_load_error)
        on_warning(job, message);
    job->has_load_error = true;
    return true;
}

static bool on_output(struct job *job, const struct message *message)
{
    const struct rank_output *output = &message->output;
    struct host_state *state = &job->states[message->host];

    if (!job_has_rank(job, message->host, output->world_rank) ||
        output->bytes > (size_t)(OUTPUT_WINDOW_BYTES - state->unacked_bytes))
        return false;
    if (state->unacked_bytes == 0 && output->bytes > 0)
        job->unacked_hosts[job->unacked_count++] = message->host;
    state->unacked_bytes += (int)output->bytes;
    job->actions.output(job->actions.context, output);
    return true;
}

void job_output_written(struct job *job)
{
    for (int i = 0; i < job->unacked_count; i++) {
        struct host_state *state = &job->states[job->unacked_hosts[i]];

        if (state->stage == STAGE_RUNNING)
            job_send(job, (struct message){.type = MESSAGE_CREDIT,
                                           .host = job->unacked_hosts[i],
                                           .credit_bytes = state->unacked_bytes});
        state->unacked_bytes = 0;
    }
    job->unacked_count = 0;
}

/* A job that ends well has one such message, however many ranks it has. */
static void broadcast_rank_left(struct job *job, const struct rank_exit *exit)
{
    if (exit->world_count == 0 ||
        (job->exited_world_count > 0 && exit->world_count >= job->exited_world_count))
        return;
    job->exited_world_count = exit->world_count;
    job_send(job, (struct message){MESSAGE_RANK_LEFT, ALL_HOSTS, .exit = *exit});
}

static bool on_rank_exit(struct job *job, const struct message *message)
{
    bool keeps_going = job->request.spec->keeps_going;
    struct cause cause;

    if (!job_has_rank(job, message->host, message->exit.world_rank))
        return false;
    job->states[message->host].exited_count++;
    job->usages[message->exit.world_rank] = message->exit.usage;

    bool has_failed = message->exit.code || message->exit.signal;
    if (has_failed && job->stopping)
        return true;

    enum finding finding = root_cause_add_exit(&job->root_cause, &message->exit, &cause);
    if (finding == FOUND_CAUSE)
        job_note_cause(job, &cause);
    else if (finding == FOUND_SECONDARY && !keeps_going)
        job_perform(job, JOB_START_ROOT_CAUSE_TIMER);
    if (has_failed && !keeps_going)
        return true;
    if (has_failed)
        job_outlive_rank(job, &message->exit);
    job_end_rank(job, message->exit.world_rank, has_failed ? RANK_FAILED : RANK_SUCCEEDED);
    broadcast_rank_left(job, &message->exit);
    job_check_survivors(job);
    job_check_linger(job);
    return true;
}

static bool on_abort(struct job *job, const struct message *message)
{
    const struct rank_abort *abort = &message->abort;
    /* As exit() would cut it, except that a failure must not turn into 0. */
    struct cause cause = {abort->code && !(abort->code & UINT8_MAX) ? 1 : abort->code & UINT8_MAX};

    if (!job_has_rank(job, message->host, abort->world_rank))
        return false;
    error_format(&cause.message, "rank %d on %s aborted the job with code %d%s%s",
                 abort->world_rank, job_host_name(job, message->host), abort->code,
                 *abort->reason ? ": " : "", abort->reason);
    job_stop_for_rank(job, &cause);
    return true;
}

static bool on_early_exit(struct job *job, const struct message *message)
{
    int rank = message->abort.world_rank;

    if (!job_has_rank(job, message->host, rank) &&
        (rank >= job->rank_count || job->ranks[rank].end == RANK_NOT_ENDED))
        return false;
    job_stop_for_early_exit(job, job_host_of(job, rank), rank, message->abort.reason);
    return true;
}

static bool on_stdin_credit(struct job *job, const struct message *message)
{
    if (message->host != 0)
        return false;
    job_perform(job, JOB_READ_INPUT);
    return true;
}

static bool on_suspension(struct job *job, const struct message *message)
{
    (void)message;
    job_suspend(job);
    return true;
}

static bool on_done(struct job *job, const struct message *message)
{
    /* Success takes every rank's exit. */
    if (!job->stopping && (!job->root_cause.has_secondary || job->request.spec->keeps_going) &&
        job->states[message->host].exited_count != job->hosts[message->host].rank_count)
        return false;
    if (job_advance(job, message->host)) {
        job_enter(job, STAGE_OVER);
        job_root_cause_due(job);
    }
    job_check_linger(job);
    return true;
}

static bool on_failure(struct job *job, const struct message *message)
{
    const struct host_failure *failure = &message->failure;

    if (is_all_local(job))
        job_stop(job, SIGTERM, failure->status, "%s", failure->text);
    else
        job_stop(job, SIGTERM, failure->status, "on %s: %s", job_host_name(job, message->host),
                 failure->text);
    return true;
}

/* Each returns false for a message that cannot be true. */
static const struct {
    bool (*handle)(struct job *job, const struct message *message);
    enum stage stage;
    bool in_any_stage;
    bool also_when_done; /* the host, not the job */
} HANDLERS[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_RESOURCES] = {job_on_resources, .stage = STAGE_PROBING},
    [MESSAGE_PLAN] = {job_on_plan, .stage = STAGE_PLANNING},
    [MESSAGE_OUTPUT] = {on_output, .stage = STAGE_RUNNING},
    [MESSAGE_EXIT] = {on_rank_exit, .stage = STAGE_RUNNING},
    [MESSAGE_LEFT_OUT] = {job_on_left_out, .stage = STAGE_RUNNING},
    [MESSAGE_LOAD_ERROR] = {on_load_error, .stage = STAGE_RUNNING},
    [MESSAGE_ABORT] = {on_abort, .stage = STAGE_RUNNING},
    [MESSAGE_EARLY_EXIT] = {on_early_exit, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_FENCE] = {job_on_fence, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_FETCH] = {job_on_fetch, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_FETCHED] = {job_on_fetched, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_NAME] = {job_on_name, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_STDIN_CREDIT] = {on_stdin_credit, .stage = STAGE_RUNNING},
    [MESSAGE_SUSPEND] = {on_suspension, .stage = STAGE_RUNNING},
    [MESSAGE_STATUS] = {job_on_status, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_STACK] = {job_on_stack, .stage = STAGE_RUNNING, .also_when_done = true},
    [MESSAGE_BACKGROUND] = {job_on_background, .stage = STAGE_RUNNING},
    [MESSAGE_DONE] = {on_done, .stage = STAGE_RUNNING},
    [MESSAGE_WARNING] = {on_warning, .in_any_stage = true},
    [MESSAGE_FAILURE] = {on_failure, .in_any_stage = true},
};

static bool is_expected(const struct job *job, const struct message *message)
{
    enum stage stage = HANDLERS[message->type].stage;

    if (!HANDLERS[message->type].handle)
        return false;
    return HANDLERS[message->type].in_any_stage ||
           (stage == job->stage &&
            (stage == job->states[message->host].stage || HANDLERS[message->type].also_when_done));
}

void job_receive(struct job *job, const struct message *message)
{
    struct error reason;

    if (job->stage == STAGE_OVER)
        return;
    if (message->host < 0 || message->host >= job->request.host_count) {
        job_fail(job, EXIT_OWN_ERROR, "a message came from a host that is not in the job");
    } else if (!is_expected(job, message) || !HANDLERS[message->type].handle(job, message)) {
        error_format(&reason, "its %s message breaks the protocol", message_name(message->type));
        job_stop(job, SIGTERM, EXIT_OWN_ERROR, LOST_AGENT_FORMAT, job_host_name(job, message->host),
                 reason.text);
        job_host_lost(job, message->host, reason.text);
    }
}
