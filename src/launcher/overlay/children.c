#include "launcher/overlay/children.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "runtime/env/exit_status.h"

enum {
    DROPPED_HOST = -2
};

enum join_state {
    JOIN_DONE, /* it has joined or has been redirected, or is not to connect here */
    JOIN_AWAITED,
    JOIN_REDIRECTING,
};

/* An authenticated connection. */
struct peer {
    struct conn conn;
    struct children *children;
    bool has_sent_hello;
    int redirected_host; /* NO_HOST unless it is being redirected to a child */
    bool is_closed;
    struct peer *next;
};

struct child_daemon {
    struct peer *peer;          /* NULL until it has joined */
    struct message listen_addr; /* without addresses until it has one */
};

static uint8_t *state_of(const struct children *children, int host)
{
    return &children->states[host - children->launch->subtree.first];
}

static void mark_done(struct children *children, int host)
{
    *state_of(children, host) = JOIN_DONE;
    if (--children->awaited_count == 0)
        children->handler.complete(children->handler.context);
}

/* A bad peer fails a job whose daemons are still joining, but not one that is complete. */
static void fail(void *context, const struct error *error)
{
    const struct children *children = context;

    if (children->awaited_count > 0 && children->listener)
        children->handler.failed(children->handler.context, error);
}

static void send_now(struct peer *peer, struct message message)
{
    conn_send(&peer->conn, &message);
    conn_flush(&peer->conn);
}

bool children_awaits(const struct children *children, int host)
{
    return routing_route(children->routing, host) >= 0 && *state_of(children, host) == JOIN_AWAITED;
}

/* --min-hosts drops nodes, so a node's number need not be its place. Returns NO_HOST if it has
 * none. */
static int find_node(const struct launch *launch, int node)
{
    char name[32];

    snprintf(name, sizeof name, NODE_NAME_FORMAT, node);
    for (int host = MIN(node, launch->subtree.count - 1); host >= 0; host--)
        if (strcmp(launch->names[host], name) == 0)
            return host;
    return NO_HOST;
}

/* Returns the peer's host. A node that was given no number gets the next. */
static int identify(const struct children *children, const struct message *message,
                    struct error *error)
{
    const struct launch *launch = children->launch;
    const struct hello *hello = &message->hello;
    int host = message->host;

    if (message->type != MESSAGE_HELLO)
        return error_set(error, "a daemon began with a %s message", message_name(message->type));
    if (launch->job_signature && strcmp(hello->job_signature, launch->job_signature) != 0) {
        launch_error_explain_signature(host, hello->job_signature, launch->job_signature, error);
        return -1;
    }
    if (launch->job_signature && launch->min_hosts && host != NO_HOST &&
        (host = find_node(launch, host)) == NO_HOST) {
        error_format(error, "the job has gone on without node %d", message->host);
        return DROPPED_HOST;
    }
    for (int i = 0; host == NO_HOST && i < launch->subtree.count; i++)
        if (launch->job_signature ? children_awaits(children, launch->subtree.first + i)
                                  : strcasecmp(launch->names[i], hello->name) == 0)
            host = launch->subtree.first + i;
    if (routing_route(children->routing, host) < 0)
        return error_set(error, "a daemon connected from %.256s, which is not in the job",
                         hello->name);
    if (*state_of(children, host) == JOIN_AWAITED)
        return host;
    if (launch->job_signature)
        return error_set(error, "%.256s has --node-rank %d, which another node has too",
                         hello->name, message->host);
    return error_set(error, "two daemons connected for %s", launch_name_of(launch, host));
}

static void add_child(struct peer *peer, int child)
{
    struct children *children = peer->children;
    const struct launch *launch = children->launch;
    struct subtree subtree = children->routing->children[child];
    struct route route = {
        .names = launch->names + (subtree.first - launch->subtree.first),
        .host_count = subtree.count,
        .method = launch->method->name,
        .tree = launch->tree,
        .is_from_front = launch->is_front,
    };

    children->daemons[child].peer = peer;
    mark_done(children, subtree.first);
    conn_send(&peer->conn,
              &(struct message){.type = MESSAGE_ROUTE, .host = subtree.first, .route = route});
    children->handler.joined(children->handler.context, child, &peer->conn);
}

/* NULL while the child above that host is not listening. */
static const struct redirect *redirect_for(const struct children *children, int host)
{
    const struct message *listener =
        &children->daemons[routing_route(children->routing, host)].listen_addr;

    return listener->redirect.addresses ? &listener->redirect : NULL;
}

static void send_redirect(struct peer *peer)
{
    const struct redirect *redirect = redirect_for(peer->children, peer->redirected_host);

    if (redirect)
        send_now(peer, (struct message){.type = MESSAGE_REDIRECT,
                                        .host = peer->redirected_host,
                                        .redirect = *redirect});
}

static void on_hello(struct peer *peer, const struct message *message)
{
    struct children *children = peer->children;
    struct error error;
    int host = identify(children, message, &error);
    int child = routing_route(children->routing, host);

    peer->has_sent_hello = true;
    if (host < 0) {
        send_now(peer, (struct message){.type = MESSAGE_SHUTDOWN,
                                        .shutdown = {EXIT_OWN_ERROR, false, error.text}});
        if (host != DROPPED_HOST)
            fail(children, &error);
    } else if (host == children->routing->children[child].first) {
        add_child(peer, child);
    } else {
        *state_of(children, host) = JOIN_REDIRECTING;
        peer->redirected_host = host;
        send_redirect(peer);
    }
}

/* A connection cannot be closed from its own callback. */
static void close_later(struct peer *peer)
{
    peer->is_closed = true;
    reactor_start_timer(peer->children->reactor, &peer->children->sweep, 0);
}

static void on_message(void *context, struct message *message)
{
    struct peer *peer = context;
    struct children *children = peer->children;
    struct error error;

    if (!peer->has_sent_hello) {
        on_hello(peer, message);
    } else if (peer->redirected_host != NO_HOST && message->type == MESSAGE_REDIRECTED) {
        mark_done(children, peer->redirected_host);
        peer->redirected_host = NO_HOST;
        close_later(peer);
    } else if (peer->redirected_host != NO_HOST && message->type == MESSAGE_LAUNCH_FAILED) {
        error_format(&error, "%s", message->text);
        launch_error_explain_redirect(children->launch, peer->redirected_host,
                                      redirect_for(children, peer->redirected_host), &error);
        fail(children, &error);
    }
}

static void on_closed(void *context, const struct error *fault)
{
    struct peer *peer = context;
    struct error error;

    /* Until the listener is closed, a child's connection has another handler. */
    if (peer->children->listener)
        close_later(peer);
    if (peer->redirected_host == NO_HOST)
        return;
    error_format(&error, "lost the agent on %s: %s",
                 launch_name_of(peer->children->launch, peer->redirected_host),
                 conn_explain_end(fault));
    fail(peer->children, &error);
}

static void sweep(void *context)
{
    struct children *children = context;

    for (struct peer **slot = &children->peers, *peer; (peer = *slot);) {
        if (peer->is_closed) {
            *slot = peer->next;
            conn_close(&peer->conn);
            free(peer);
        } else {
            slot = &peer->next;
        }
    }
}

static void on_accepted(void *context, int socket)
{
    struct children *children = context;
    struct peer *peer = malloc(sizeof *peer);

    if (peer) {
        *peer = (struct peer){
            .children = children, .redirected_host = NO_HOST, .next = children->peers};
        children->peers = peer;
        conn_open(&peer->conn, children->reactor, socket,
                  (struct conn_handler){on_message, on_closed, peer});
        conn_start_keepalive(&peer->conn, children->launch->tcp.host_timeout);
    } else {
        close(socket);
    }
}

static int open_listener(struct children *children, struct error *error)
{
    const struct launch *launch = children->launch;
    struct handshake_key key = launch_key(launch->secret, launch_listener_host(launch));
    struct tcp_settings settings = launch->tcp;

    if (launch->is_front && launch->master_port)
        settings.first_port = settings.last_port = launch->master_port;
    children->listener = listener_open(&settings, &key, error);
    if (!children->listener)
        return -1;
    return listener_start(children->listener, children->reactor,
                          (struct listener_handler){on_accepted, fail, children}, error);
}

static void close_listener(struct children *children)
{
    listener_close(children->listener);
    children->listener = NULL;
}

/* With tree spawn, the daemons below a child connect to that child. */
static int list_awaited(struct children *children, struct error *error)
{
    const struct routing *routing = children->routing;

    children->daemons = calloc((size_t)routing->child_count, sizeof *children->daemons);
    children->states = calloc((size_t)children->launch->subtree.count, 1);
    if (!children->daemons || !children->states)
        return error_no_memory(error);
    for (int i = 0; i < routing->child_count; i++) {
        int count = children->launch->method->spawns_tree ? 1 : routing->children[i].count;

        memset(state_of(children, routing->children[i].first), JOIN_AWAITED, (size_t)count);
        children->awaited_count += count;
    }
    return 0;
}

int children_open(struct children *children, struct reactor *reactor, const struct launch *launch,
                  const struct routing *routing, struct children_handler handler,
                  struct error *error)
{
    *children = (struct children){reactor, launch, routing, handler, .sweep = {sweep, children}};
    return list_awaited(children, error) ?: open_listener(children, error);
}

void children_close(struct children *children)
{
    for (struct peer *peer; (peer = children->peers); free(peer)) {
        children->peers = peer->next;
        conn_close(&peer->conn);
    }
    for (int i = 0; children->daemons && i < children->routing->child_count; i++)
        message_free(&children->daemons[i].listen_addr);
    reactor_stop_timer(children->reactor, &children->sweep);
    close_listener(children);
    free(children->daemons);
    free(children->states);
}

const struct conn *children_conn(const struct children *children, int child)
{
    const struct peer *peer = children->daemons[child].peer;

    return peer ? &peer->conn : NULL;
}

struct missing_hosts children_missing(const struct children *children)
{
    struct subtree subtree = children->launch->subtree;
    struct missing_hosts missing = {.host = NO_HOST};

    for (int host = subtree.first; children->awaited_count && host < subtree.first + subtree.count;
         host++) {
        enum join_state state = *state_of(children, host);

        if (state == JOIN_AWAITED && missing.absent_count++ == 0)
            missing = (struct missing_hosts){1, host};
        else if (state == JOIN_REDIRECTING && missing.host == NO_HOST)
            missing = (struct missing_hosts){0, host, redirect_for(children, host)};
    }
    return missing;
}

void children_set_listen_addr(struct children *children, int child, struct message *message)
{
    struct message *listener = &children->daemons[child].listen_addr;

    if (listener->redirect.addresses)
        return;
    message_keep(listener, message);
    for (struct peer *peer = children->peers; peer; peer = peer->next)
        if (routing_route(children->routing, peer->redirected_host) == child)
            send_redirect(peer);
}

void children_send_shutdown(struct children *children, const struct shutdown *shutdown)
{
    close_listener(children);
    for (struct peer *peer = children->peers; peer; peer = peer->next) {
        peer->has_sent_hello = true;
        peer->redirected_host = NO_HOST;
        peer->conn.handler = (struct conn_handler){on_message, on_closed, peer};
        conn_send(&peer->conn, &(struct message){.type = MESSAGE_SHUTDOWN, .shutdown = *shutdown});
    }
}

bool children_flush(struct children *children)
{
    bool is_any_open = false;

    for (struct peer *peer = children->peers; peer; peer = peer->next) {
        conn_flush(&peer->conn);
        is_any_open |= conn_is_open(&peer->conn);
    }
    return is_any_open;
}
