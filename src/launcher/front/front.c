#include "launcher/front/front.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/signal_name.h"
#include "launcher/agent/plan_report.h"
#include "launcher/front/job.h"
#include "launcher/iof/console.h"
#include "launcher/iof/output_dir.h"
#include "launcher/iof/stdin_reader.h"
#include "launcher/os/signals.h"
#include "launcher/os/terminal.h"
#include "launcher/overlay/router.h"
#include "launcher/stack/dump.h"
#include "launcher/status/server.h"
#include "runtime/env/exit_status.h"
#include "wire/unix_socket.h"

/* How long a rank that others have lost gets to exit with a status of its own. */
static const int64_t ROOT_CAUSE_WAIT_NS = NS_PER_SECOND;
/* How long the hosts get to report what their ranks are doing. */
static const int64_t QUERY_WAIT_NS = 3 * NS_PER_SECOND;
/* How long it waits for background work before it warns. */
static const int64_t QUIET_LINGER_NS = 2 * NS_PER_SECOND;

/* One attempt at the job. */
struct front {
    const struct options *options;
    const struct jobspec_storage *storage;
    const struct launch *launch;
    bool *is_lost;                       /* by host; filled in at the end */
    int64_t started_ns;                  /* of the first attempt */
    int status_listener, stack_listener; /* these last through all attempts */
    struct output_dir *output_dir;       /* so does this */
    struct job *job;

    struct reactor reactor;
    struct signals signals;
    struct timer grace, root_cause, query, time_limit, linger_notice, linger_limit;
    struct router router;
    struct console console;
    struct stdin_reader stdin_reader;
    struct status_server status_server, stack_server;

    struct error output_dir_fault; /* empty unless --output-dir has failed */
    int signalled_host;            /* the first whose daemon got a signal; or NO_HOST */
    bool must_suspend;
    bool has_concluded;
    bool restarts;
    bool has_started; /* known at the end */
    int lost_count;   /* of the hosts that a restart is to drop */
};

static void send_down(void *context, const struct message *message)
{
    struct front *front = context;

    router_send(&front->router, message);
}

static int begin(void *context, int rank_count, struct error *error)
{
    const struct front *front = context;

    if (!front->output_dir->directory || front->storage->job.restart_count > 0)
        return 0;
    return output_dir_begin(front->output_dir, rank_count, error);
}

static void show_output(void *context, const struct rank_output *output)
{
    struct front *front = context;

    linebuf_add(&front->console.linebuf, output);
    if (output->bytes > 0 && front->output_dir->directory && !front->output_dir_fault.text[0])
        output_dir_add(front->output_dir, output, &front->output_dir_fault);
}

static void show_report(void *context, const char *const *reports, const struct job_host *hosts,
                        int host_count)
{
    struct front *front = context;
    const struct jobspec *job = &front->storage->job;
    struct buffer *queue = console_queue(&front->console, job->dry_run ? STREAM_OUT : STREAM_ERR);

    front->console.linebuf.out_of_memory |=
        plan_report_join(reports, hosts, host_count, job->report_form, queue) < 0;
}

static void warn(void *context, const char *lines)
{
    struct front *front = context;

    linebuf_message(&front->console.linebuf, lines);
}

static void reply_status(void *context, const struct status_report *report, bool is_final)
{
    struct front *front = context;
    const struct jobspec *job = &front->storage->job;
    const char *program = job->apps[0].arguments[0];
    struct status_report plain = *report;

    plain.stacks = NULL;
    status_server_reply(&front->status_server, program, job->restart_count, &plain);
    if (is_final) {
        reactor_stop_timer(&front->reactor, &front->query);
        status_server_reply(&front->stack_server, program, job->restart_count, report);
    }
}

static void perform(void *context, enum job_effect effect)
{
    struct front *front = context;

    switch (effect) {
    case JOB_START_GRACE_TIMER:
        reactor_start_timer(&front->reactor, &front->grace,
                            clock_seconds_to_ns(front->options->grace_seconds));
        break;
    case JOB_START_ROOT_CAUSE_TIMER:
        reactor_start_timer(&front->reactor, &front->root_cause, ROOT_CAUSE_WAIT_NS);
        break;
    case JOB_START_QUERY_TIMER:
        reactor_start_timer(&front->reactor, &front->query, QUERY_WAIT_NS);
        break;
    case JOB_START_STACK_TIMER:
        reactor_start_timer(&front->reactor, &front->query, STACK_DUMP_SECONDS * NS_PER_SECOND);
        break;
    case JOB_START_LINGER_TIMERS:
        reactor_start_timer(&front->reactor, &front->linger_notice, QUIET_LINGER_NS);
        if (front->options->linger_seconds >= 0)
            reactor_start_timer(&front->reactor, &front->linger_limit,
                                clock_seconds_to_ns(front->options->linger_seconds));
        break;
    case JOB_READ_INPUT:
        stdin_reader_request(&front->stdin_reader);
        break;
    case JOB_SUSPEND:
        front->must_suspend = true;
        break;
    }
}

static void on_grace_ended(void *context)
{
    job_grace_ended(((struct front *)context)->job);
}

static void on_root_cause_due(void *context)
{
    job_root_cause_due(((struct front *)context)->job);
}

static void on_client(void *context)
{
    job_query(((struct front *)context)->job, false);
}

static void on_stack_client(void *context)
{
    job_query(((struct front *)context)->job, true);
}

static void on_query_due(void *context)
{
    job_query_due(((struct front *)context)->job);
}

static void on_time_limit(void *context)
{
    struct front *front = context;

    job_time_out(front->job, front->options->timeout_seconds);
}

static void on_linger_notice(void *context)
{
    job_notice_due(((struct front *)context)->job);
}

static void on_linger_limit(void *context)
{
    struct front *front = context;

    job_linger_ended(front->job, "--linger", front->options->linger_seconds);
}

static void on_signal(void *context, int signal)
{
    job_signal(((struct front *)context)->job, signal);
}

static void on_input(void *context, const char *data, size_t bytes)
{
    job_input(((struct front *)context)->job, data, bytes);
}

static void on_daemon_signal(struct front *front, const struct message *message)
{
    struct error notice;

    /* A scheduler signals them all, but a second Ctrl-C on one node counts. */
    if (front->signalled_host == message->host)
        job_signal(front->job, message->signal);
    if (front->signalled_host != NO_HOST)
        return;
    front->signalled_host = message->host;
    error_format(&notice, "cclrun on %s got %s", launch_name_of(front->launch, message->host),
                 signal_name(message->signal).text);
    warn(front, notice.text);
    job_signal(front->job, message->signal);
}

static void on_message(void *context, struct message *message)
{
    struct front *front = context;

    if (message->type == MESSAGE_LOST)
        job_host_lost(front->job, message->host, message->text);
    else if (message->type == MESSAGE_SIGNAL)
        on_daemon_signal(front, message);
    else if (message->type == MESSAGE_WARNING && message->host == NO_HOST)
        warn(front, message->text);
    else if (message->type != MESSAGE_LAUNCH_FAILED)
        job_receive(front->job, message);
    else if (!job_outcome(front->job))
        job_fail(front->job, EXIT_OWN_ERROR, message->text);
}

/* Returns whether nothing is left to write. */
static bool write_output(struct front *front)
{
    struct error error;
    int status = console_flush(&front->console, &error);

    if (status != 0)
        job_fail(front->job, status, error.text);
    if (front->output_dir_fault.text[0])
        job_fail(front->job, EXIT_OWN_ERROR, front->output_dir_fault.text);
    if (job_may_drop_output(front->job))
        console_discard(&front->console);
    return console_is_written(&front->console);
}

static void show_summary(struct front *front)
{
    char *lines = front->options->summary ? job_summarize(front->job) : NULL;

    if (lines)
        warn(front, lines);
    free(lines);
}

/* Whether a lost host has ended a job that has only one of the two options for starting again. */
static bool lacks_restart_option(const struct front *front, const struct job_outcome *outcome)
{
    const struct options *options = front->options;
    bool has_lost = false;

    if (!outcome->has_started || outcome->status != EXIT_OWN_ERROR || options->keeps_going)
        return false;
    for (int host = 0; host < front->launch->subtree.count; host++)
        has_lost |= job_must_drop_host(front->job, host);
    return has_lost &&
           (options->min_hosts ? options->max_restarts == 0
                               : front->storage->job.restart_count < options->max_restarts);
}

static void conclude(struct front *front, const struct job_outcome *outcome)
{
    const struct options *options = front->options;
    int restart = front->storage->job.restart_count + 1, left = front->launch->subtree.count;
    struct error notice;

    for (int host = 0; options->min_hosts && host < front->launch->subtree.count; host++) {
        front->is_lost[host] = job_must_drop_host(front->job, host);
        front->lost_count += front->is_lost[host];
    }
    left -= front->lost_count;
    front->has_concluded = true;
    front->has_started = outcome->has_started;
    show_summary(front);
    warn(front, outcome->cause.text);
    if (lacks_restart_option(front, outcome))
        warn(front, "to start again without a lost host, give both --max-restarts and --min-hosts");
    if (!outcome->may_restart || (outcome->has_started && restart > options->max_restarts))
        return;

    front->restarts = left >= options->min_hosts;
    if (!front->restarts)
        error_format(&notice, "too few hosts are left: %d, and --min-hosts is %d", left,
                     options->min_hosts);
    else if (outcome->has_started)
        error_format(&notice, "restarting the job (%d of %d)", restart, options->max_restarts);
    else
        error_format(&notice, "starting the job");
    if (front->restarts && front->lost_count > 0)
        error_append(&notice, " on the %d host%s left", left,
                     left == 1 ? " that is" : "s that are");
    warn(front, notice.text);
}

/* Does what the last turn has made possible, and returns whether all is over. The cause of a
 * failure waits for all other output, so that it is the last thing on the screen. */
static bool proceed(struct front *front)
{
    bool written = write_output(front);

    if (written)
        job_output_written(front->job);
    router_flush(&front->router);
    if (front->must_suspend) {
        front->must_suspend = false;
        signals_suspend(front->options->interactive_rank >= 0);
        job_resume(front->job);
        router_flush(&front->router);
    }

    const struct job_outcome *outcome = job_outcome(front->job);
    if (!outcome)
        return false;
    if (front->has_concluded)
        return written;
    linebuf_flush(&front->console.linebuf);
    if (!write_output(front))
        return false;
    conclude(front, outcome);
    return write_output(front);
}

static int run(struct front *front, struct error *error)
{
    const struct options *options = front->options;
    const struct jobspec *job = &front->storage->job;
    const struct host_selection *selection = &front->storage->selection;
    struct job_request request = {job,
                                  selection->count,
                                  selection->ranks,
                                  options->node_count ? NULL : selection->hosts,
                                  front->launch->own_host,
                                  options->min_hosts};
    struct job_actions actions = {send_down, show_output, show_report,  warn,
                                  perform,   begin,       reply_status, front};

    console_open(&front->console, &front->reactor,
                 (struct line_prefix){options->tag_output, options->timestamps});
    if (signals_open(&front->signals, &front->reactor, SIGNALS_FOR_THE_JOB, on_signal, front,
                     error) < 0)
        return -1;
    stdin_reader_open(&front->stdin_reader, &front->reactor, on_input, front);
    if (options->timeout_seconds > 0)
        reactor_start_timer(&front->reactor, &front->time_limit,
                            front->started_ns + clock_seconds_to_ns(options->timeout_seconds) -
                                clock_now_ns());
    front->job = job_create(&request, &actions);
    if (!front->job)
        return error_no_memory(error);
    status_server_open(&front->status_server, &front->reactor, front->status_listener, on_client,
                       front);
    status_server_open(&front->stack_server, &front->reactor, front->stack_listener,
                       on_stack_client, front);
    while (!proceed(front))
        if (reactor_turn(&front->reactor, error) < 0)
            return -1;
    front->restarts &= job_outcome(front->job)->may_restart;
    return job_outcome(front->job)->status;
}

/* Leaves nothing in the reactor but the router. */
static void close_sources(struct front *front)
{
    reactor_stop_timer(&front->reactor, &front->grace);
    reactor_stop_timer(&front->reactor, &front->root_cause);
    reactor_stop_timer(&front->reactor, &front->query);
    reactor_stop_timer(&front->reactor, &front->time_limit);
    reactor_stop_timer(&front->reactor, &front->linger_notice);
    reactor_stop_timer(&front->reactor, &front->linger_limit);
    status_server_close(&front->status_server);
    status_server_close(&front->stack_server);
    stdin_reader_close(&front->stdin_reader);
    signals_close(&front->signals);
    console_close(&front->console);
}

static int attempt(struct front *front, struct error *error)
{
    struct router_handler handler = {on_message, front};
    struct terminal terminal = {0};
    struct error ending;

    if (reactor_open(&front->reactor, error) < 0)
        return -1;
    if (front->options->interactive_rank >= 0)
        terminal_save(&terminal, getpgrp());

    int status = router_open(&front->router, &front->reactor, front->launch, -1, handler, error)
                     ?: run(front, error);
    struct shutdown shutdown = {EXIT_OWN_ERROR, false, error->text};
    if (status >= 0)
        shutdown = (struct shutdown){status, front->restarts, job_outcome(front->job)->cause.text};
    close_sources(front);
    if (router_close(&front->router, &shutdown, &ending) < 0 && status == 0)
        status = error_set(error, "the agent failed to clean up: %s", ending.text);
    job_destroy(front->job);
    reactor_close(&front->reactor);
    terminal_restore(&terminal);
    return status;
}

/* An attempt in which no rank has started does not count as one. */
static int prepare_restart(const struct front *front, struct jobspec_storage *storage,
                           struct launch_plan *plan, struct error *error)
{
    if (front->lost_count > 0 && launch_plan_drop_hosts(plan, front->options, &storage->selection,
                                                        front->is_lost, error) < 0)
        return -1;
    return front->has_started ? jobspec_renew(storage, error) : 0;
}

/* A job that cannot be queried is better than none, so this may be -1. */
static int listen_for_clients(const struct options *options, bool for_stacks)
{
    return options->dry_run ? -1
                            : unix_socket_listen(status_server_name(getpid(), for_stacks).text);
}

int front_run(const struct options *options, struct jobspec_storage *storage,
              struct launch_plan *plan)
{
    static bool is_lost[LIMIT_HOSTS];
    int status_listener = listen_for_clients(options, false);
    int stack_listener = listen_for_clients(options, true);
    int64_t started_ns = clock_now_ns();
    struct output_dir output_dir = {options->output_directory};
    struct error error;
    int status;

    signals_block();
    for (;;) {
        struct front front = {
            .options = options,
            .storage = storage,
            .launch = &plan->launch,
            .is_lost = is_lost,
            .started_ns = started_ns,
            .status_listener = status_listener,
            .stack_listener = stack_listener,
            .output_dir = &output_dir,
            .signalled_host = NO_HOST,
            .grace = {.due = on_grace_ended, .context = &front},
            .root_cause = {.due = on_root_cause_due, .context = &front},
            .query = {.due = on_query_due, .context = &front},
            .time_limit = {.due = on_time_limit, .context = &front},
            .linger_notice = {.due = on_linger_notice, .context = &front},
            .linger_limit = {.due = on_linger_limit, .context = &front},
        };

        status = attempt(&front, &error);
        if (status < 0 || !front.restarts ||
            (status = prepare_restart(&front, storage, plan, &error)) < 0)
            break;
    }
    if (status_listener >= 0)
        close(status_listener);
    if (stack_listener >= 0)
        close(stack_listener);
    if (status < 0)
        error_print(&error, "cclrun", stderr);
    return status < 0 ? EXIT_OWN_ERROR : status;
}
