#include "ofi/probe.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "ofi/provider_fds.h"
#include "wire/tcp.h"

enum {
    CHECKS_PER_TIMEOUT = 20,
    SHORTEST_TIMEOUT_SECONDS = 2,
};

struct socket_count {
    const struct address *peer;
    double host_timeout;
    uint64_t bytes;
};

/* After an outage TCP would wait as long again, so this also limits its back-off. */
static void count_socket(int fd, void *context)
{
    struct socket_count *count = context;
    struct address peer;

    tcp_limit_backoff(fd, count->host_timeout);
    if (address_of_peer(fd, &peer) == 0 && address_equal(&peer, count->peer))
        count->bytes += tcp_count_bytes(fd);
}

/* Returns whether bytes have passed to or from the peer's address. A ping may be queued behind a
 * large fragment on a slow link. */
static bool inspect_sockets(struct probe *probe, const struct ordered *ordered, int rank,
                            double host_timeout)
{
    struct socket_count count = {&ordered->peers[rank].route->ip, host_timeout};
    uint64_t former = probe->socket_bytes;

    provider_fds_visit(ordered->queue->resources->wait_fd, count_socket, &count);
    probe->socket_bytes = count.bytes;
    return count.bytes > former;
}

static void check(struct probe *probe, struct protocol *protocol, struct detector *detector,
                  int rank, int64_t elapsed_ns)
{
    uint32_t arrivals =
        protocol->ordered.peers[rank].received + protocol->ordered.peers[rank].tagged_received;
    uint64_t progress = detector_ping(detector, rank);

    if (!probe->has_pinged || arrivals != probe->arrivals) {
        probe->has_pinged = true;
        probe->arrivals = arrivals;
        probe->silence_ns = 0;
        protocol_ping(protocol, rank);
    } else if (inspect_sockets(probe, &protocol->ordered, rank, detector_host_timeout(detector))) {
        probe->silence_ns = 0;
    } else if (progress != probe->peer_progress) {
        probe->silence_ns += elapsed_ns;
        demux_add_buffer(protocol->demux);
    }
    probe->peer_progress = progress;
}

/* A fabric that has never worked is reported within the host timeout. One that has gets the time
 * that an outage just shorter than that can take. */
bool probe_step(struct probe *probe, struct protocol *protocol, struct detector *detector, int rank,
                int64_t since_ns)
{
    double timeout = detector_host_timeout(detector);
    int64_t timeout_ns = clock_seconds_to_ns(MAX(timeout, SHORTEST_TIMEOUT_SECONDS));
    int64_t interval_ns = timeout_ns / CHECKS_PER_TIMEOUT, now_ns = clock_now_ns();
    int64_t elapsed_ns = now_ns - MAX(probe->check_ns, since_ns);

    if (timeout == 0 || now_ns - since_ns < interval_ns)
        return false;
    if (elapsed_ns >= interval_ns) {
        probe->check_ns = now_ns;
        /* More means that this rank was stopped. */
        check(probe, protocol, detector, rank, MIN(elapsed_ns, 2 * interval_ns));
    }
    if (protocol->ordered.peers[rank].has_closed || probe->silence_ns == 0)
        return false;
    if (protocol->ordered.peers[rank].received == 0)
        return probe->silence_ns >= timeout_ns - 3 * interval_ns;
    return probe->silence_ns >= tcp_silence_seconds(timeout) * NS_PER_SECOND;
}

void probe_explain(const struct protocol *protocol, int rank, int64_t silence_ns,
                   struct error *error)
{
    const struct route *own = protocol->ordered.peers[protocol->ordered.rank].route;
    const struct route *peer = protocol->ordered.peers[rank].route;
    const char *description = protocol->demux->queue.resources->description;
    double seconds = (double)silence_ns / (double)NS_PER_SECOND;

    if (own->ip.any.sa_family == AF_UNSPEC)
        error_format(error, "libfabric: %s has had no answer from %s for %.0f s", description,
                     peer->nic, seconds);
    else
        error_format(error, "libfabric: %s, at %s, has had no answer from %s at %s for %.0f s",
                     description, address_format(&own->ip).text, peer->nic,
                     address_format(&peer->ip).text, seconds);
    ofi_resources_explain_memlock(protocol->demux->queue.resources, false, error);
}

int probe_close_acks(struct probe *probes, struct protocol *protocol, struct detector *detector,
                     int64_t since_ns)
{
    struct ordered *ordered = &protocol->ordered;
    int count = 0, awaited = -1;

    for (int rank = 0; rank < ordered->size && count < DETECTOR_MAX_WATCHED; rank++) {
        if (!ordered->peers[rank].owes_close_ack)
            continue;
        if (detector_ask(detector, rank, NULL) != REMOTE_ALIVE) {
            ordered_cancel_close_ack(ordered, rank);
            continue;
        }
        /* This limits TCP's back-off. */
        probe_step(&probes[rank], protocol, detector, rank, since_ns);
        awaited = rank;
        count++;
    }
    return awaited;
}

void probe_report_close_timeout(const struct protocol *protocol, struct detector *detector,
                                int rank, int64_t silence_ns)
{
    struct failure_record record = {.lost_rank = -1, .first_failed = UINT64_MAX};

    probe_explain(protocol, rank, silence_ns, &record.error);
    error_format_prefix(&record.error, "network: rank %d is leaving, and cannot reach rank %d",
                        protocol->ordered.rank, rank);
    error_locate(&record.error, protocol->ordered.rank);
    log_write(LOG_WARN, "%s", record.error.text);
    detector_fail(detector, &record);
}
