/* The front's server for `cclrun --status`: an abstract socket that is named for its process.
 *
 * A connection is a query, and a second socket takes those for stacks. The reply is a memfd with
 * the text, a null byte, and the job as a JSON object. The front never reads from a client and
 * never waits for one, so none can harm the job. */
#ifndef LAUNCHER_STATUS_SERVER_H
#define LAUNCHER_STATUS_SERVER_H

#include <sys/types.h>

#include "base/reactor.h"
#include "launcher/status/report.h"

enum {
    STATUS_MAX_CLIENTS = 16, /* more wait in the listener's queue */
};

struct status_server_name {
    char text[80];
};

struct status_server_name status_server_name(pid_t front, bool for_stacks);

/* A zeroed server can be closed. */
struct status_server {
    struct reactor *reactor;
    struct watch listener;
    int clients[STATUS_MAX_CLIENTS];
    int client_count;
    void (*on_query)(void *context);
    void *context;
};

/* The listener is borrowed, so that clients can queue there while the job restarts; it may be -1.
 * Each call of `on_query` must lead to a status_server_reply(). */
void status_server_open(struct status_server *server, struct reactor *reactor, int listen_fd,
                        void (*on_query)(void *context), void *context);
void status_server_close(struct status_server *server);

/* Replies to all waiting clients. */
void status_server_reply(struct status_server *server, const char *program, int restart_count,
                         const struct status_report *report);

#endif
