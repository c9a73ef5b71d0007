/* Opens an endpoint, and passes the owner's calls to its protocol under the shared lock. */
#include "ofi/endpoint.h"

#include <rdma/fi_errno.h>

#include "base/clock.h"
#include "ofi/endpoint_close.h"
#include "ofi/shared_endpoint.h"

/* For the detector's pings. An idle progress thread is woken, so that the next count differs. */
static uint64_t count_progress(void *context)
{
    struct shared_endpoint *shared = context;

    progress_thread_signal(&shared->progress);
    return (uint64_t)shared->rounds + shared->progress.polls;
}

struct endpoint *endpoint_open(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error)
{
    struct endpoint *endpoint = shared_attach(options, own, error);

    if (!endpoint) {
        error_format_prefix(error, "libfabric");
        return NULL;
    }
    endpoint_close_all_at_exit();
    return endpoint;
}

int endpoint_add_peers(struct endpoint *endpoint, const struct endpoint_address *addresses,
                       struct error *error)
{
    struct shared_endpoint *shared = endpoint->shared;
    int status = -1;

    shared_lock(shared);
    if (endpoint->is_shut) {
        *error = endpoint->protocol.fault;
    } else {
        status = protocol_add_peers(&endpoint->protocol, addresses, error);
        if (status < 0)
            error_format_prefix(error, "libfabric");
        shared_note_work(shared);
    }
    shared_unlock(shared);
    if (status == 0 && endpoint->detector)
        detector_set_progress(endpoint->detector, count_progress, shared);
    return status;
}

const char *endpoint_describe(const struct endpoint *endpoint)
{
    return endpoint->shared->resources.description;
}

static void begin(struct endpoint *endpoint, struct transfer *transfer,
                  void (*start)(struct protocol *protocol, struct transfer *transfer))
{
    struct shared_endpoint *shared = endpoint->shared;

    shared_lock(shared);
    if (endpoint->is_shut) {
        protocol_break(&endpoint->protocol, transfer, FI_ECANCELED);
    } else {
        size_t unexpected = endpoint->protocol.unexpected.count;

        start(&endpoint->protocol, transfer);
        /* Or an owner that always finds its message waiting would never poll, and each message
         * would cost a switch of threads. */
        if (endpoint->protocol.unexpected.count < unexpected)
            progress_thread_note_poll(&shared->progress);
        shared_note_work(shared);
    }
    shared_unlock(shared);
}

void endpoint_send(struct endpoint *endpoint, struct transfer *transfer)
{
    begin(endpoint, transfer, protocol_send);
}

void endpoint_receive(struct endpoint *endpoint, struct transfer *transfer)
{
    begin(endpoint, transfer, protocol_receive);
}

void endpoint_expect(struct endpoint *endpoint, struct transfer *transfer)
{
    begin(endpoint, transfer, protocol_expect);
}

void endpoint_deliver(struct endpoint *endpoint, struct transfer *transfer)
{
    begin(endpoint, transfer, protocol_deliver);
}

void endpoint_flush(struct endpoint *endpoint, struct transfer *transfer)
{
    begin(endpoint, transfer, protocol_flush);
}

void endpoint_deregister(struct endpoint *endpoint, struct call_buffer *buffer)
{
    shared_lock(endpoint->shared);
    region_release(&buffer->region);
    shared_unlock(endpoint->shared);
}

int endpoint_find_unexpected(struct endpoint *endpoint, uint64_t tag)
{
    shared_lock(endpoint->shared);
    int peer = endpoint->is_shut ? -1 : protocol_find_unexpected(&endpoint->protocol, tag);
    shared_unlock(endpoint->shared);
    return peer;
}

bool endpoint_take_arrival(struct endpoint *endpoint, uint64_t *tag)
{
    shared_lock(endpoint->shared);
    bool is_found = !endpoint->is_shut && protocol_take_arrival(&endpoint->protocol, tag);
    shared_unlock(endpoint->shared);
    return is_found;
}

int endpoint_find_unflushed(struct endpoint *endpoint, int first)
{
    const struct protocol *protocol = &endpoint->protocol;
    int found = -1;

    shared_lock(endpoint->shared);
    if (!endpoint->is_shut && protocol->acks_due > 0)
        for (int rank = first; rank < protocol->ordered.size && found < 0; rank++)
            found = protocol->flows[rank].acks_due > 0 ? rank : -1;
    shared_unlock(endpoint->shared);
    return found;
}

void endpoint_cancel_acks(struct endpoint *endpoint, int rank)
{
    shared_lock(endpoint->shared);
    if (!endpoint->is_shut)
        protocol_cancel_acks(&endpoint->protocol, rank);
    shared_unlock(endpoint->shared);
}

bool endpoint_probe(struct endpoint *endpoint, int rank, int64_t since_ns)
{
    struct protocol *protocol = &endpoint->protocol;
    struct probe *probe = &endpoint->probes[rank];

    shared_lock(endpoint->shared);

    bool is_dead =
        !endpoint->is_shut && probe_step(probe, protocol, endpoint->detector, rank, since_ns);
    if (is_dead && !protocol->has_fault)
        probe_explain(protocol, rank, probe->silence_ns, &protocol->fault);
    protocol->has_fault |= is_dead;
    if (!endpoint->is_shut)
        shared_note_work(endpoint->shared);
    shared_unlock(endpoint->shared);
    return is_dead;
}

void endpoint_grant_credit(struct endpoint *endpoint)
{
    shared_lock(endpoint->shared);
    if (!endpoint->is_shut && protocol_grant_credit(&endpoint->protocol))
        shared_note_work(endpoint->shared);
    shared_unlock(endpoint->shared);
}

bool endpoint_poll(struct endpoint *endpoint)
{
    struct shared_endpoint *shared = endpoint->shared;

    if (shared_try_lock(shared)) {
        shared_set_armed(endpoint, false);
        if (!endpoint->is_shut) {
            queue_progress(&shared->demux.queue);
            progress_thread_note_poll(&shared->progress);
            if (shared->progress.sleepers > 0 && queue_has_refused(&shared->demux.queue))
                progress_thread_notify(&shared->progress);
        }
        shared_unlock(shared);
    }
    return atomic_load_explicit(&endpoint->has_ended, memory_order_relaxed) &&
           atomic_exchange(&endpoint->has_ended, false);
}

bool endpoint_arm_wait(struct endpoint *endpoint)
{
    struct shared_endpoint *shared = endpoint->shared;

    shared_lock(shared);

    bool may_sleep = !endpoint->may_have_missed &&
                     (endpoint->is_shut || atomic_load(&shared->progress.is_running));
    endpoint->may_have_missed = false;
    if (may_sleep && !endpoint->is_shut) {
        shared->last_work_ns = clock_now_ns();
        shared_set_armed(endpoint, endpoint->wake);
        progress_thread_signal(&shared->progress);
    }
    shared_unlock(shared);
    return may_sleep;
}

bool endpoint_sleep(struct endpoint *endpoint, int64_t longest_ns)
{
    struct shared_endpoint *shared = endpoint->shared;

    shared_lock(shared);

    bool has_fd = !endpoint->is_shut && shared->resources.wait_fd_is_complete && !shared->sleeper;
    if (has_fd && endpoint->may_have_missed)
        endpoint->may_have_missed = false;
    else if (has_fd)
        shared_sleep(endpoint, shared_plan_wait(shared, clock_now_ns()), longest_ns);
    shared_unlock(shared);
    return has_fd;
}

void endpoint_fault(struct endpoint *endpoint, struct error *error)
{
    shared_lock(endpoint->shared);
    *error = endpoint->protocol.fault;
    shared_unlock(endpoint->shared);
}
