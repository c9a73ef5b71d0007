#include "launcher/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/cause.h"
#include "launcher/exit_status.h"
#include "launcher/layout.h"
#include "launcher/signals.h"
#include "launcher/survey.h"

/* Each host passes through these in order, and the job moves on when the last host has. */
enum stage {
    STAGE_OFFERING,
    STAGE_PLANNING,
    STAGE_RUNNING,
    STAGE_OVER,
};

struct host_state {
    enum stage stage;
    int first_rank;
    int exited_count;
    int owed_bytes; /* of credit */
};

struct job {
    struct job_request request;
    struct job_actions actions;
    enum stage stage;
    int awaited_count; /* hosts that are still in the job's stage */

    /* By host. Names and reports are ours to free. */
    struct job_host *hosts;
    struct host_state *states;
    char **reports;
    int *owed_hosts; /* those with credit to get back */
    int owed_count;

    int rank_count;
    int master_port;
    struct inquiry inquiry;
    struct survey survey;
    bool warns_of_survey;
    char *last_warnings;
    bool stopping, killing, signalled;
    struct job_outcome outcome;
};

static void send_message(struct job *job, struct message message)
{
    job->actions.send(job->actions.context, &message);
}

static void wish(struct job *job, enum job_wish what)
{
    job->actions.wish(job->actions.context, what);
}

static void send_signal(struct job *job, enum message_type type, int signal)
{
    if (job->stage == STAGE_RUNNING)
        send_message(job, (struct message){.type = type, .host = ALL_HOSTS, .signal = signal});
}

void job_answers_due(struct job *job)
{
    if (!job->survey.is_open)
        return;

    char *lines = survey_close(&job->survey);
    if (lines && job->warns_of_survey && job->survey.has_seen_libccl)
        job->actions.warn(job->actions.context, lines);
    job->warns_of_survey = false;
    job->actions.status(job->actions.context, lines ?: "no report: out of memory\n");
    free(lines);
}

void job_query(struct job *job)
{
    if (job->survey.is_open)
        return;
    if (job->stage != STAGE_RUNNING) {
        job->actions.status(job->actions.context, job->stage == STAGE_OVER
                                                      ? "all ranks have ended\n"
                                                      : "no rank has started yet\n");
    } else if (survey_open(&job->survey, job->hosts, job->request.host_count) < 0) {
        job->actions.status(job->actions.context, "no report: out of memory\n");
    } else {
        send_message(job, (struct message){.type = MESSAGE_QUERY, .host = ALL_HOSTS});
        wish(job, JOB_WANTS_ANSWERS);
    }
}

static void enter(struct job *job, enum stage stage)
{
    job_answers_due(job);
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
        .owed_hosts = calloc(host_count, sizeof *job->owed_hosts),
    };
    if (!job->hosts || !job->states || !job->reports || !job->owed_hosts) {
        job_destroy(job);
        return NULL;
    }
    enter(job, STAGE_OFFERING);
    send_message(job, (struct message){
                          .type = MESSAGE_JOB, .host = ALL_HOSTS, .job = *request->description});
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    for (int i = 0; job->hosts && job->reports && i < job->request.host_count; i++) {
        free((char *)job->hosts[i].name);
        free(job->reports[i]);
    }
    free(job->hosts);
    free(job->states);
    free(job->reports);
    free(job->owed_hosts);
    free(job->last_warnings);
    inquiry_free(&job->inquiry);
    survey_free(&job->survey);
    free(job);
}

/* Ends the job with `signal`, unless it is ending already. */
PRINTF_LIKE(4, 5) static void stop(struct job *job, int signal, int status, const char *format, ...)
{
    va_list arguments;

    if (job->stopping)
        return;
    job->stopping = true;
    job->outcome.status = status;
    va_start(arguments, format);
    error_vformat(&job->outcome.cause, format, arguments);
    va_end(arguments);
    send_signal(job, MESSAGE_STOP, signal);
    if (job->stage != STAGE_RUNNING)
        enter(job, STAGE_OVER);
    wish(job, JOB_WANTS_GRACE);
}

static void stop_for_rank(struct job *job, const struct cause *cause)
{
    if (!job->stopping)
        job->outcome.may_restart = cause->status != 0;
    stop(job, SIGTERM, cause->status, "%s", cause->words.text);
}

/* Someone wants the job over, so it is not restarted, and a stalled reader cannot hold it up. */
static void insist(struct job *job)
{
    job->signalled = true;
    job->outcome.may_restart = false;
}

void job_time_out(struct job *job, double seconds)
{
    /* Only children that the ranks left are using the time. */
    if (job->stage == STAGE_RUNNING && job->inquiry.success_count == job->rank_count &&
        job->owed_count == 0) {
        stop(job, SIGTERM, 0, "%s", "");
        return;
    }
    /* An agent takes its messages in order, so it looks at its ranks before it signals them, and
     * a silent one holds nothing up. */
    if (job->stage == STAGE_RUNNING && !job->stopping) {
        job_query(job);
        job->warns_of_survey = job->survey.is_open;
    }
    insist(job);
    stop(job, SIGTERM, EXIT_TIMED_OUT, "the job reached its time limit of %.10g s (--timeout)",
         seconds);
}

void job_patience_ended(struct job *job)
{
    struct cause cause;

    if (!job->inquiry.has_witness)
        return;
    inquiry_conclude(&job->inquiry, &cause);
    stop_for_rank(job, &cause);
}

void job_input(struct job *job, const char *data, size_t bytes)
{
    if (job->stage == STAGE_RUNNING)
        send_message(job, (struct message){.type = MESSAGE_INPUT, .input = {data, bytes}});
}

static void suspend(struct job *job)
{
    send_signal(job, MESSAGE_SUSPEND, 0);
    wish(job, JOB_WANTS_SUSPENSION);
}

void job_resume(struct job *job)
{
    send_signal(job, MESSAGE_RESUME, 0);
}

/* Like hosts have like warnings. */
static void warn_once(struct job *job, const char *lines)
{
    if (job->last_warnings && strcmp(lines, job->last_warnings) == 0)
        return;
    free(job->last_warnings);
    job->last_warnings = strdup(lines);
    job->actions.warn(job->actions.context, lines);
}

void job_fail(struct job *job, int status, const char *cause)
{
    /* Lost output is worth a word, even when it is not the cause. */
    if (job->stopping && *cause && strcmp(cause, job->outcome.cause.text) != 0)
        warn_once(job, cause);
    job->outcome.may_restart = false;
    stop(job, SIGTERM, status, "%s", cause);
}

void job_grace_ended(struct job *job)
{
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
        suspend(job);
        return;
    }
    /* Only Ctrl-C cuts the grace short: timeout(1) and schedulers send their signal twice. */
    if (job->stopping && signal == SIGINT)
        job_grace_ended(job);
    insist(job);
    stop(job, signal, EXIT_SIGNAL_BASE + signal, "the job was stopped by %s",
         signals_name(signal).text);
}

static const char *host_name(const struct job *job, int host_index)
{
    return job->hosts[host_index].name ? job->hosts[host_index].name : "a host";
}

/* Returns whether the host was the last. */
static bool advance(struct job *job, int host_index)
{
    job->states[host_index].stage++;
    return --job->awaited_count == 0;
}

void job_host_lost(struct job *job, int host_index, const char *reason)
{
    if (job->stage == STAGE_OVER || job->states[host_index].stage == STAGE_OVER)
        return;
    stop(job, SIGTERM, EXIT_OWN_ERROR, "lost the agent on %s: %s", host_name(job, host_index),
         reason);
    if (job->stage == STAGE_RUNNING && advance(job, host_index))
        enter(job, STAGE_OVER);
}

static void send_layout(struct job *job)
{
    int host_count = job->request.host_count;
    struct job_layout layout = {job->hosts, host_count,
                                host_count == 1 ? "127.0.0.1" : job->hosts[0].name,
                                job->master_port};
    struct error error;

    if (layout_deal(job->hosts, host_count, job->request.rank_count, &error) < 0) {
        job_fail(job, EXIT_OWN_ERROR, error.text);
        return;
    }
    for (int i = 1; i < host_count; i++)
        job->states[i].first_rank = job->states[i - 1].first_rank + job->hosts[i - 1].rank_count;
    job->rank_count = layout_first_rank(&layout, host_count);
    enter(job, STAGE_PLANNING);
    send_message(job,
                 (struct message){.type = MESSAGE_LAYOUT, .host = ALL_HOSTS, .layout = layout});
}

static bool take_offer(struct job *job, const struct message *message)
{
    const struct host_offer *offer = &message->offer;

    job->hosts[message->host] = (struct job_host){strdup(offer->name), offer->default_rank_count};
    if (message->host == 0)
        job->master_port = offer->free_port;
    if (!job->hosts[message->host].name)
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (advance(job, message->host))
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
    enter(job, description->dry_run ? STAGE_OVER : STAGE_RUNNING);
    if (!description->dry_run)
        send_message(job, (struct message){.type = MESSAGE_START, .host = ALL_HOSTS});
}

static bool take_warning(struct job *job, const struct message *message)
{
    warn_once(job, message->warning);
    return true;
}

static bool take_plan(struct job *job, const struct message *message)
{
    job->reports[message->host] = strdup(message->report);
    if (!job->reports[message->host])
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
    else if (advance(job, message->host))
        start(job);
    return true;
}

static bool has_rank(const struct job *job, int host_index, int world_rank)
{
    int local_rank = world_rank - job->states[host_index].first_rank;

    return local_rank >= 0 && local_rank < job->hosts[host_index].rank_count;
}

static bool take_output(struct job *job, const struct message *message)
{
    const struct rank_output *output = &message->output;
    struct host_state *state = &job->states[message->host];

    if (!has_rank(job, message->host, output->world_rank) ||
        output->bytes > (size_t)(OUTPUT_WINDOW_BYTES - state->owed_bytes))
        return false;
    if (state->owed_bytes == 0 && output->bytes > 0)
        job->owed_hosts[job->owed_count++] = message->host;
    state->owed_bytes += (int)output->bytes;
    job->actions.output(job->actions.context, output);
    return true;
}

void job_output_written(struct job *job)
{
    for (int i = 0; i < job->owed_count; i++) {
        struct host_state *state = &job->states[job->owed_hosts[i]];

        if (state->stage == STAGE_RUNNING)
            send_message(job, (struct message){.type = MESSAGE_CREDIT,
                                               .host = job->owed_hosts[i],
                                               .credit_bytes = state->owed_bytes});
        state->owed_bytes = 0;
    }
    job->owed_count = 0;
}

static bool take_exit(struct job *job, const struct message *message)
{
    struct cause cause;

    if (!has_rank(job, message->host, message->exit.world_rank))
        return false;
    job->states[message->host].exited_count++;

    enum finding finding = inquiry_hear(&job->inquiry, &message->exit, &cause);
    if (finding == FOUND_CAUSE)
        stop_for_rank(job, &cause);
    else if (finding == FOUND_WITNESS)
        wish(job, JOB_WANTS_PATIENCE);
    return true;
}

/* Also takes a desertion. */
static bool take_abort(struct job *job, const struct message *message)
{
    const struct rank_abort *abort = &message->abort;
    const char *host = host_name(job, message->host);
    /* As exit() would cut it, except that a failure must not turn into 0. */
    struct cause cause = {abort->code && !(abort->code & UINT8_MAX) ? 1 : abort->code & UINT8_MAX};

    if (!has_rank(job, message->host, abort->world_rank))
        return false;
    if (message->type == MESSAGE_DESERTION)
        error_format(&cause.words, "rank %d on %s exited with status 0 %s", abort->world_rank, host,
                     abort->reason);
    else
        error_format(&cause.words, "rank %d on %s aborted the job with code %d%s%s",
                     abort->world_rank, host, abort->code, *abort->reason ? ": " : "",
                     abort->reason);
    stop_for_rank(job, &cause);
    return true;
}

static bool take_hunger(struct job *job, const struct message *message)
{
    if (message->host != 0)
        return false;
    wish(job, JOB_WANTS_INPUT);
    return true;
}

static bool take_suspension(struct job *job, const struct message *message)
{
    (void)message;
    suspend(job);
    return true;
}

static bool take_status(struct job *job, const struct message *message)
{
    for (int i = 0; i < message->status.count; i++)
        if (!has_rank(job, message->host, message->status.entries[i].world_rank))
            return false;
    if (!survey_hear(&job->survey, message->host, &message->status))
        return false;
    if (job->survey.awaited_count == 0)
        job_answers_due(job);
    return true;
}

static bool take_done(struct job *job, const struct message *message)
{
    /* Success takes every rank's exit. */
    if (!job->stopping && !job->inquiry.has_witness &&
        job->states[message->host].exited_count != job->hosts[message->host].rank_count)
        return false;
    if (advance(job, message->host)) {
        enter(job, STAGE_OVER);
        job_patience_ended(job);
    }
    return true;
}

static bool take_failure(struct job *job, const struct message *message)
{
    const struct host_failure *failure = &message->failure;

    if (job->request.host_count == 1)
        stop(job, SIGTERM, failure->status, "%s", failure->text);
    else
        stop(job, SIGTERM, failure->status, "on %s: %s", host_name(job, message->host),
             failure->text);
    return true;
}

/* Each returns false for a message that cannot be true. */
static const struct {
    bool (*take)(struct job *job, const struct message *message);
    enum stage stage;
    bool in_any_stage;
} RECEIVERS[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_OFFER] = {take_offer, .stage = STAGE_OFFERING},
    [MESSAGE_PLAN] = {take_plan, .stage = STAGE_PLANNING},
    [MESSAGE_OUTPUT] = {take_output, .stage = STAGE_RUNNING},
    [MESSAGE_EXIT] = {take_exit, .stage = STAGE_RUNNING},
    [MESSAGE_ABORT] = {take_abort, .stage = STAGE_RUNNING},
    [MESSAGE_DESERTION] = {take_abort, .stage = STAGE_RUNNING},
    [MESSAGE_HUNGRY] = {take_hunger, .stage = STAGE_RUNNING},
    [MESSAGE_SUSPEND] = {take_suspension, .stage = STAGE_RUNNING},
    [MESSAGE_STATUS] = {take_status, .stage = STAGE_RUNNING},
    [MESSAGE_DONE] = {take_done, .stage = STAGE_RUNNING},
    [MESSAGE_WARNING] = {take_warning, .in_any_stage = true},
    [MESSAGE_FAILURE] = {take_failure, .in_any_stage = true},
};

static bool is_in_turn(const struct job *job, const struct message *message)
{
    enum stage stage = RECEIVERS[message->type].stage;

    if (!RECEIVERS[message->type].take)
        return false;
    return RECEIVERS[message->type].in_any_stage ||
           (stage == job->stage && stage == job->states[message->host].stage);
}

void job_receive(struct job *job, const struct message *message)
{
    struct error reason;

    if (job->stage == STAGE_OVER)
        return;
    if (message->host < 0 || message->host >= job->request.host_count) {
        job_fail(job, EXIT_OWN_ERROR, "a message came from a host that is not in the job");
    } else if (!is_in_turn(job, message) || !RECEIVERS[message->type].take(job, message)) {
        error_format(&reason, "its %s message breaks the protocol", message_name(message->type));
        job_host_lost(job, message->host, reason.text);
    }
}

bool job_is_hurried(const struct job *job)
{
    return job->signalled && job->killing;
}

const struct job_outcome *job_outcome(const struct job *job)
{
    return job->stage == STAGE_OVER ? &job->outcome : NULL;
}
