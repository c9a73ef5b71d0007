/* Accepts and authenticates the connections of child daemons, and owns them.
 *
 * A child in the tree is sent its subtree, and stays connected. Without tree spawn a daemon knows
 * only the front, so it may connect from further down. It waits until the child above it listens,
 * is redirected there, and stays connected here until that child has replied. So a SHUTDOWN can
 * always reach it. */
#ifndef LAUNCHER_OVERLAY_CHILDREN_H
#define LAUNCHER_OVERLAY_CHILDREN_H

#include "launcher/overlay/launch_error.h"
#include "launcher/proto/conn.h"

struct children_handler {
    /* The callee sets the connection's handler and flushes it from now on. */
    void (*joined)(void *context, int child, struct conn *conn);
    /* Every expected daemon has joined or has been redirected. */
    void (*complete)(void *context);
    /* That will not happen. */
    void (*failed)(void *context, const struct error *error);
    void *context;
};

struct children {
    struct reactor *reactor;
    const struct launch *launch;
    const struct routing *routing;
    struct children_handler handler;

    struct listener *listener; /* NULL once it is closed */
    struct peer *peers;
    struct timer sweep;

    struct child_daemon *daemons;
    uint8_t *states; /* enum join_state, by host of the subtree */
    int awaited_count;
};

/* Borrows the launch and the routing, and makes no callback yet. The caller closes the children,
 * after an error too. */
int children_open(struct children *children, struct reactor *reactor, const struct launch *launch,
                  const struct routing *routing, struct children_handler handler,
                  struct error *error);
void children_close(struct children *children);

/* NULL until the child has joined. */
const struct conn *children_conn(const struct children *children, int child);

/* The host is NO_HOST if there are none. */
struct missing_hosts children_missing(const struct children *children);

/* Whether it has neither joined nor been redirected. */
bool children_awaits(const struct children *children, int host);

/* Keeps a child's LISTEN_ADDR message. */
void children_set_listen_addr(struct children *children, int child, struct message *message);

/* Stops listening, takes the connections back and sends SHUTDOWN on all. No callback follows. */
void children_send_shutdown(struct children *children, const struct shutdown *shutdown);

/* For after that. Returns whether any connection is still open. */
bool children_flush(struct children *children);

#endif
