#include "wire/connector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

static const int64_t FIRST_PAUSE_NS = 2 * NS_PER_MS;
static const int64_t LONGEST_PAUSE_NS = 250 * NS_PER_MS;
/* How long IPv6 waits for IPv4. The address that wins is handed on to programs, so it should be the
 * same each time, and one that needs no brackets. */
static const int64_t HEAD_START_NS = NS_PER_SECOND;
static const int INTERRUPT_CHECK_MS = 100;

/* The attempts to connect to one address. */
struct target {
    struct address address;
    struct watch watch; /* its fd is -1 between attempts */
    struct handshake handshake;
    int64_t next_attempt_ns; /* 0 for none */
    int64_t pause_ns;
    int fault; /* an errno; EPROTO for another protocol, EKEYREJECTED for another secret */
};

struct connector {
    struct reactor *reactor;
    struct timer timer;
    connector_callback *done;
    void *context;
    struct handshake_key key;
    struct address_list sources; /* empty for any */
    double host_timeout, timeout_seconds;
    int64_t begun_ns, deadline_ns;
    bool awaits_listener, awaits_process;
    int port;
    struct target targets[ADDRESS_LIST_MAX];
    int target_count;
};

static void restart_clock(struct connector *connector)
{
    double seconds = connector->awaits_process ? tcp_silence_seconds(connector->timeout_seconds)
                                               : connector->timeout_seconds;

    connector->deadline_ns =
        seconds > 0 ? clock_now_ns() + clock_seconds_to_ns(seconds) : INT64_MAX;
}

/* Returns the socket, or -1. */
static int take_socket(struct connector *connector, struct target *target)
{
    int socket = target->watch.fd;

    reactor_watch(connector->reactor, &target->watch, 0);
    target->watch.fd = -1;
    return socket;
}

/* A firewall that rejects by ICMP says nothing of the process. Since Linux 5.8 such a message is
 * left in the socket's error queue. */
static bool was_rejected_on_the_way(const struct target *target)
{
    return target->watch.fd >= 0 && recv(target->watch.fd, NULL, 0, MSG_ERRQUEUE) >= 0;
}

static void fail_attempt(struct connector *connector, struct target *target, int fault)
{
    bool is_final = fault == EKEYREJECTED || fault == EPROTO;
    bool was_dropped = fault == ECONNRESET || fault == EPIPE; /* by a full listener */
    bool was_unreachable =
        !was_dropped && (fault != ECONNREFUSED || was_rejected_on_the_way(target));

    if (target->watch.fd >= 0)
        close(take_socket(connector, target));
    target->fault = fault;
    if (connector->awaits_process && was_dropped && target->pause_ns < LONGEST_PAUSE_NS)
        restart_clock(connector);
    if (!is_final && (connector->awaits_listener || was_dropped ||
                      (connector->awaits_process && was_unreachable))) {
        target->pause_ns = MIN(MAX(2 * target->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
        target->next_attempt_ns = clock_now_ns() + target->pause_ns;
    }
}

static int bind_source(const struct connector *connector, const struct target *target)
{
    for (int i = 0; i < connector->sources.count; i++) {
        const struct address *source = &connector->sources.entries[i];

        if (source->any.sa_family == target->address.any.sa_family)
            return bind(target->watch.fd, &source->any, address_bytes(source));
    }
    errno = EAFNOSUPPORT;
    return connector->sources.count > 0 ? -1 : 0;
}

/* The kernel may give a socket the very port of this host that it connects to. */
static bool is_self_connection(const struct target *target)
{
    struct address own;

    return address_of_socket(target->watch.fd, &own) == 0 &&
           address_port(&own) == address_port(&target->address) &&
           (address_equal(&own, &target->address) || address_is_loopback(&own));
}

/* The listener sends first, so the socket becomes readable whether it connects or fails. */
static void start_attempt(struct connector *connector, struct target *target)
{
    const struct address *address = &target->address;

    target->next_attempt_ns = 0;
    target->watch.fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (target->watch.fd >= 0 && connector->awaits_process)
        tcp_tune(target->watch.fd, connector->host_timeout);
    else if (target->watch.fd >= 0)
        tcp_limit_backoff(target->watch.fd, connector->host_timeout);
    if (target->watch.fd < 0 || bind_source(connector, target) < 0 ||
        (connect(target->watch.fd, &address->any, address_bytes(address)) < 0 &&
         errno != EINPROGRESS) ||
        tcp_handshake_begin(target->watch.fd, &target->handshake, HANDSHAKE_CLIENT,
                            &connector->key) < 0 ||
        reactor_watch(connector->reactor, &target->watch, EPOLLIN) < 0) {
        fail_attempt(connector, target, errno);
    } else if (is_self_connection(target)) {
        setsockopt(target->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
        fail_attempt(connector, target, ECONNREFUSED);
    }
}

static const char *describe(int fault)
{
    switch (fault) {
    case 0:
    case ETIMEDOUT:
        return "no answer";
    case EPROTO:
        return "another program listens there";
    case EKEYREJECTED:
        return "the listener there has another secret";
    default:
        return strerror(fault);
    }
}

static int explain_failure(const struct connector *connector, bool is_late, struct error *error)
{
    int cause = is_late ? ETIMEDOUT : ECONNREFUSED;

    if (is_late)
        error_format(error, "cannot connect within %.10g s to port %d of",
                     connector->timeout_seconds, connector->port);
    else
        error_format(error, "cannot connect to port %d of", connector->port);
    for (int i = 0; i < connector->target_count; i++) {
        const struct target *target = &connector->targets[i];

        error_append(error, "%s %s (%s)", i ? " or" : "", address_format(&target->address).text,
                     describe(target->fault));
        if (target->fault == EKEYREJECTED)
            cause = EACCES;
    }
    errno = cause;
    return -1;
}

/* Returns whether the handshake has passed. */
static bool advance(struct connector *connector, struct target *target)
{
    if (target->next_attempt_ns && target->next_attempt_ns <= clock_now_ns())
        start_attempt(connector, target);
    if (target->watch.fd < 0)
        return false;
    if (tcp_handshake_step(target->watch.fd, &target->handshake) < 0)
        fail_attempt(connector, target, errno);
    else if (target->handshake.state > HANDSHAKE_PASSED)
        fail_attempt(connector, target,
                     target->handshake.state == HANDSHAKE_WRONG_PROTOCOL ? EPROTO : EKEYREJECTED);
    return target->watch.fd >= 0 && target->handshake.state == HANDSHAKE_PASSED;
}

bool connector_has_reached_host(const struct connector *connector)
{
    struct address peer;

    for (int i = 0; i < connector->target_count; i++)
        if (connector->targets[i].watch.fd >= 0 &&
            address_of_peer(connector->targets[i].watch.fd, &peer) == 0)
            return true;
    return false;
}

/* Returns until when an IPv6 target must wait for IPv4, or 0. */
static int64_t delayed_until(const struct connector *connector, const struct target *target)
{
    int64_t end_ns = connector->begun_ns +
                     MIN(HEAD_START_NS, (connector->deadline_ns - connector->begun_ns) / 2);

    if (target->address.any.sa_family == AF_INET || target->watch.fd >= 0 ||
        clock_now_ns() >= end_ns)
        return 0;
    for (const struct target *other = connector->targets; other < target; other++)
        if (other->address.any.sa_family == AF_INET && other->watch.fd >= 0)
            return end_ns;
    return 0;
}

void connector_cancel(struct connector *connector)
{
    if (!connector)
        return;
    for (int i = 0; i < connector->target_count; i++)
        if (connector->targets[i].watch.fd >= 0)
            close(take_socket(connector, &connector->targets[i]));
    reactor_stop_timer(connector->reactor, &connector->timer);
    free(connector);
}

static void finish(struct connector *connector, int socket, const struct error *error)
{
    connector_callback *done = connector->done;
    void *context = connector->context;
    int cause = errno;

    connector_cancel(connector);
    errno = cause;
    done(context, socket, error);
}

static void step(void *context)
{
    struct connector *connector = context;
    int64_t wake_ns = INT64_MAX;
    bool is_trying = false;
    struct error error;

    for (int i = 0; i < connector->target_count; i++) {
        struct target *target = &connector->targets[i];
        int64_t delayed_until_ns = delayed_until(connector, target);

        if (delayed_until_ns) {
            wake_ns = MIN(wake_ns, delayed_until_ns);
            continue;
        }
        if (advance(connector, target)) {
            tcp_tune(target->watch.fd, connector->host_timeout);
            finish(connector, take_socket(connector, target), NULL);
            return;
        }
        is_trying |= target->watch.fd >= 0 || target->next_attempt_ns;
        if (target->next_attempt_ns)
            wake_ns = MIN(wake_ns, target->next_attempt_ns);
    }

    bool is_late = clock_now_ns() >= connector->deadline_ns;
    wake_ns = is_late ? wake_ns : MIN(wake_ns, connector->deadline_ns);
    bool awaits_handshake =
        is_late && connector->awaits_process && connector_has_reached_host(connector);
    if (!is_trying || (is_late && !awaits_handshake))
        finish(connector, explain_failure(connector, is_trying, &error), &error);
    else if (wake_ns < INT64_MAX)
        reactor_start_timer(connector->reactor, &connector->timer, wake_ns - clock_now_ns());
}

struct connector *connector_start(struct reactor *reactor, const struct connector_request *request,
                                  connector_callback *done, void *context, struct error *error)
{
    const char *interface = request->settings->interface;
    struct connector *connector = malloc(sizeof *connector);

    if (!connector) {
        error_format_no_memory(error);
        return NULL;
    }
    *connector = (struct connector){
        .reactor = reactor,
        .timer = {step, connector},
        .done = done,
        .context = context,
        .key = *request->key,
        .host_timeout = request->settings->host_timeout,
        .timeout_seconds = request->timeout_seconds,
        .begun_ns = clock_now_ns(),
        .awaits_listener = request->awaits_listener,
        .awaits_process = request->awaits_process,
        .port = request->port,
        .target_count = request->addresses->count,
    };
    if (request->sources) {
        connector->sources = *request->sources;
    } else if (interface && address_list_local(interface, &connector->sources, error) < 0) {
        free(connector);
        return NULL;
    }
    for (int i = 0; i < connector->target_count; i++) {
        connector->targets[i] = (struct target){request->addresses->entries[i],
                                                {-1, step, connector},
                                                .next_attempt_ns = connector->begun_ns};
        address_set_port(&connector->targets[i].address, request->port);
    }
    restart_clock(connector);
    reactor_start_timer(reactor, &connector->timer, 0);
    return connector;
}

struct blocking_connect {
    struct connector *connector; /* NULL once it is done */
    int socket, cause;
    struct error *error;
};

static void store_result(void *context, int socket, const struct error *error)
{
    struct blocking_connect *result = context;

    *result = (struct blocking_connect){NULL, socket, errno, result->error};
    if (socket < 0)
        *result->error = *error;
}

int connector_connect(const struct connector_request *request, struct error *error)
{
    struct blocking_connect result = {.socket = -1, .error = error};
    struct reactor reactor;

    if (reactor_open(&reactor, error) < 0)
        return -1;
    result.connector = connector_start(&reactor, request, store_result, &result, error);
    while (result.connector && !result.cause) {
        int timeout_ms = reactor_timeout_ms(&reactor);

        if (request->is_interrupted && (timeout_ms < 0 || timeout_ms > INTERRUPT_CHECK_MS))
            timeout_ms = INTERRUPT_CHECK_MS;
        if (request->is_interrupted && request->is_interrupted())
            errno = EINTR;
        else if (reactor_dispatch(&reactor, timeout_ms) >= 0)
            continue;
        result.cause = errno;
        error_format_errno(error, "cannot connect to port %d", request->port);
    }
    connector_cancel(result.connector);
    reactor_close(&reactor);
    errno = result.cause;
    return result.socket;
}
