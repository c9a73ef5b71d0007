#include "ofi/withdrawal.h"

#include <poll.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "ofi/provider_fds.h"
#include "wire/tcp.h"

/* A connection is silent if no byte passes for one round. After the patient rounds even one that is
 * only slow is reset. */
int64_t withdrawal_round_ns = 500 * NS_PER_MS;
enum {
    PATIENT_ROUNDS = 16,
    ALL_ROUNDS = 20,
};

struct socket_sample {
    int fd;
    uint64_t bytes;
};

struct inspection {
    struct buffer hosts;           /* addresses with which a transfer is pending */
    struct buffer former, samples; /* of the last round's end, and of this one's */
    bool is_patient;
    bool has_reset;
};

static bool is_awaited(const struct inspection *inspection, const struct address *ip)
{
    const struct address *hosts = (const struct address *)inspection->hosts.data;

    for (size_t i = 0; i < inspection->hosts.bytes / sizeof *hosts; i++)
        if (address_equal(&hosts[i], ip))
            return true;
    return false;
}

/* An accepted socket does not show which of the host's processes it leads to. */
static void inspect_socket(int fd, void *context)
{
    struct inspection *inspection = context;
    const struct socket_sample *former = (const struct socket_sample *)inspection->former.data;
    struct socket_sample sample = {fd, tcp_count_bytes(fd)};
    bool is_silent = false;
    struct address peer;

    if (address_of_peer(fd, &peer) < 0 || !is_awaited(inspection, &peer))
        return;
    for (size_t i = 0; i < inspection->former.bytes / sizeof *former; i++)
        is_silent |= former[i].fd == fd && former[i].bytes == sample.bytes;
    if (is_silent || !inspection->is_patient)
        inspection->has_reset |= shutdown(fd, SHUT_RDWR) == 0;
    else
        buffer_append(&inspection->samples, &sample, sizeof sample);
}

static void find_shut_socket(int fd, void *has_found)
{
    struct pollfd socket = {.fd = fd, .events = POLLRDHUP};

    *(bool *)has_found |= poll(&socket, 1, 0) > 0;
}

/* What was sent before the provider has closed those sockets would be lost. */
static void let_provider_close(struct shared_endpoint *shared)
{
    int64_t limit_ns = clock_now_ns() + withdrawal_round_ns;

    for (bool has_found = true; has_found && clock_now_ns() < limit_ns;) {
        shared_work(shared);
        has_found = false;
        provider_fds_visit(shared->resources.wait_fd, find_shut_socket, &has_found);
    }
}

/* The pings keep the connections of the host's running processes from looking silent. */
static void contact_peers(const struct inspection *inspection, struct protocol *protocol)
{
    if (!protocol->ordered.is_started || protocol->is_withdrawn)
        return;
    for (int rank = 0; rank < protocol->ordered.size; rank++) {
        const struct ordered_peer *peer = &protocol->ordered.peers[rank];
        struct route *route = peer->route;

        if (!route || !route->is_used || peer->has_closed || !is_awaited(inspection, &route->ip))
            continue;
        if (inspection->has_reset) {
            ordered_verify(&protocol->ordered, rank);
        } else if (!route->is_pinged) {
            route->is_pinged = true;
            ordered_send_control(&protocol->ordered, rank, (struct packet){.kind = PACKET_ECHO});
        }
    }
}

static void reset_silent_connections(struct endpoint *endpoint, struct inspection *inspection)
{
    struct shared_endpoint *shared = endpoint->shared;

    for (struct operation *op = NULL; (op = protocol_next_operation(&endpoint->protocol, op));)
        if (op->transfer && !is_awaited(inspection, &op->route->ip))
            buffer_append(&inspection->hosts, &op->route->ip, sizeof op->route->ip);
    provider_fds_visit(shared->resources.wait_fd, inspect_socket, inspection);
    if (inspection->has_reset)
        let_provider_close(shared);
    for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each; each = LIST_NEXT(each, link))
        contact_peers(inspection, &each->protocol);
    buffer_free(&inspection->hosts);
    buffer_free(&inspection->former);
    *inspection = (struct inspection){.former = inspection->samples};
}

static void forget_ended_peers(struct endpoint *endpoint)
{
    struct protocol *protocol = &endpoint->protocol;

    for (struct operation *each = NULL;
         endpoint->detector && (each = protocol_next_operation(protocol, each));)
        if ((each->transfer || each->kind == OPERATION_TAGGED_RECV) &&
            detector_ask(endpoint->detector, each->peer, NULL) == REMOTE_ENDED)
            protocol_forget(protocol, each->peer);
}

static bool has_other_users(const struct shared_endpoint *shared, const struct endpoint *endpoint)
{
    for (const struct endpoint *each = LIST_FIRST(&shared->endpoints); each;
         each = LIST_NEXT(each, link))
        if (each != endpoint && !each->is_shut)
            return true;
    return false;
}

static void stop_all(struct shared_endpoint *shared)
{
    for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each;
         each = LIST_NEXT(each, link)) {
        if (!each->protocol.has_fault && !each->is_shut)
            error_format(&each->protocol.fault,
                         "libfabric: %s was closed, since another communicator had failed while a "
                         "peer did not finish its message",
                         shared->resources.description);
        each->protocol.has_fault |= !each->is_shut;
    }
    shared_stop(shared);
}

void withdrawal_await(struct endpoint *endpoint)
{
    struct shared_endpoint *shared = endpoint->shared;
    struct inspection inspection = {0};
    int64_t start_ns = clock_now_ns(), check_ns = start_ns + withdrawal_round_ns / 10;

    for (int round = 0; endpoint->protocol.pending_count > 0;) {
        if (round > ALL_ROUNDS || !has_other_users(shared, endpoint)) {
            stop_all(shared);
            break;
        }

        struct progress_wait wait = shared_work(shared);
        if (clock_now_ns() >= check_ns) {
            if (round > 0) /* so that what the peer has sent last has been received */
                forget_ended_peers(endpoint);
            inspection.is_patient = round++ < PATIENT_ROUNDS;
            if (shared->resources.is_stream)
                reset_silent_connections(endpoint, &inspection);
            check_ns = clock_now_ns() + withdrawal_round_ns;
        }
        if (endpoint->protocol.pending_count > 0)
            shared_pause(endpoint, wait, start_ns);
    }
    buffer_free(&inspection.former);
    forget_ended_peers(endpoint);
    shared_note_work(shared);
}
