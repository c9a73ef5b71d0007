/* The launcher's framed messages over a channel, in both directions. It owns its socket.
 *
 * It always reads, and queues what it sends without limit: credit bounds what can be queued. */
#ifndef LAUNCHER_PROTO_CONN_H
#define LAUNCHER_PROTO_CONN_H

#include "launcher/proto/message.h"
#include "wire/channel.h"
#include "wire/tcp.h"

struct conn_handler {
    /* The message lasts for the call, unless it is taken with message_keep(). */
    void (*message)(void *context, struct message *message);
    /* Called once. `fault` is NULL if the peer closed the connection. */
    void (*closed)(void *context, const struct error *fault);
    void *context;
};

/* Why a connection has closed, from what `closed` was given. */
static inline const char *conn_explain_end(const struct error *fault)
{
    return fault ? fault->text : "it closed its connection";
}

struct conn {
    struct channel channel;
    struct conn_handler handler;
    bool broken;
    struct error fault;

    struct tcp_keepalive keepalive;
    struct timer keepalive_timer;
    bool is_silent; /* it has closed because the other host stopped answering */
};

void conn_open(struct conn *conn, struct reactor *reactor, int socket, struct conn_handler handler);

/* Makes a connection over TCP close when the other host has been unreachable for `host_timeout`. */
void conn_start_keepalive(struct conn *conn, double host_timeout);

bool conn_is_open(const struct conn *conn);

static inline int conn_socket(const struct conn *conn)
{
    return conn->channel.watch.fd;
}

/* Queues the message, and makes no callback. A failure closes the connection at the next flush. */
void conn_send(struct conn *conn, const struct message *message);

/* Likewise for messages that are encoded already; see channel_share(). */
void conn_share(struct conn *conn, const struct buffer *frames, size_t start);

/* Call it before each turn of the loop, so that a turn's messages cost one write. */
void conn_flush(struct conn *conn);

/* Makes no callback, and must not be called from one. */
void conn_close(struct conn *conn);

#endif
