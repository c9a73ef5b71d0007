#include "launcher/overlay/daemon.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/signal_name.h"
#include "launcher/os/signals.h"
#include "launcher/overlay/launch_process.h"
#include "launcher/overlay/parent.h"
#include "launcher/overlay/router.h"
#include "runtime/env/exit_status.h"

enum {
    RESOLVE_PAUSE_MS = 500
};

/* One attempt at the job. */
struct daemon {
    struct launch launch;      /* its subtree is known from the route on */
    const struct jobspec *own; /* or NULL */
    struct reactor reactor;
    struct parent parent;
    struct signals signals;
    struct message route, shutdown;
    struct router router;
    bool *is_done; /* by host of the subtree: no rank runs there, or it is lost */
    int done_count;
    struct timer grace;
    bool has_router;
    bool has_started;
    bool has_stopped;
    bool is_over;
    bool is_orphan;     /* it had joined, so the front reports its loss */
    int fatal_signal;   /* that ends this host alone */
    struct error fault; /* why it is over, if there was no SHUTDOWN */
};

static void send_credit(struct daemon *self, int host, int bytes)
{
    router_send(&self->router,
                &(struct message){.type = MESSAGE_CREDIT, .host = host, .credit_bytes = bytes});
}

static void leave(struct daemon *self)
{
    if (self->has_router && !self->is_orphan && !self->is_over)
        conn_send(&self->parent.current->conn,
                  &(struct message){MESSAGE_LOST, self->route.host, .text = self->fault.text});
    self->is_orphan = self->has_router;
    self->is_over = true;
}

/* A daemon without a parent drops the output, so that no rank is held up by it. */
static void send_up(void *context, struct message *message)
{
    struct daemon *self = context;

    if (message->type == MESSAGE_DONE || message->type == MESSAGE_LOST) {
        bool *is_done = &self->is_done[message->host - self->launch.subtree.first];

        self->done_count += !*is_done;
        *is_done = true;
    }
    if (self->fatal_signal && message->type == MESSAGE_DONE)
        leave(self);
    else if (!self->is_orphan)
        conn_send(&self->parent.current->conn, message);
    else if (self->done_count == self->launch.subtree.count)
        self->is_over = true;
    else if (message->type == MESSAGE_OUTPUT && message->output.bytes > 0)
        send_credit(self, message->host, (int)message->output.bytes);
}

static int start_subtree(struct daemon *self, struct error *error)
{
    const struct route *route = &self->route.route;
    struct launch *launch = &self->launch;
    int parent_socket = conn_socket(&self->parent.current->conn);

    launch->method = method_find(route->method);
    launch->own_host = self->route.host;
    launch->subtree = (struct subtree){launch->own_host, route->host_count};
    launch->names = route->names;
    launch->tree = route->tree;
    self->is_done = calloc((size_t)route->host_count, sizeof *self->is_done);
    if (!self->is_done)
        return error_no_memory(error);
    if (!launch->method)
        return error_set(error, "unknown launch method %.32s", route->method);

    self->has_router = router_open(&self->router, &self->reactor, launch, parent_socket,
                                   (struct router_handler){send_up, self}, error) == 0;
    return self->has_router ? 0 : error_prefix(error, "on %s", route->names[0]);
}

static void send_down(struct daemon *self, struct message message)
{
    self->has_started |= message.type == MESSAGE_START;
    self->has_stopped |= message.type == MESSAGE_STOP;
    if (message.type == MESSAGE_JOB && self->own) {
        message.job.environment = self->own->environment;
        message.job.apps = self->own->apps;
        message.job.most_threads = self->own->most_threads;
        message.job.front_directory = self->own->front_directory;
    }
    router_send(&self->router, &message);
}

static void on_message(void *context, struct message *message)
{
    struct daemon *self = context;
    struct error error;

    if (self->is_over)
        return;
    if (message->type == MESSAGE_SHUTDOWN) {
        message_keep(&self->shutdown, message);
        self->is_over = true;
    } else if (message->type == MESSAGE_ROUTE && !self->route.route.names && message->host >= 0 &&
               message->route.host_count > 0) {
        message_keep(&self->route, message);
        if (start_subtree(self, &error) < 0)
            send_up(self, &(struct message){.type = MESSAGE_LAUNCH_FAILED,
                                            .host = self->route.host,
                                            .text = error.text});
    } else if (self->has_router) {
        send_down(self, *message);
    }
}

static void on_grace_ended(void *context)
{
    leave(context);
}

/* Stops our ranks as the front would. */
static void begin_grace(struct daemon *self, int signal)
{
    if (!self->has_stopped)
        send_down(self,
                  (struct message){.type = MESSAGE_STOP, .host = ALL_HOSTS, .signal = signal});
    if (self->is_orphan)
        send_credit(self, ALL_HOSTS, OUTPUT_WINDOW_BYTES);
    router_flush(&self->router);
    reactor_start_timer(&self->reactor, &self->grace,
                        self->launch.tree.grace_seconds * NS_PER_SECOND);
}

/* A front that closes its connection without a SHUTDOWN was killed, and its job is to end at
 * once. */
static void on_closed(void *context, const struct error *fault)
{
    struct daemon *self = context;
    const char *top = self->own ? "node 0" : "the front";

    if (!self->is_over)
        error_format(&self->fault, "lost %s: %s",
                     self->parent.current->redirect.redirect.name ?: top, conn_explain_end(fault));
    self->is_orphan = self->has_router;
    self->is_over |= !self->has_started || self->done_count == self->launch.subtree.count ||
                     (self->route.route.is_from_front && !self->parent.current->conn.is_silent);
    if (!self->is_over)
        begin_grace(self, SIGTERM);
}

static void stop_this_host(struct daemon *self, int signal)
{
    if (self->fatal_signal)
        return;
    error_format(&self->fault, "stopped by %s", signal_name(signal).text);
    self->fatal_signal = signal;
    if (self->has_started && self->done_count == 0)
        begin_grace(self, signal);
    else
        leave(self);
}

/* A scheduler signals every daemon, so each passes SIGUSR1 to its own ranks alone. A host that is
 * shut down or preempted sends SIGTERM or SIGHUP, which some jobs are to outlive. */
static void on_signal(void *context, int signal)
{
    struct daemon *self = context;
    struct message message = {.type = MESSAGE_SIGNAL, .host = self->route.host, .signal = signal};
    bool is_outlived = self->launch.tree.outlives_hosts && (signal == SIGTERM || signal == SIGHUP);

    if (signal == SIGTSTP)
        return;
    if (signal == SIGUSR1 || signal == SIGUSR2) {
        if (self->has_started)
            router_send(&self->router, &message);
    } else if (self->is_orphan) {
        self->is_over |= signal == SIGINT;
    } else if (self->has_router && !is_outlived) {
        send_up(self, &message);
    } else {
        stop_this_host(self, signal);
    }
}

static void run_reactor(struct daemon *self)
{
    if (signals_open(&self->signals, &self->reactor, SIGNALS_FOR_THE_JOB, on_signal, self,
                     &self->fault) < 0)
        return;
    do {
        if (self->has_router)
            router_flush(&self->router);
        parent_flush(&self->parent);
    } while (!self->is_over && reactor_turn(&self->reactor, &self->fault) == 0);
}

/* The connection to the parent closes last, which shows the parent that this host is clean. */
static int shut_down(struct daemon *self, struct error *error)
{
    struct shutdown shutdown = self->shutdown.shutdown;
    bool has_shutdown = shutdown.cause;
    struct error ignored;

    self->is_over = true;
    if (!has_shutdown)
        shutdown = (struct shutdown){EXIT_OWN_ERROR, false, self->fault.text};
    reactor_stop_timer(&self->reactor, &self->grace);
    signals_close(&self->signals);
    router_close(&self->router, &shutdown, &ignored);
    parent_close(&self->parent);
    reactor_close(&self->reactor);
    error_format(error, "%s", shutdown.cause);
    free(self->is_done);
    message_free(&self->route);
    message_free(&self->shutdown);
    return has_shutdown ? shutdown.status : -1;
}

/* Takes the socket over. Returns the job's status with its cause in `error`, or -1. */
static int serve(struct daemon *self, int socket, int host, struct error *error)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    const char *node_name = self->own ? NULL : getenv("SLURMD_NODENAME");
    struct hello hello = {node_name ?: own_name, self->launch.job_signature ?: ""};

    gethostname(own_name, sizeof own_name - 1);
    signals_block();
    self->grace = (struct timer){.due = on_grace_ended, .context = self};
    if (reactor_open(&self->reactor, error) < 0) {
        close(socket);
        return -1;
    }
    parent_open(&self->parent, &self->reactor, &self->launch, socket, host, hello,
                (struct conn_handler){on_message, on_closed, self});
    run_reactor(self);
    return shut_down(self, error);
}

static int connect_and_serve(const struct credentials *credentials, struct error *error)
{
    struct daemon self = {.launch = {.secret = credentials->secret,
                                     .tcp = credentials->tcp,
                                     .connect_timeout = credentials->connect_timeout}};
    struct handshake_key key = launch_key(credentials->secret, credentials->parent_host);
    struct address_list addresses;
    struct connector_request request = {&addresses, credentials->port, &key, &credentials->tcp,
                                        credentials->connect_timeout};

    if (!freopen("/dev/null", "r", stdin))
        return error_errno(error, "cannot open /dev/null");
    if (address_list_parse(credentials->addresses, &addresses, error) < 0)
        return -1;
    fputs(DAEMON_STARTED_LINE "\n", stderr);

    int socket = connector_connect(&request, error);
    if (socket < 0)
        return -1;
    return serve(&self, socket, credentials->host, error) < 0 && !self.is_orphan ? -1 : 0;
}

int daemon_run(struct error *error)
{
    struct credentials credentials;

    prctl(PR_SET_NAME, "cclrun-daemon");

    int status = credentials_read(&credentials, STDIN_FILENO, error)
                     ?: connect_and_serve(&credentials, error);
    codec_storage_free(credentials.storage);
    return status;
}

/* Returns a signal that should end us, or 0. As the first process of a container we would not die
 * of one. */
static int pending_signal(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t pending;

    sigpending(&pending);
    for (size_t i = 0; i < ARRAY_LENGTH(fatal); i++)
        if (sigismember(&pending, fatal[i]))
            return fatal[i];
    return 0;
}

/* Node 0 may not run yet, and its name may not exist before it does. */
static int connect_to_master(const struct launch *launch, int *signal, struct error *error)
{
    int64_t deadline_ns = clock_now_ns() + clock_seconds_to_ns(launch->connect_timeout);
    struct handshake_key key = launch_key(launch->secret, NO_HOST);
    struct address_list addresses;
    struct connector_request request = {&addresses,
                                        launch->master_port,
                                        &key,
                                        &launch->tcp,
                                        launch->connect_timeout,
                                        true,
                                        .is_interrupted = pending_signal};

    while (address_list_resolve(launch->master_host, &addresses, error) < 0) {
        poll(NULL, 0, RESOLVE_PAUSE_MS);
        if ((*signal = pending_signal()) ||
            (launch->connect_timeout > 0 && clock_now_ns() > deadline_ns))
            return -1;
    }

    int socket = connector_connect(&request, error);
    if (socket == -1 && errno == EINTR)
        *signal = pending_signal();
    if (socket == -1 && errno == EACCES)
        error_format_line(error, "every node needs the same CCL_JOB_SECRET");
    return socket;
}

int daemon_run_as_node(const struct launch *launch, int node, const struct jobspec *own,
                       struct error *error)
{
    signals_block();
    for (;;) {
        struct daemon self = {.launch = *launch, .own = own};
        int signal = 0;
        int socket = connect_to_master(launch, &signal, error);

        if (signal)
            return EXIT_SIGNAL_BASE + signal;
        if (socket < 0)
            return error_prefix(error, "cannot join node 0 at %s", launch->master_host);
        self.launch.is_front = false;

        int status = serve(&self, socket, node, error);
        if (self.fatal_signal)
            return EXIT_SIGNAL_BASE + self.fatal_signal;
        if (status >= 0 && error->text[0])
            error_print(error, "cclrun", stderr);
        if (status < 0 || !self.shutdown.shutdown.restarts)
            return status;
    }
}
