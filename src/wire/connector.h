/* Connects to a listener (listener.h) at all the addresses that it may have, IPv4 first, and keeps
 * the first connection that passes the handshake, as in Happy Eyeballs. So an address that is
 * unreachable, or leads to this host or to another program, does no harm, and nobody has to know
 * which network the hosts share. */
#ifndef WIRE_CONNECTOR_H
#define WIRE_CONNECTOR_H

#include "base/reactor.h"
#include "wire/tcp.h"

struct connector_request {
    const struct address_list *addresses;
    int port;
    const struct handshake_key *key;
    const struct tcp_settings *settings; /* an interface gives the source addresses */
    double timeout_seconds;              /* 0 for none */
    bool awaits_listener;                /* it may not be open yet, so failures are retried */
    /* The timeout counts only while the host is unreachable. So a stopped process is waited for,
     * and an unreachable host is retried. */
    bool awaits_process;
    /* connector_connect() calls it ten times a second, and fails with EINTR unless it returns 0.
     * May be NULL. */
    int (*is_interrupted)(void);
    /* The interface's addresses, if the caller has them: to list them takes a descriptor. */
    const struct address_list *sources;
};

/* Gets a non-blocking socket to close, or -1. The error names the port, and each address with its
 * outcome; errno is EACCES if a listener had another secret, else ETIMEDOUT or ECONNREFUSED. */
typedef void connector_callback(void *context, int socket, const struct error *error);

struct connector;

/* Copies what it needs of the request. `done` is called once, from the reactor, after the connector
 * has been freed. */
struct connector *connector_start(struct reactor *reactor, const struct connector_request *request,
                                  connector_callback *done, void *context, struct error *error);

/* Whether a connection has been accepted, even by the kernel for a process that is stopped. */
bool connector_has_reached_host(const struct connector *connector);

/* Frees it without a callback. Takes NULL. */
void connector_cancel(struct connector *connector);

/* The blocking form. */
int connector_connect(const struct connector_request *request, struct error *error);

#endif
