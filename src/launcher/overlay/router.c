#include "launcher/overlay/router.h"

#include <signal.h>
#include <stdlib.h>

#include "runtime/env/exit_status.h"

/* The route to a subtree: a child's connection, or that of our own agent. */
struct branch {
    struct router *router;
    struct subtree subtree;
    struct conn *conn; /* NULL until the child has joined */
    bool is_local;     /* on our host, so its connection shows nothing of the network */
    bool holds_resources;
    struct message resources;
};

static void send_up(void *context, struct message message)
{
    struct router *router = context;

    if (message.type == MESSAGE_LOST)
        child_launch_note_loss(&router->child_launch);
    router->handler.message(router->handler.context, &message);
}

/* Which of this host's addresses the others can reach is known only when one of them has
 * connected. */
static void release_resources(struct router *router)
{
    if (!router->has_remote_origin && router->awaited_count > 0)
        return;
    for (struct branch *branch = router->branches; branch < router->branches + router->branch_count;
         branch++) {
        if (!branch->holds_resources)
            continue;
        branch->holds_resources = false;
        branch->resources.resources.address =
            router->origin.address.text[0] ? router->origin.address.text : NULL;
        branch->resources.resources.interface =
            router->origin.interface[0] ? router->origin.interface : NULL;
        send_up(router, branch->resources);
    }
}

static void report_lost(const struct branch *branch, const char *reason)
{
    struct router *router = branch->router;
    struct error through;

    error_format(&through, "it was connected through %s, and there %s",
                 launch_name_of(router->launch, branch->subtree.first), reason);
    for (int i = 0; i < branch->subtree.count; i++)
        send_up(router, (struct message){.type = MESSAGE_LOST,
                                         .host = branch->subtree.first + i,
                                         .text = i ? through.text : reason});
}

static void on_message(void *context, struct message *message)
{
    struct branch *branch = context;

    if (branch->conn == &branch->router->agent_conn) {
        message->host = branch->subtree.first;
        local_agent_note(&branch->router->agent, message->type);
    }
    if (message->host < branch->subtree.first ||
        message->host >= branch->subtree.first + branch->subtree.count) {
        report_lost(branch, "it sent a message for another host");
    } else if (message->type == MESSAGE_RESOURCES && message->host == branch->subtree.first &&
               branch->is_local) {
        message_free(&branch->resources);
        message_keep(&branch->resources, message);
        branch->holds_resources = true;
        release_resources(branch->router);
    } else if (message->type == MESSAGE_LISTEN_ADDR &&
               branch->conn != &branch->router->agent_conn) {
        children_set_listen_addr(&branch->router->child_launch.children,
                                 (int)(branch - branch->router->branches), message);
    } else {
        send_up(branch->router, *message);
    }
}

static void on_closed(void *context, const struct error *fault)
{
    const struct branch *branch = context;
    struct error ending;
    bool has_crashed = branch->conn == &branch->router->agent_conn &&
                       local_agent_finish(&branch->router->agent, &ending) < 0;

    report_lost(branch, has_crashed && !fault ? ending.text : conn_explain_end(fault));
}

/* Returns whether the other end is on this host. */
static bool note_origin(struct router *router, int socket)
{
    struct address own;
    struct address peer;
    struct error ignored;
    bool is_local = address_of_socket(socket, &own) < 0 || address_of_peer(socket, &peer) < 0 ||
                    address_equal(&own, &peer) || address_is_loopback(&peer);

    if (!router->has_remote_origin && address_find_origin(socket, &router->origin, &ignored) == 0)
        router->has_remote_origin = !is_local;
    return is_local;
}

static void on_joined(void *context, int child, struct conn *conn)
{
    struct router *router = context;
    struct branch *branch = &router->branches[child];

    branch->conn = conn;
    branch->is_local = note_origin(router, conn_socket(conn));
    conn->handler = (struct conn_handler){on_message, on_closed, branch};
    conn_share(conn, &router->broadcasts, 0);
    router->awaited_count--;
    release_resources(router);
}

static void send_listen_addr(struct router *router)
{
    const struct listener *listener = router->child_launch.children.listener;
    struct address_list_text addresses = address_list_format(listener_addresses(listener));
    int host = router->launch->own_host;
    struct redirect redirect = {host, launch_name_of(router->launch, host), addresses.text,
                                listener_port(listener)};

    send_up(router,
            (struct message){.type = MESSAGE_LISTEN_ADDR, .host = host, .redirect = redirect});
}

static int start_agent(struct router *router, struct reactor *reactor, int parent_socket,
                       struct error *error)
{
    const struct launch *launch = router->launch;
    int socket = local_agent_start(&router->agent, launch->tree.run_id, launch->own_host,
                                   parent_socket, error);

    if (socket < 0)
        return -1;

    struct branch *branch = &router->branches[router->branch_count++];
    *branch = (struct branch){router, {launch->own_host, 1}, &router->agent_conn, .is_local = true};
    conn_open(branch->conn, reactor, socket, (struct conn_handler){on_message, on_closed, branch});
    return 0;
}

int router_open(struct router *router, struct reactor *reactor, const struct launch *launch,
                int parent_socket, struct router_handler handler, struct error *error)
{
    struct child_launch_handler launch_handler = {on_joined, send_up, router};
    struct routing *routing = &router->routing;

    *router = (struct router){.launch = launch, .handler = handler};
    if (routing_make(routing, launch->subtree, launch->own_host, launch->tree.fan_out, error) < 0)
        return -1;
    router->branches = calloc((size_t)routing->child_count + 1, sizeof *router->branches);
    if (!router->branches)
        return error_no_memory(error);
    for (int i = 0; i < routing->child_count; i++)
        router->branches[router->branch_count++] = (struct branch){router, routing->children[i]};
    router->awaited_count = routing->child_count;
    if (launch->own_host != NO_HOST && start_agent(router, reactor, parent_socket, error) < 0)
        return -1;
    if (parent_socket >= 0)
        note_origin(router, parent_socket);
    if (routing->child_count == 0)
        return 0;
    if (child_launch_open(&router->child_launch, reactor, launch, routing, launch_handler, error) <
        0)
        return -1;
    if (!launch->is_front && !launch->method->spawns_tree)
        send_listen_addr(router);
    return 0;
}

static bool are_broadcasts_sent(const struct router *router)
{
    for (int i = 0; i < router->branch_count; i++) {
        const struct conn *conn = router->branches[i].conn;

        if (!conn || (conn_is_open(conn) && channel_is_sharing(&conn->channel)))
            return false;
    }
    return true;
}

/* A fence's data grows with the hosts, so a copy for each branch could grow with their square. */
static void broadcast(struct router *router, const struct message *message)
{
    struct buffer *frames = &router->broadcasts;

    if (are_broadcasts_sent(router))
        buffer_consume(frames, frames->bytes);

    size_t start = frames->bytes;
    if (message_encode(message, frames, &router->broadcast_fault) < 0)
        return;
    for (int i = 0; i < router->branch_count; i++)
        if (router->branches[i].conn)
            conn_share(router->branches[i].conn, frames, start);
}

void router_send(struct router *router, const struct message *message)
{
    if (message->host == ALL_HOSTS) {
        broadcast(router, message);
        return;
    }

    int child = routing_route(&router->routing, message->host);
    struct conn *conn = child == ROUTING_OWN ? &router->agent_conn
                        : child >= 0         ? router->branches[child].conn
                                             : NULL;
    if (conn)
        conn_send(conn, message);
}

/* A connection that fails here may cause sends on earlier ones, so those are flushed again. */
void router_flush(struct router *router)
{
    if (router->broadcast_fault.text[0]) {
        struct error fault = router->broadcast_fault;

        router->broadcast_fault.text[0] = '\0';
        send_up(router, (struct message){MESSAGE_LAUNCH_FAILED, router->launch->subtree.first,
                                         .text = fault.text});
    }
    for (int i = 0; i < router->branch_count; i++) {
        struct conn *conn = router->branches[i].conn;

        if (!conn || !conn_is_open(conn))
            continue;
        conn_flush(conn);
        if (!conn_is_open(conn))
            i = -1;
    }
}

int router_close(struct router *router, const struct shutdown *shutdown, struct error *error)
{
    /* The user does not want to wait, and the agent may hang in a file that it has to read. One
     * that is done is left to exit. */
    if ((shutdown->status > EXIT_SIGNAL_BASE || shutdown->status == EXIT_TIMED_OUT) &&
        router->agent.pid > 0 && !router->agent.is_done)
        kill(router->agent.pid, SIGKILL);
    if (router->agent_conn.channel.reactor)
        conn_close(&router->agent_conn);
    child_launch_close(&router->child_launch, shutdown);
    for (int i = 0; i < router->branch_count; i++)
        message_free(&router->branches[i].resources);
    free(router->branches);
    buffer_free(&router->broadcasts);
    routing_free(&router->routing);
    return local_agent_finish(&router->agent, error);
}
