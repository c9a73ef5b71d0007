/* Routes messages between the front or a daemon and its subtree: its own host's agent, and its
 * children (routing.h). Messages go down to the hosts that they name, and come up as from one
 * connection.
 *
 * It adds LOST for each host whose connection has closed, LAUNCH_FAILED if not all could be
 * started, and a daemon's LISTEN_ADDR. It also fills in the host of what our agent sends, and the
 * address and interface of each RESOURCES. */
#ifndef LAUNCHER_OVERLAY_ROUTER_H
#define LAUNCHER_OVERLAY_ROUTER_H

#include "launcher/overlay/child_launch.h"
#include "launcher/overlay/local_agent.h"

struct router_handler {
    void (*message)(void *context, struct message *message);
    void *context;
};

struct router {
    const struct launch *launch;
    struct router_handler handler;
    struct routing routing;
    struct child_launch child_launch; /* zeroed without children */
    struct local_agent agent;
    struct conn agent_conn;
    struct branch *branches; /* the children, and then our agent */
    int branch_count;

    int awaited_count;
    struct buffer broadcasts;     /* frames for all, until every branch has joined and sent them */
    struct error broadcast_fault; /* empty without one */

    /* Our end of the first connection to another host, or else of any. */
    struct address_origin origin;
    bool has_remote_origin;
};

/* Borrows the launch, forks our agent if it has an own host, and launches the children. Call it
 * before opening what the agent should not hold, except for a daemon's `parent_socket`, which is -1
 * in the front. */
int router_open(struct router *router, struct reactor *reactor, const struct launch *launch,
                int parent_socket, struct router_handler handler, struct error *error);

/* As conn_send() and conn_flush(). A child that joins late gets what was sent to all. */
void router_send(struct router *router, const struct message *message);
void router_flush(struct router *router);

/* See child_launch_close() and local_agent_finish(), whose result it returns. Call it after a
 * failed open too. It takes a zeroed router. */
int router_close(struct router *router, const struct shutdown *shutdown, struct error *error);

#endif
