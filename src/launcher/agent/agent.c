#include "launcher/agent/agent.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "launcher/agent/agent_state.h"
#include "launcher/agent/load_error.h"
#include "launcher/os/subreaper.h"
#include "runtime/env/exit_status.h"

/* How long the children of the ranks, such as a tee, get to finish by themselves after a failure,
 * since they may hold a rank's last output. */
static const int64_t ORPHAN_WAIT_NS = 100 * NS_PER_MS;
/* How long it starts ranks before it looks at its connection and its children again. */
static const int64_t START_SLICE_NS = 5 * NS_PER_MS;
/* How often it looks whether a rank waits for one that has left; the status region gives no
 * event. */
static const int64_t RANK_LEFT_POLL_NS = 500 * NS_PER_MS;

static void on_rank_stopped(struct agent *agent, const struct rank_event *event)
{
    bool by_terminal = event->stop_signal == SIGTTIN || event->stop_signal == SIGTTOU;
    int world_rank = agent->host.world_ranks[event->local_rank];
    struct error warning;

    if (agent->suspended)
        return;
    if (agent->stopping) {
        if (!by_terminal)
            ranks_wake(&agent->ranks, event->local_rank);
    } else if (rank_stdio_is_interactive(&agent->stdio, event->local_rank)) {
        if (by_terminal || event->stop_signal == SIGTSTP)
            agent_send(agent, (struct message){.type = MESSAGE_SUSPEND});
    } else if (by_terminal) {
        error_format(&warning,
                     "rank %d is stopped, because it tried to use the terminal\n"
                     "give it the terminal with --interactive %d",
                     world_rank, world_rank);
        agent_warn(agent, warning.text);
    }
}

/* The exit goes out first, or a rank on another host that fails meanwhile would be taken for the
 * root cause. */
static void diagnose_load_error(struct agent *agent, const struct rank_event *event)
{
    conn_flush(&agent->conn);

    char *lines = load_error_make(&agent->host, &event->exit);
    if (lines)
        agent_send(agent, (struct message){.type = MESSAGE_LOAD_ERROR, .text = lines});
    free(lines);
}

static void compare_last_collectives(struct agent *agent)
{
    struct error error;

    if (status_reader_compare_collectives(&agent->status, &error) < 0)
        agent_fail(agent, EXIT_FAILURE, &error);
}

static void report_left_out(struct agent *agent)
{
    struct buffer ranks = {0};

    status_reader_list_left_out(&agent->status, &ranks);

    int count = (int)(ranks.bytes / sizeof(int));
    if (count > agent->left_out_count)
        agent_send(agent,
                   (struct message){MESSAGE_LEFT_OUT, .ranks = {(const int *)ranks.data, count}});
    agent->left_out_count = count;
    buffer_free(&ranks);
}

static void stop_failed_groups(void *context)
{
    ranks_stop_failed_groups(&((struct agent *)context)->ranks);
}

static void on_rank_ended(struct agent *agent, const struct rank_event *event)
{
    bool failed = event->exit.code || event->exit.signal;
    bool is_first_failure = failed && !agent->stopping && !agent->has_failed_rank;
    bool keeps_going = agent->host.job->keeps_going;

    if (rank_stdio_is_interactive(&agent->stdio, event->local_rank))
        terminal_restore(&agent->stdio.terminal);
    pmi_rank_ended(agent->ranks.pmi, event->local_rank, !failed);
    agent->has_failed_rank |= failed;
    agent->stopping |= failed && !keeps_going;
    if (keeps_going)
        report_left_out(agent);
    if (failed && !agent->stopping)
        reactor_start_timer(&agent->reactor, &agent->failed_group_timer, ORPHAN_WAIT_NS);
    agent_send(agent, (struct message){.type = MESSAGE_EXIT, .exit = event->exit});
    pmi_check_waiters(agent->ranks.pmi, event->local_rank);
    if (is_first_failure)
        diagnose_load_error(agent, event);
    if (!agent->stopping && !agent->has_failed_rank && agent->ranks.unstarted_count == 0 &&
        agent->ranks.running_count == 0)
        compare_last_collectives(agent);
}

/* The child that ended first is reaped first, since the others may have failed because of it. */
static void on_sigchld(void *context, int signal)
{
    struct agent *agent = context;
    struct rank_event event;

    (void)signal;
    while (agent->ranks.count && ranks_reap(&agent->ranks, agent->children.sender, &event))
        (event.stop_signal ? on_rank_stopped : on_rank_ended)(agent, &event);
    agent_linger_on_children(agent);
}

static void start_some_ranks(void *context)
{
    struct agent *agent = context;
    int64_t deadline_ns = clock_now_ns() + START_SLICE_NS;
    struct spawn_result result;
    struct error error;

    while (!agent->stopping && agent->ranks.unstarted_count > 0) {
        if (agent->suspended)
            return;
        if (clock_now_ns() > deadline_ns) {
            reactor_start_timer(&agent->reactor, &agent->start_timer, 0);
            return;
        }
        if (ranks_start_some(&agent->ranks, &result, &error) < 0) {
            agent_fail(agent, result.exit_status, &error);
        } else if (result.pin_errno && !agent->unpinned) {
            agent->unpinned = true;
            error_format(&error, "ranks run unpinned: sched_setaffinity: %s",
                         strerror(result.pin_errno));
            agent_warn(agent, error.text);
        }
        if (result.memory_errno && !agent->lacks_memory_policy) {
            agent->lacks_memory_policy = true;
            error_format(&error, "ranks run without --mem-bind: set_mempolicy: %s",
                         strerror(result.memory_errno));
            agent_warn(agent, error.text);
        }
    }
    agent->phase = RUNNING;
    /* Only now, so that the ranks do not wait for a large TMPDIR to be read. */
    session_dir_remove_stale(agent->directory);
}

static void drain(struct agent *agent)
{
    reactor_stop_timer(&agent->reactor, &agent->orphan_timer);
    if (!agent->linger.is_over)
        subreaper_kill();
    output_reader_finish(agent->stdio.output, agent->linger.is_over);
    agent->phase = DRAINING;
}

static void stop_orphans(void *context)
{
    struct agent *agent = context;

    ranks_stop_orphans(&agent->ranks);
    agent->phase = STOPPING_ORPHANS;
}

static void remove_directory(struct agent *agent)
{
    session_dir_remove(agent->directory);
    session_dir_unlock(&agent->directory_locks);
    agent->directory_locks = (struct session_dir_locks){-1, -1};
}

/* Takes the steps towards the end that the last turn has made possible. */
static void wind_down(struct agent *agent)
{
    if (agent->phase == RUNNING && agent->ranks.running_count == 0)
        agent_linger_begin(agent);
    if (agent->phase == LINGERING && agent->stopping) {
        agent->phase = FAILING;
        reactor_start_timer(&agent->reactor, &agent->orphan_timer, ORPHAN_WAIT_NS);
    }
    if ((agent->phase == LINGERING && agent->linger.is_over) ||
        ((agent->phase == LINGERING || agent->phase == FAILING) && !subreaper_has_children()) ||
        (agent->phase == STOPPING_ORPHANS && !ranks_have_busy_orphans(&agent->ranks)))
        drain(agent);
    if (agent->phase == DRAINING && output_reader_is_finished(agent->stdio.output)) {
        agent->is_done = agent->host.rankmap->host_count == 1;
        agent->phase = agent->is_done ? FINISHED : SERVING_MODEX;
        /* The front may not wait for another host's agent once all are done. */
        remove_directory(agent);
        agent_send(agent, (struct message){.type = MESSAGE_DONE});
    }
}

static void on_start(struct agent *agent, struct message *message)
{
    (void)message;
    agent->phase = STARTING;
    start_some_ranks(agent);
}

static void on_credit(struct agent *agent, struct message *message)
{
    output_reader_add_credit(agent->stdio.output, message->credit_bytes);
}

static void on_signal(struct agent *agent, struct message *message)
{
    ranks_signal(&agent->ranks, message->signal);
}

static void on_stop(struct agent *agent, struct message *message)
{
    agent->stopping = true;
    pmix_service_silence_log();
    ranks_stop(&agent->ranks, message->signal);
    /* Work that was stopped, as by Ctrl-Z, could not act on the signal. */
    agent_linger_signal(agent, SIGCONT);
    agent->linger.is_over = false;
}

static void on_input(struct agent *agent, struct message *message)
{
    rank_stdio_write_input(&agent->stdio, message->input.data, message->input.bytes);
}

static void on_suspend(struct agent *agent, struct message *message)
{
    (void)message;
    agent->suspended = true;
    ranks_signal_groups(&agent->ranks, SIGTSTP);
    agent_linger_signal(agent, SIGTSTP);
}

static void on_resume(struct agent *agent, struct message *message)
{
    (void)message;
    agent->suspended = false;
    ranks_resume(&agent->ranks);
    agent_linger_signal(agent, SIGCONT);
    if (agent->phase == STARTING)
        reactor_start_timer(&agent->reactor, &agent->start_timer, 0);
}

static void on_query(struct agent *agent, struct message *message)
{
    struct buffer entries = {0};

    (void)message;
    ranks_describe(&agent->ranks, &entries);

    struct host_status status = {(void *)entries.data,
                                 (int)(entries.bytes / sizeof(struct rank_status))};
    agent_send(agent, (struct message){.type = MESSAGE_STATUS, .status = status});
    buffer_free(&entries);
}

static void on_get_stacks(struct agent *agent, struct message *message)
{
    stack_reader_start(&agent->stacks, &agent->reactor, &agent->conn, &agent->ranks,
                       message->ranks);
}

static void check_rank_left(void *context)
{
    struct agent *agent = context;
    struct rank_abort early_exit = {agent->rank_left.world_rank, 1, EARLY_EXIT_WHILE_AWAITED};

    if (agent->stopping || agent->phase > RUNNING)
        return;
    if (ranks_await_world(&agent->ranks, agent->rank_left.world_count))
        agent_send(agent, (struct message){.type = MESSAGE_EARLY_EXIT, .abort = early_exit});
    else
        reactor_start_timer(&agent->reactor, &agent->rank_left_timer, RANK_LEFT_POLL_NS);
}

static void on_rank_left(struct agent *agent, struct message *message)
{
    agent->rank_left = message->exit;
    check_rank_left(agent);
}

static void on_host_lost(struct agent *agent, struct message *message)
{
    const struct job_rankmap *rankmap = agent->host.rankmap;
    int lost = message->lost_host, world_ranks[LIMIT_LOCAL_RANKS];

    if (lost >= rankmap->host_count)
        return;
    job_host_list_ranks(&rankmap->hosts[lost], job_hosts_ranks_before(rankmap->hosts, lost),
                        world_ranks);
    for (int i = 0; i < rankmap->hosts[lost].rank_count; i++)
        status_reader_set_lost(&agent->status, world_ranks[i]);
}

static void on_left_out(struct agent *agent, struct message *message)
{
    for (int i = 0; i < message->ranks.count; i++)
        status_reader_set_left_out(&agent->status, message->ranks.values[i]);
}

static void on_exchange(struct agent *agent, struct message *message)
{
    pmi_receive(agent->ranks.pmi, message);
}

static const struct {
    void (*handle)(struct agent *agent, struct message *message);
    enum phase first, last; /* in which the message may come */
} HANDLERS[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_JOB] = {agent_on_job, AWAITING_JOB, AWAITING_JOB},
    [MESSAGE_RANKMAP] = {agent_on_rankmap, AWAITING_RANKMAP, AWAITING_RANKMAP},
    [MESSAGE_START] = {on_start, AWAITING_START, AWAITING_START},
    [MESSAGE_CREDIT] = {on_credit, STARTING, DRAINING},
    [MESSAGE_SIGNAL] = {on_signal, STARTING, DRAINING},
    [MESSAGE_STOP] = {on_stop, STARTING, DRAINING},
    [MESSAGE_FINISH] = {agent_on_finish, LINGERING, DRAINING},
    [MESSAGE_INPUT] = {on_input, STARTING, DRAINING},
    [MESSAGE_SUSPEND] = {on_suspend, STARTING, DRAINING},
    [MESSAGE_RESUME] = {on_resume, STARTING, DRAINING},
    [MESSAGE_QUERY] = {on_query, STARTING, SERVING_MODEX},
    [MESSAGE_GET_STACKS] = {on_get_stacks, STARTING, SERVING_MODEX},
    [MESSAGE_RANK_LEFT] = {on_rank_left, STARTING, DRAINING},
    [MESSAGE_HOST_LOST] = {on_host_lost, STARTING, DRAINING},
    [MESSAGE_LEFT_OUT] = {on_left_out, STARTING, DRAINING},
    [MESSAGE_RELEASE] = {on_exchange, STARTING, DRAINING},
    [MESSAGE_FETCH] = {on_exchange, STARTING, SERVING_MODEX},
    [MESSAGE_FETCHED] = {on_exchange, STARTING, DRAINING},
    [MESSAGE_NAME_REPLY] = {on_exchange, STARTING, DRAINING},
};

static void on_message(void *context, struct message *message)
{
    struct agent *agent = context;
    struct error error;

    if (agent->phase == FINISHED ||
        (message->host != ALL_HOSTS && message->host != agent->host_index))
        return;
    if (HANDLERS[message->type].handle && agent->phase >= HANDLERS[message->type].first &&
        agent->phase <= HANDLERS[message->type].last) {
        HANDLERS[message->type].handle(agent, message);
        return;
    }
    if (agent->phase == SERVING_MODEX)
        return;
    error_format(&error, "the agent got a %s message out of order", message_name(message->type));
    agent_fail(agent, EXIT_OWN_ERROR, &error);
}

/* With the connection gone, stderr is the only way left to report an error. */
static void on_closed(void *context, const struct error *fault)
{
    struct agent *agent = context;

    agent->conn_closed = true;
    if (fault) {
        error_print(fault, "cclrun: agent", stderr);
        agent->exit_status = EXIT_OWN_ERROR;
    }
}

static int serve(struct agent *agent, struct error *error)
{
    if (signals_open(&agent->children, &agent->reactor, SIGNALS_OF_CHILDREN, on_sigchld, agent,
                     error) < 0)
        return -1;
    while (!agent->conn_closed && !(agent->is_done && agent->conn.channel.output.bytes == 0)) {
        if (reactor_turn(&agent->reactor, error) < 0)
            return -1;
        wind_down(agent);
        conn_flush(&agent->conn);
    }
    return 0;
}

int agent_run(int socket, int host_index, const struct session_dir *directory)
{
    struct agent agent = {
        .host_index = host_index,
        .directory = directory,
        .directory_locks = {-1, -1},
        .start_timer = {.due = start_some_ranks, .context = &agent},
        .rank_left_timer = {.due = check_rank_left, .context = &agent},
        .failed_group_timer = {.due = stop_failed_groups, .context = &agent},
        .orphan_timer = {.due = stop_orphans, .context = &agent},
    };
    struct error error;

    if (reactor_open(&agent.reactor, &error) < 0) {
        on_closed(&agent, &error);
        close(socket);
        return agent.exit_status;
    }
    subreaper_enable();
    conn_open(&agent.conn, &agent.reactor, socket,
              (struct conn_handler){on_message, on_closed, &agent});
    if (serve(&agent, &error) < 0)
        on_closed(&agent, &error);

    ranks_signal_groups(&agent.ranks, SIGKILL);
    if (!agent.linger.is_over || agent.phase <= DRAINING)
        subreaper_kill();
    remove_directory(&agent);
    pmi_destroy(agent.ranks.pmi);
    stack_reader_close(&agent.stacks);
    status_reader_close(&agent.status);
    ranks_close(&agent.ranks);
    rank_stdio_close(&agent.stdio);
    host_free(&agent.host);
    message_free(&agent.rankmap);
    message_free(&agent.job);
    signals_close(&agent.children);
    conn_close(&agent.conn);
    reactor_close(&agent.reactor);
    return agent.exit_status;
}
