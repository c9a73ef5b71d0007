#include "ofi/endpoint_close.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "ofi/shared_endpoint.h"
#include "ofi/withdrawal.h"
#include "wire/tcp.h"

/* An abandoned endpoint gives up its close handshake after this much inactivity, or in total. */
static const int64_t CLOSE_HANDSHAKE_SILENCE_NS = NS_PER_SECOND;
static const int64_t CLOSE_HANDSHAKE_LIMIT_NS = 10 * NS_PER_SECOND;
/* How often the detector is queried about the peers that have not acknowledged a close. */
static const int64_t CLOSE_HANDSHAKE_CHECK_NS = 10 * NS_PER_MS;

static int64_t close_limit_ns(const struct endpoint *endpoint)
{
    if (endpoint->is_abandoned)
        return CLOSE_HANDSHAKE_LIMIT_NS;

    int seconds = tcp_silence_seconds(detector_host_timeout(endpoint->detector));
    return seconds ? seconds * NS_PER_SECOND : INT64_MAX;
}

/* It changes when a packet of this communicator leaves or is acknowledged. */
static uint64_t count_outstanding(const struct ordered *ordered)
{
    return (uint64_t)ordered->close_acks_due << 32 | ordered->operation_count;
}

/* A provider drops what it has not sent when it is closed, and so does TCP if the socket holds
 * unread data. So wait until the peers have everything. A stopped peer is given up in the end: what
 * needs no acknowledgement is small, and has reached its host by then. */
static void await_close_acks(struct endpoint *endpoint, int64_t start)
{
    const struct ordered *ordered = &endpoint->protocol.ordered;
    int64_t check_ns = start + CLOSE_HANDSHAKE_CHECK_NS, active_ns = start;
    int64_t limit_ns = close_limit_ns(endpoint);
    uint64_t outstanding = count_outstanding(ordered);

    for (int awaited = -1; !endpoint->is_shut;) {
        struct progress_wait wait = shared_work(endpoint->shared);
        int64_t now = clock_now_ns();

        if (now >= check_ns) {
            if (endpoint->detector)
                awaited = probe_close_acks(endpoint->probes, &endpoint->protocol,
                                           endpoint->detector, start);
            check_ns = now + CLOSE_HANDSHAKE_CHECK_NS;
        }
        if (outstanding != count_outstanding(ordered))
            active_ns = now;
        outstanding = count_outstanding(ordered);
        if (ordered_is_closed(ordered) ||
            (endpoint->is_abandoned && now - active_ns >= CLOSE_HANDSHAKE_SILENCE_NS))
            return;
        if (now - start >= limit_ns) {
            if (awaited >= 0 && !endpoint->is_abandoned)
                probe_report_close_timeout(&endpoint->protocol, endpoint->detector, awaited,
                                           now - start);
            return;
        }
        shared_pause(endpoint, wait, start);
    }
}

/* exit() may be called by a signal handler that has interrupted the lock's holder. */
static bool lock_at_exit(pthread_mutex_t *mutex)
{
    struct timespec limit;

    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    return pthread_mutex_timedlock(mutex, &limit) == 0;
}

static void begin_exit(struct shared_endpoint *shared)
{
    shared->lock_waiters++;
    shared->is_exiting = lock_at_exit(&shared->progress.lock);
    shared->lock_waiters--;
    if (!shared->is_exiting)
        return;
    for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each; each = LIST_NEXT(each, link))
        if (!each->is_shut)
            ordered_begin_close(&each->protocol.ordered, PACKET_EXITING);
    progress_thread_signal(&shared->progress);
    shared_unlock(shared);
}

static void finish_exit(struct shared_endpoint *shared, int64_t start)
{
    progress_thread_stop(&shared->progress);
    shared_lock(shared);
    for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each; each = LIST_NEXT(each, link))
        if (!each->is_closing)
            await_close_acks(each, start);
    shared_unlock(shared);
    shared_close_if_unused(shared);
}

/* The progress threads must not be in libfabric when its destructor runs. The endpoints still work
 * when polled, for the program's own exit handlers. */
static void before_exit(void)
{
    if (!lock_at_exit(&shared_endpoints_lock))
        return;
    shared_endpoints_at_exit = true;
    for (struct shared_endpoint *each = LIST_FIRST(&shared_endpoints); each;
         each = LIST_NEXT(each, link))
        begin_exit(each);

    int64_t start = clock_now_ns();
    for (struct shared_endpoint *each = LIST_FIRST(&shared_endpoints), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->is_exiting)
            finish_exit(each, start);
    }
    pthread_mutex_unlock(&shared_endpoints_lock);
}

static void install_handler(void)
{
    atexit(before_exit);
}

void endpoint_close_all_at_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, install_handler);
}

void endpoint_shut(struct endpoint *endpoint)
{
    shared_lock(endpoint->shared);
    if (!endpoint->is_shut) {
        endpoint->is_shut = true;
        protocol_withdraw(&endpoint->protocol);
        withdrawal_await(endpoint);
    }
    shared_unlock(endpoint->shared);
}

void endpoint_abandon(struct endpoint *endpoint)
{
    shared_lock(endpoint->shared);
    endpoint->is_abandoned = true;
    shared_unlock(endpoint->shared);
}

/* One that has been shut awaits no acknowledgement, but needs them to end its discards. */
void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint || endpoint->shared->is_inherited)
        return;

    struct shared_endpoint *shared = endpoint->shared;
    shared_lock(shared);
    endpoint->is_closing = true;
    shared->has_failed |= endpoint->is_shut || endpoint->is_abandoned;
    if (!shared->is_stopped) {
        protocol_withdraw(&endpoint->protocol);
        ordered_begin_close(&endpoint->protocol.ordered, PACKET_CLOSING);
        await_close_acks(endpoint, clock_now_ns());
        endpoint->is_shut = true;
        withdrawal_await(endpoint);
    }
    shared_unlock(shared);
    if (endpoint->detector)
        detector_set_progress(endpoint->detector, NULL, NULL);
    shared_detach(endpoint);
}
