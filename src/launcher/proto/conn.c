#include "launcher/proto/conn.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"

enum {
    READ_BYTES = 128 << 10
};

bool conn_is_open(const struct conn *conn)
{
    return conn->channel.watch.events != 0;
}

static void disconnect(struct conn *conn, const struct error *fault)
{
    channel_stop(&conn->channel);
    reactor_stop_timer(conn->channel.reactor, &conn->keepalive_timer);
    shutdown(conn_socket(conn), SHUT_RDWR);
    conn->handler.closed(conn->handler.context, fault);
}

static void fail(struct conn *conn, int cause)
{
    conn->is_silent = cause == ETIMEDOUT;
    if (conn->is_silent)
        error_format(&conn->fault, "the host has not answered for %d s (--host-timeout)",
                     (int)(conn->keepalive.timeout_ns / NS_PER_SECOND));
    else
        error_format(&conn->fault, "the connection failed: %s", strerror(cause));
    disconnect(conn, cause == ECONNRESET ? NULL : &conn->fault);
}

static void on_keepalive(void *context)
{
    struct conn *conn = context;

    if (tcp_keepalive_has_expired(&conn->keepalive, conn_socket(conn)))
        fail(conn, ETIMEDOUT);
    else
        reactor_start_timer(conn->channel.reactor, &conn->keepalive_timer,
                            conn->keepalive.interval_ns);
}

static void deliver(struct conn *conn)
{
    struct buffer *input = &conn->channel.input;
    struct message message;
    struct error fault;
    ssize_t length;

    while ((length = message_decode(input->data, input->bytes, &message, &fault)) > 0) {
        conn->handler.message(conn->handler.context, &message);
        message_free(&message);
        buffer_consume(input, (size_t)length);
    }
    if (length < 0)
        disconnect(conn, &fault);
}

static void on_ready(void *context)
{
    struct conn *conn = context;

    if (channel_fill(&conn->channel, READ_BYTES) < 0)
        fail(conn, errno);
    else
        deliver(conn);
}

void conn_open(struct conn *conn, struct reactor *reactor, int socket, struct conn_handler handler)
{
    *conn = (struct conn){.handler = handler, .keepalive_timer = {on_keepalive, conn}};
    channel_open(&conn->channel, reactor, socket, on_ready, conn);
}

void conn_start_keepalive(struct conn *conn, double host_timeout)
{
    tcp_keepalive_begin(&conn->keepalive, conn_socket(conn), host_timeout);
    if (conn->keepalive.interval_ns > 0)
        reactor_start_timer(conn->channel.reactor, &conn->keepalive_timer,
                            conn->keepalive.interval_ns);
}

void conn_send(struct conn *conn, const struct message *message)
{
    if (conn_is_open(conn) && !conn->broken)
        conn->broken = message_encode(message, &conn->channel.output, &conn->fault) < 0;
}

void conn_share(struct conn *conn, const struct buffer *frames, size_t start)
{
    if (conn_is_open(conn) && channel_share(&conn->channel, frames, start) < 0) {
        error_format_no_memory(&conn->fault);
        conn->broken = true;
    }
}

void conn_flush(struct conn *conn)
{
    if (conn->broken && conn_is_open(conn))
        disconnect(conn, &conn->fault);
    else
        channel_flush(&conn->channel);
}

void conn_close(struct conn *conn)
{
    reactor_stop_timer(conn->channel.reactor, &conn->keepalive_timer);
    tcp_keepalive_end(&conn->keepalive, conn_socket(conn));
    channel_close(&conn->channel);
}
