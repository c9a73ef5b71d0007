#include "launcher/overlay/child_launch.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

/* How long we wait for the daemons to clean up and exit. They can finish without us. */
static const int64_t SHUTDOWN_WAIT_NS = 5 * NS_PER_SECOND;
/* srun may report that a task has failed before it forwards the task's output. */
static const int64_t TASK_OUTPUT_WAIT_NS = NS_PER_SECOND;

enum {
    LAST_CALL_SECONDS = 30 /* as in torchrun */
};

static void fail(void *context, const struct error *error)
{
    struct child_launch *self = context;

    if (!self->has_failed && !self->shutdown)
        self->handler.report(self->handler.context,
                             (struct message){MESSAGE_LAUNCH_FAILED, self->launch->subtree.first,
                                              .text = error->text});
    self->has_failed = true;
}

/* With --min-hosts the job can do without them, so they are lost. NO_HOST is all that are missing.
 */
static void fail_hosts(struct child_launch *self, int host, const struct error *error)
{
    const struct launch *launch = self->launch;

    if (!launch->min_hosts) {
        fail(self, error);
        return;
    }
    for (int each = 0; each < launch->subtree.count; each++)
        if ((host == NO_HOST || host == each) && children_awaits(&self->children, each))
            self->handler.report(self->handler.context,
                                 (struct message){MESSAGE_LOST, each, .text = error->text});
}

/* Nodes that others start have long to join, but not once there are enough without them. */
static void check_last_call(struct child_launch *self)
{
    const struct launch *launch = self->launch;
    int awaited_count = self->children.awaited_count;

    if (launch->method->build_command || awaited_count == 0 ||
        launch->subtree.count - awaited_count != launch->min_hosts ||
        (launch->connect_timeout > 0 && launch->connect_timeout <= LAST_CALL_SECONDS))
        return;
    self->is_last_call = true;
    reactor_start_timer(self->reactor, &self->deadline, LAST_CALL_SECONDS * NS_PER_SECOND);
}

static void on_joined(void *context, int child, struct conn *conn)
{
    struct child_launch *self = context;

    check_last_call(self);
    self->handler.joined(self->handler.context, child, conn);
}

static void on_complete(void *context)
{
    struct child_launch *self = context;

    reactor_stop_timer(self->reactor, &self->deadline);
}

/* Of the launch process that has this index, or with -1 of the first daemon that is missing. */
static struct launch_error launch_error_of(const struct child_launch *self, int child)
{
    struct launch_error failure = {self->launch, children_missing(&self->children),
                                   self->process_count ? self->processes : NULL,
                                   self->children.listener, self->program};

    if (self->launch->method->spawns_tree) {
        child = child < 0 ? routing_route(self->routing, failure.missing.host) : child;
        failure.missing = (struct missing_hosts){1, self->routing->children[child].first};
        failure.process = &self->processes[child];
    }
    return failure;
}

static bool have_daemons_connected(const struct child_launch *self,
                                   const struct launch_process *process)
{
    if (!self->launch->method->spawns_tree)
        return children_missing(&self->children).absent_count == 0;
    return children_conn(&self->children, (int)(process - self->processes)) != NULL;
}

static int target_host(const struct child_launch *self, int process_index)
{
    return self->launch->method->spawns_tree ? self->routing->children[process_index].first
                                             : NO_HOST;
}

static void fail_to_start(struct child_launch *self, int child)
{
    struct error error;

    if (self->shutdown)
        return;

    struct launch_error failure = launch_error_of(self, child);
    launch_error_explain_failure(&failure, &error);
    if (self->launch->method->spawns_tree)
        fail_hosts(self, failure.missing.host, &error);
    else
        fail(self, &error);
}

static void on_launch_process(void *context, struct launch_process *process)
{
    struct child_launch *self = context;
    struct error *output = &process->output;
    int child = (int)(process - self->processes);

    if (!have_daemons_connected(self, process)) {
        if (process->pid == 0 || (process->has_lost_task && process->has_task_output)) {
            fail_to_start(self, child);
        } else if (process->has_lost_task && !self->awaits_task_output && !self->shutdown) {
            self->awaits_task_output = true;
            reactor_start_timer(self->reactor, &self->deadline, TASK_OUTPUT_WAIT_NS);
        }
    } else if (process->has_daemon_started && output->text[0]) {
        int host = target_host(self, child);

        if (!self->shutdown) {
            self->handler.report(self->handler.context,
                                 (struct message){MESSAGE_WARNING, host, .text = output->text});
        } else if (self->shutdown->status == 0) {
            if (host != NO_HOST)
                error_format_prefix(output, "on %s", launch_name_of(self->launch, host));
            error_print(output, "cclrun", stderr);
        }
        output->text[0] = '\0';
    }
}

static void on_sigchld(void *context, int signal)
{
    struct child_launch *self = context;

    (void)signal;
    for (int i = 0; i < self->process_count; i++)
        if (launch_process_reap(&self->processes[i]))
            on_launch_process(self, &self->processes[i]);
}

static void on_deadline(void *context)
{
    struct child_launch *self = context;
    struct error error;

    self->is_overdue = true;
    if (self->shutdown)
        return;
    if (self->awaits_task_output) {
        fail_to_start(self, -1);
        return;
    }

    struct launch_error failure = launch_error_of(self, -1);
    if (self->is_last_call)
        error_format(&error, "it did not join within %d s of the first %d", LAST_CALL_SECONDS,
                     self->launch->min_hosts);
    else
        launch_error_explain_timeout(&failure, &error);
    fail_hosts(self, NO_HOST, &error);
}

static int run_launch_process(struct child_launch *self, int index, struct error *error)
{
    const struct launch *launch = self->launch;
    struct launch_process *process = &self->processes[index];
    const struct listener *listener = self->children.listener;
    struct address_list_text addresses = address_list_format(listener_addresses(listener));
    struct credentials credentials = {
        .secret = launch->secret,
        .parent_host = launch_listener_host(launch),
        .addresses = addresses.text,
        .port = listener_port(listener),
        .host = target_host(self, index),
        .tcp = launch->tcp,
        .connect_timeout = launch->connect_timeout,
    };

    *process = (struct launch_process){self->reactor, launch, on_launch_process, self};
    return launch_process_run(process, self->program, &credentials, error);
}

static int begin(struct child_launch *self, struct error *error)
{
    const struct launch *launch = self->launch;
    const struct launch_method *method = launch->method;
    int count = method->spawns_tree ? self->routing->child_count
                                    : launch->is_front && method->build_command;
    struct children_handler handler = {on_joined, on_complete, fail, self};
    rlim_t most_files = self->users_open_files.rlim_max;

    if (children_open(&self->children, self->reactor, launch, self->routing, handler, error) < 0)
        return -1;
    self->processes = calloc((size_t)count + 1, sizeof *self->processes);
    if (!self->processes)
        return error_no_memory(error);
    if (readlink("/proc/self/exe", self->program, sizeof self->program - 1) < 0)
        return error_errno(error, "cannot find cclrun itself: /proc/self/exe");
    if (signals_open(&self->sigchld, self->reactor, SIGNALS_OF_CHILDREN, on_sigchld, self, error) <
        0)
        return -1;
    while (self->process_count < count)
        if (run_launch_process(self, self->process_count++, error) < 0)
            return -1;
    /* Only now, because srun passes its limits on to the ranks. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most_files, most_files});
    if (launch->connect_timeout > 0)
        reactor_start_timer(self->reactor, &self->deadline,
                            clock_seconds_to_ns(launch->connect_timeout));
    check_last_call(self);
    return 0;
}

static void destroy(struct child_launch *self)
{
    children_close(&self->children);
    for (int i = 0; i < self->process_count; i++)
        launch_process_close(&self->processes[i]);
    reactor_stop_timer(self->reactor, &self->deadline);
    signals_close(&self->sigchld);
    setrlimit(RLIMIT_NOFILE, &self->users_open_files);
    free(self->processes);
    *self = (struct child_launch){0};
}

int child_launch_open(struct child_launch *self, struct reactor *reactor,
                      const struct launch *launch, const struct routing *routing,
                      struct child_launch_handler handler, struct error *error)
{
    *self =
        (struct child_launch){reactor, launch, routing, handler, .deadline = {on_deadline, self}};
    getrlimit(RLIMIT_NOFILE, &self->users_open_files);
    if (begin(self, error) == 0)
        return 0;
    destroy(self);
    return -1;
}

void child_launch_note_loss(struct child_launch *self)
{
    if (self->process_count > 0 && self->launch->method->runs_step && ++self->lost_count > 1)
        self->grace_end_ns = clock_now_ns() + self->launch->tree.grace_seconds * NS_PER_SECOND;
}

static bool is_unreachable(const struct child_launch *self, int child)
{
    const struct conn *conn = children_conn(&self->children, child);

    return conn && conn->is_silent;
}

/* A launch process exits when its daemons have, unless one of them is unreachable. Slurm kills what
 * is left of a step, so srun is spared while the daemons below an unreachable host may be cleaning
 * up. */
static bool would_not_exit(const struct child_launch *self, const struct launch_process *process)
{
    bool misses_some = !have_daemons_connected(self, process);

    if (self->launch->method->spawns_tree)
        return misses_some || is_unreachable(self, (int)(process - self->processes));
    for (int child = 0; child < self->routing->child_count; child++) {
        if (is_unreachable(self, child) && self->routing->children[child].count > 1)
            return false;
        misses_some |= is_unreachable(self, child);
    }
    return misses_some;
}

static bool is_any_running(struct child_launch *self)
{
    bool is_left = false;

    if (children_flush(&self->children))
        return true;
    for (int i = 0; i < self->process_count; i++) {
        if (would_not_exit(self, &self->processes[i]))
            launch_process_stop(&self->processes[i]);
        is_left |= self->processes[i].pid > 0;
    }
    return is_left;
}

static void on_signal(void *context, int signal)
{
    ((struct child_launch *)context)->is_overdue |= signal == SIGINT;
}

void child_launch_close(struct child_launch *self, const struct shutdown *shutdown)
{
    struct signals signals = {0};
    struct error ignored;

    if (!self->launch)
        return;
    self->shutdown = shutdown;
    self->is_overdue = false;
    children_send_shutdown(&self->children, shutdown);
    reactor_start_timer(self->reactor, &self->deadline,
                        SHUTDOWN_WAIT_NS + MAX(self->grace_end_ns - clock_now_ns(), 0));
    if (self->grace_end_ns && !shutdown->restarts)
        signals_open(&signals, self->reactor, SIGNALS_FOR_THE_JOB, on_signal, self, &ignored);
    while (is_any_running(self) && !self->is_overdue && reactor_turn(self->reactor, &ignored) == 0)
        continue;
    signals_close(&signals);
    destroy(self);
}
