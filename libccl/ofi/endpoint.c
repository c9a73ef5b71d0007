/* Ties the libfabric objects, the protocol and the progress thread together, and handles fork and
 * exit. */
#include "ofi/endpoint.h"

#include <fcntl.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "ofi/probe.h"
#include "ofi/progress_thread.h"
#include "ofi/provider_fds.h"
#include "wire/tcp.h"

/* A provider whose descriptor may not show all its work is polled with a growing back-off. */
static const int64_t MIN_SLEEP_NS = 20 * NS_PER_US;
static const int64_t MAX_BUSY_SLEEP_NS = NS_PER_MS;
static const int64_t MAX_SLEEP_NS = 50 * NS_PER_MS;

/* An abandoned endpoint gives up its close handshake after this much inactivity, or in total. */
static const int64_t CLOSE_HANDSHAKE_SILENCE_NS = NS_PER_SECOND;
static const int64_t CLOSE_HANDSHAKE_LIMIT_NS = 10 * NS_PER_SECOND;
/* How often the detector is queried about the peers that have not acknowledged a close. */
static const int64_t CLOSE_HANDSHAKE_CHECK_NS = 10 * NS_PER_MS;

struct endpoint {
    struct progress_thread progress; /* its lock guards the rest */
    struct ofi_resources resources;
    struct protocol protocol;
    struct detector *detector;
    struct probe *probes; /* by rank */
    atomic_uint rounds;   /* of work() */
    void (*wake)(void *context);
    void *context;
    bool is_shut;
    bool is_abandoned;
    bool is_exiting;
    bool is_inherited;            /* this is a forked child, which must leave the provider alone */
    int64_t last_work_ns;         /* when a round last completed something */
    unsigned contacts_at_cloexec; /* contact_count when sockets were last marked */
    LIST_ENTRY(endpoint) link;
};

/* Lock order: this, an endpoint's lock, the service lock. */
static pthread_mutex_t endpoints_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, endpoint) endpoints;

static void lock(struct endpoint *endpoint)
{
    pthread_mutex_lock(&endpoint->progress.lock);
}

static void unlock(struct endpoint *endpoint)
{
    pthread_mutex_unlock(&endpoint->progress.lock);
}

static void set_cloexec(int fd, void *unused)
{
    (void)unused;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
}

/* Providers leave their sockets open across exec. */
static void mark_sockets_cloexec(struct endpoint *endpoint)
{
    provider_fds_visit(endpoint->resources.wait_fd, set_cloexec, NULL);
    endpoint->contacts_at_cloexec = endpoint->protocol.ordered.contact_count;
}

static struct progress_wait plan_wait(struct endpoint *endpoint, int64_t now)
{
    const struct queue *queue = &endpoint->protocol.queue;
    int64_t retry_ns = queue_next_retry_ns(queue), ns = INT64_MAX;

    if (retry_ns != INT64_MAX)
        ns = MAX(retry_ns - now, MIN_SLEEP_NS);
    if (!endpoint->resources.wait_fd_is_complete) {
        int64_t longest = queue->sends_posted ? MAX_BUSY_SLEEP_NS : MAX_SLEEP_NS;

        ns = MIN(ns, MIN(MIN_SLEEP_NS + (now - endpoint->last_work_ns) / 4, longest));
    }
    return (struct progress_wait){.fd = endpoint->resources.wait_fd,
                                  .ns = ns == INT64_MAX ? -1 : ns};
}

/* One round of progress, for a thread that sleeps between rounds. */
static struct progress_wait work(struct endpoint *endpoint)
{
    bool has_worked = queue_progress(&endpoint->protocol.queue);
    int64_t now = clock_now_ns();

    atomic_fetch_add_explicit(&endpoint->rounds, 1, memory_order_relaxed);
    if (has_worked)
        endpoint->last_work_ns = now;
    if (has_worked || !ofi_resources_may_sleep(&endpoint->resources))
        return (struct progress_wait){.fd = -1, .ns = 0};
    return plan_wait(endpoint, now);
}

static struct progress_wait run_progress_thread(void *context)
{
    struct endpoint *endpoint = context;
    struct protocol *protocol = &endpoint->protocol;
    bool had_ended = protocol->has_ended;
    struct progress_wait wait;

    protocol->has_ended = false;
    wait = work(endpoint);
    wait.wakes_owner = protocol->has_ended;
    protocol->has_ended |= had_ended;
    if (wait.ns < 0 && endpoint->contacts_at_cloexec != protocol->ordered.contact_count)
        mark_sockets_cloexec(endpoint);
    return wait;
}

static void wake_owner(void *context)
{
    const struct endpoint *endpoint = context;

    if (endpoint->wake)
        endpoint->wake(endpoint->context);
}

/* For the detector's pings. An idle progress thread is woken, so that the next count differs. */
static uint64_t count_progress(void *context)
{
    struct endpoint *endpoint = context;

    progress_thread_signal(&endpoint->progress);
    return (uint64_t)endpoint->rounds + endpoint->progress.polls;
}

static int64_t close_limit_ns(const struct endpoint *endpoint)
{
    if (endpoint->is_abandoned)
        return CLOSE_HANDSHAKE_LIMIT_NS;

    int seconds = tcp_silence_seconds(detector_host_timeout(endpoint->detector));
    return seconds ? seconds * NS_PER_SECOND : INT64_MAX;
}

/* A provider drops what it has not sent when it is closed, and so does TCP if the socket holds
 * unread data. So wait until the peers have everything. A stopped peer is given up in the end: what
 * needs no acknowledgement is small, and has reached its host by then. */
static void await_close_acks(struct endpoint *endpoint, int64_t start)
{
    int64_t check_ns = start + CLOSE_HANDSHAKE_CHECK_NS;
    int64_t limit_ns = close_limit_ns(endpoint);

    for (int awaited = -1;;) {
        struct progress_wait wait = work(endpoint);
        int64_t now = clock_now_ns();

        if (now >= check_ns) {
            if (endpoint->detector)
                awaited = probe_close_acks(endpoint->probes, &endpoint->protocol,
                                           endpoint->detector, start);
            check_ns = now + CLOSE_HANDSHAKE_CHECK_NS;
        }
        if (ordered_is_closed(&endpoint->protocol.ordered))
            return;
        if (endpoint->is_abandoned &&
            now - MAX(start, endpoint->last_work_ns) >= CLOSE_HANDSHAKE_SILENCE_NS)
            return;
        if (now - start >= limit_ns) {
            if (awaited >= 0 && !endpoint->is_abandoned)
                probe_report_close_timeout(&endpoint->protocol, endpoint->detector, awaited,
                                           now - start);
            return;
        }
        wait.ns = wait.ns < 0 ? check_ns - now : MIN(wait.ns, check_ns - now);
        progress_thread_sleep(wait, -1);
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

/* The progress threads must not be in libfabric when its destructor runs. The endpoints still work
 * when polled, for the program's own exit handlers. */
static void before_exit(void)
{
    if (!lock_at_exit(&endpoints_lock))
        return;
    for (struct endpoint *endpoint = LIST_FIRST(&endpoints); endpoint;
         endpoint = LIST_NEXT(endpoint, link)) {
        endpoint->is_exiting = lock_at_exit(&endpoint->progress.lock);
        if (!endpoint->is_exiting)
            continue;
        ordered_begin_close(&endpoint->protocol.ordered, PACKET_EXITING);
        progress_thread_request(&endpoint->progress);
        unlock(endpoint);
    }

    int64_t start = clock_now_ns();
    for (struct endpoint *endpoint = LIST_FIRST(&endpoints); endpoint;
         endpoint = LIST_NEXT(endpoint, link)) {
        if (!endpoint->is_exiting)
            continue;
        progress_thread_stop(&endpoint->progress);
        lock(endpoint);
        await_close_acks(endpoint, start);
        unlock(endpoint);
    }
    pthread_mutex_unlock(&endpoints_lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&endpoints_lock);
    for (struct endpoint *each = LIST_FIRST(&endpoints); each; each = LIST_NEXT(each, link))
        lock(each);
}

static void after_fork(void)
{
    for (struct endpoint *each = LIST_FIRST(&endpoints); each; each = LIST_NEXT(each, link))
        unlock(each);
    pthread_mutex_unlock(&endpoints_lock);
}

/* The child keeps the provider's sockets until it execs or exits. Peers do not rely on those to see
 * the parent's death, but on the failure detector, whose sockets it closes. */
static void after_fork_in_child(void)
{
    for (struct endpoint *each = LIST_FIRST(&endpoints); each; each = LIST_NEXT(each, link))
        each->is_shut = each->is_inherited = true;
    after_fork();
    LIST_INIT(&endpoints);
}

static void install_handlers(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    atexit(before_exit);
}

struct endpoint *endpoint_open(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error)
{
    struct endpoint *endpoint = calloc(1, sizeof *endpoint);
    sigset_t former;

    if (endpoint)
        endpoint->probes = calloc((size_t)options->size, sizeof *endpoint->probes);
    if (!endpoint || !endpoint->probes) {
        free(endpoint);
        error_format(error, "libfabric: out of memory");
        return NULL;
    }
    progress_thread_init(&endpoint->progress, run_progress_thread, wake_owner, endpoint);
    endpoint->wake = options->wake;
    endpoint->context = options->context;
    endpoint->detector = options->detector;
    endpoint->is_abandoned = !options->detector;
    fabric_begin_setup(&former);

    bool is_open = ofi_resources_open(&endpoint->resources, options, error) == 0 &&
                   protocol_init(&endpoint->protocol, &endpoint->resources, options->rank,
                                 options->size, own, error) == 0;
    fabric_end_setup(&former);
    if (!is_open) {
        error_format_prefix(error, "libfabric");
        endpoint_close(endpoint);
        return NULL;
    }
    mark_sockets_cloexec(endpoint);
    return endpoint;
}

int endpoint_add_peers(struct endpoint *endpoint, const struct endpoint_address *addresses,
                       struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (protocol_add_peers(&endpoint->protocol, addresses, error) < 0 ||
        progress_thread_start(&endpoint->progress, error) < 0)
        return error_prefix(error, "libfabric");
    if (endpoint->detector)
        detector_set_progress(endpoint->detector, count_progress, endpoint);
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&endpoints_lock);
    LIST_INSERT_HEAD(&endpoints, endpoint, link);
    pthread_mutex_unlock(&endpoints_lock);
    return 0;
}

const char *endpoint_describe(const struct endpoint *endpoint)
{
    return endpoint->resources.description;
}

static void begin(struct endpoint *endpoint, struct transfer *transfer,
                  void (*start)(struct protocol *protocol, struct transfer *transfer))
{
    lock(endpoint);
    if (endpoint->is_shut) {
        protocol_break(&endpoint->protocol, transfer, FI_ECANCELED);
    } else {
        size_t unexpected = endpoint->protocol.unexpected.count;

        start(&endpoint->protocol, transfer);
        /* Or an owner that always finds its message waiting would never poll, and each message
         * would cost a switch of threads. */
        if (endpoint->protocol.unexpected.count < unexpected)
            progress_thread_note_poll(&endpoint->progress);
        if (!endpoint->resources.wait_fd_is_complete)
            endpoint->last_work_ns = clock_now_ns();
        if (!TAILQ_EMPTY(&endpoint->protocol.queue.refused) ||
            !endpoint->resources.wait_fd_is_complete)
            progress_thread_notify(&endpoint->progress);
    }
    unlock(endpoint);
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
    lock(endpoint);
    region_release(&buffer->region);
    unlock(endpoint);
}

int endpoint_find_unexpected(struct endpoint *endpoint, uint64_t tag)
{
    lock(endpoint);
    int peer = endpoint->is_shut ? -1 : protocol_find_unexpected(&endpoint->protocol, tag);
    unlock(endpoint);
    return peer;
}

int endpoint_find_unflushed(struct endpoint *endpoint, int first)
{
    const struct protocol *protocol = &endpoint->protocol;
    int found = -1;

    lock(endpoint);
    if (!endpoint->is_shut && protocol->acks_due > 0)
        for (int rank = first; rank < protocol->ordered.size && found < 0; rank++)
            found = protocol->flows[rank].acks_due > 0 ? rank : -1;
    unlock(endpoint);
    return found;
}

void endpoint_cancel_acks(struct endpoint *endpoint, int rank)
{
    lock(endpoint);
    if (!endpoint->is_shut)
        protocol_cancel_acks(&endpoint->protocol, rank);
    unlock(endpoint);
}

bool endpoint_probe(struct endpoint *endpoint, int rank, int64_t since_ns)
{
    struct protocol *protocol = &endpoint->protocol;
    struct probe *probe = &endpoint->probes[rank];

    lock(endpoint);

    bool is_dead =
        !endpoint->is_shut && probe_step(probe, protocol, endpoint->detector, rank, since_ns);
    if (is_dead && !protocol->has_fault)
        probe_explain(protocol, rank, probe->silence_ns, &protocol->fault);
    protocol->has_fault |= is_dead;
    if (!endpoint->is_shut && !TAILQ_EMPTY(&protocol->queue.refused))
        progress_thread_notify(&endpoint->progress);
    unlock(endpoint);
    return is_dead;
}

void endpoint_grant_credit(struct endpoint *endpoint)
{
    lock(endpoint);
    if (!endpoint->is_shut && protocol_grant_credit(&endpoint->protocol))
        progress_thread_notify(&endpoint->progress);
    unlock(endpoint);
}

bool endpoint_poll(struct endpoint *endpoint)
{
    lock(endpoint);
    if (!endpoint->is_shut) {
        queue_progress(&endpoint->protocol.queue);
        progress_thread_note_poll(&endpoint->progress);
    }

    bool has_ended = endpoint->protocol.has_ended;
    endpoint->protocol.has_ended = false;
    unlock(endpoint);
    return has_ended;
}

bool endpoint_arm_wait(struct endpoint *endpoint)
{
    lock(endpoint);

    bool may_sleep = !endpoint->protocol.has_ended &&
                     (endpoint->is_shut || atomic_load(&endpoint->progress.is_running));
    if (may_sleep && !endpoint->is_shut) {
        endpoint->last_work_ns = clock_now_ns();
        progress_thread_request(&endpoint->progress);
    }
    unlock(endpoint);
    return may_sleep;
}

void endpoint_fault(struct endpoint *endpoint, struct error *error)
{
    lock(endpoint);
    *error = endpoint->protocol.fault;
    unlock(endpoint);
}

/* Returns whether it had been running. */
static bool unregister(struct endpoint *endpoint)
{
    pthread_mutex_lock(&endpoints_lock);

    bool was_listed = endpoint->link.le_prev;
    if (was_listed)
        LIST_REMOVE(endpoint, link);
    endpoint->link.le_prev = NULL;
    pthread_mutex_unlock(&endpoints_lock);
    progress_thread_stop(&endpoint->progress);
    return was_listed;
}

void endpoint_shut(struct endpoint *endpoint)
{
    if (endpoint->is_inherited)
        return;
    unregister(endpoint);
    lock(endpoint);
    if (!endpoint->is_shut) {
        protocol_destroy(&endpoint->protocol);
        ofi_resources_close(&endpoint->resources);
    }
    endpoint->is_shut = true;
    unlock(endpoint);
}

void endpoint_abandon(struct endpoint *endpoint)
{
    lock(endpoint);
    endpoint->is_abandoned = true;
    unlock(endpoint);
}

void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint || endpoint->is_inherited)
        return;
    if (unregister(endpoint)) {
        ordered_begin_close(&endpoint->protocol.ordered, PACKET_CLOSING);
        await_close_acks(endpoint, clock_now_ns());
    }
    endpoint_shut(endpoint);
    if (endpoint->detector)
        detector_set_progress(endpoint->detector, NULL, NULL);
    progress_thread_destroy(&endpoint->progress);
    free(endpoint->probes);
    free(endpoint);
}
