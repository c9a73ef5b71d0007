#include "ofi/shared_endpoint.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "driver/ofi/select.h"
#include "ofi/provider_fds.h"

/* A provider whose descriptor may not show all its work is polled with a growing back-off. That
 * does not grow while it has a transfer's message, which may move only when it is polled. */
static const int64_t MIN_SLEEP_NS = 20 * NS_PER_US;
static const int64_t MAX_SLEEP_NS = 50 * NS_PER_MS;
static const int64_t MAX_PAUSE_NS = 10 * NS_PER_MS;
static const int64_t LINGER_NS = NS_PER_SECOND;

struct shared_list shared_endpoints;
pthread_mutex_t shared_endpoints_lock = PTHREAD_MUTEX_INITIALIZER;
bool shared_endpoints_at_exit;

void shared_lock(struct shared_endpoint *shared)
{
    if (pthread_mutex_trylock(&shared->progress.lock) == 0)
        return;
    shared->lock_waiters++;
    pthread_mutex_lock(&shared->progress.lock);
    shared->lock_waiters--;
}

bool shared_try_lock(struct shared_endpoint *shared)
{
    return atomic_load_explicit(&shared->lock_waiters, memory_order_relaxed) == 0 &&
           pthread_mutex_trylock(&shared->progress.lock) == 0;
}

/* An owner that was woken any earlier would only wait for the lock. */
void shared_unlock(struct shared_endpoint *shared)
{
    struct endpoint *to_wake[DEFERRED_WAKES];
    int count = shared->wake_count;

    for (int i = 0; i < count; i++)
        to_wake[i] = shared->to_wake[i];
    shared->wake_count = 0;
    pthread_mutex_unlock(&shared->progress.lock);
    for (int i = 0; i < count; i++) {
        to_wake[i]->wake(to_wake[i]->context);
        to_wake[i]->wakes_running--;
    }
}

void shared_set_armed(struct endpoint *endpoint, bool is_armed)
{
    if (endpoint->is_armed != is_armed)
        endpoint->shared->progress.sleepers += is_armed ? 1 : -1U;
    endpoint->is_armed = is_armed;
}

static void on_transfer_end(struct protocol *protocol)
{
    struct endpoint *endpoint = (struct endpoint *)protocol;
    struct shared_endpoint *shared = endpoint->shared;

    atomic_store_explicit(&endpoint->has_ended, true, memory_order_release);
    if (shared->sleeper == endpoint && !endpoint->may_have_missed)
        eventfd_write(shared->sleeper_fd, 1);
    endpoint->may_have_missed = true;
    if (!endpoint->is_armed)
        return;
    shared_set_armed(endpoint, false);
    if (shared->wake_count == DEFERRED_WAKES) {
        endpoint->wake(endpoint->context);
        return;
    }
    endpoint->wakes_running++;
    shared->to_wake[shared->wake_count++] = endpoint;
}

static void set_cloexec(int fd, void *unused)
{
    (void)unused;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
}

/* Providers leave their sockets open across exec. */
static void mark_sockets_cloexec(struct shared_endpoint *shared)
{
    provider_fds_visit(shared->resources.wait_fd, set_cloexec, NULL);
    if (!queue_has_refused(&shared->demux.queue)) /* or a connection is still being made */
        shared->routes_at_cloexec = shared->demux.queue.used_routes;
}

struct progress_wait shared_plan_wait(struct shared_endpoint *shared, int64_t now_ns)
{
    const struct queue *queue = &shared->demux.queue;
    int64_t retry_ns = queue_next_retry_ns(queue), ns = INT64_MAX;

    if (!ofi_resources_may_sleep(&shared->resources))
        return (struct progress_wait){.fd = -1, .ns = 0};
    if (retry_ns != INT64_MAX)
        ns = MAX(retry_ns - now_ns, MIN_SLEEP_NS);
    if (!shared->resources.wait_fd_is_complete) {
        int64_t idle_ns = queue->transfers_posted ? 0 : now_ns - shared->last_work_ns;

        ns = MIN(ns, MIN(MIN_SLEEP_NS + idle_ns / 4, MAX_SLEEP_NS));
    }
    return (struct progress_wait){.fd = shared->resources.wait_fd, .ns = ns == INT64_MAX ? -1 : ns};
}

struct progress_wait shared_work(struct shared_endpoint *shared)
{
    if (shared->is_stopped)
        return (struct progress_wait){.fd = -1, .ns = -1};

    bool has_worked = queue_progress(&shared->demux.queue);
    int64_t now_ns = clock_now_ns();

    atomic_fetch_add_explicit(&shared->rounds, 1, memory_order_relaxed);
    if (!has_worked)
        return shared_plan_wait(shared, now_ns);
    shared->last_work_ns = now_ns;
    return (struct progress_wait){.fd = -1, .ns = 0};
}

void shared_sleep(struct endpoint *endpoint, struct progress_wait wait, int64_t longest_ns)
{
    struct shared_endpoint *shared = endpoint->shared;
    bool is_first = !shared->sleeper;

    if (is_first)
        shared->sleeper = endpoint;
    endpoint->may_have_missed = false;
    wait.ns = wait.ns < 0 ? longest_ns : MIN(wait.ns, longest_ns);
    shared_unlock(shared);
    progress_thread_sleep(wait, is_first ? shared->sleeper_fd : -1);
    shared_lock(shared);
    if (is_first)
        shared->sleeper = NULL;
}

void shared_pause(struct endpoint *endpoint, struct progress_wait wait, int64_t start_ns)
{
    int64_t waited_ns = clock_now_ns() - start_ns;

    progress_thread_note_poll(&endpoint->shared->progress);
    shared_sleep(endpoint, wait, MIN(MIN_SLEEP_NS + waited_ns / 4, MAX_PAUSE_NS));
}

void shared_note_work(struct shared_endpoint *shared)
{
    if (!shared->resources.wait_fd_is_complete)
        shared->last_work_ns = clock_now_ns();
    if (!shared->resources.wait_fd_is_complete || queue_has_refused(&shared->demux.queue))
        progress_thread_notify(&shared->progress);
}

static void free_endpoint(struct endpoint *endpoint)
{
    protocol_destroy(&endpoint->protocol);
    free(endpoint->probes);
    free(endpoint);
}

static void reap_lingering(struct shared_endpoint *shared)
{
    for (struct endpoint *each = LIST_FIRST(&shared->lingering), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->expiry_ns != INT64_MAX && clock_now_ns() >= each->expiry_ns) {
            protocol_drop_refused(&each->protocol);
            each->expiry_ns = INT64_MAX;
        }
        if (each->protocol.ordered.operation_count == 0) {
            LIST_REMOVE(each, link);
            free_endpoint(each);
        }
    }
}

static struct progress_wait run_progress_thread(void *context)
{
    struct shared_endpoint *shared = context;

    shared_lock(shared);

    struct progress_wait wait = shared_work(shared);
    if (wait.ns != 0)
        reap_lingering(shared);
    if ((wait.ns < 0 || wait.ns > MAX_PAUSE_NS) &&
        shared->routes_at_cloexec != shared->demux.queue.used_routes)
        mark_sockets_cloexec(shared);
    shared->progress.is_watching = true;
    shared_unlock(shared);
    return wait;
}

void shared_stop(struct shared_endpoint *shared)
{
    if (shared->is_stopped)
        return;
    shared->is_stopped = true;
    queue_stop(&shared->demux.queue);
    for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each;
         each = LIST_NEXT(each, link)) {
        each->is_shut = true;
        protocol_stop(&each->protocol);
    }
    for (struct endpoint *each = LIST_FIRST(&shared->lingering); each; each = LIST_NEXT(each, link))
        protocol_stop(&each->protocol);
    reap_lingering(shared);
    queue_destroy(&shared->demux.queue);
    ofi_resources_close(&shared->resources);
    progress_thread_notify(&shared->progress);
}

static void close_shared(struct shared_endpoint *shared)
{
    progress_thread_stop(&shared->progress);
    shared_stop(shared);
    progress_thread_destroy(&shared->progress);
    if (shared->sleeper_fd >= 0)
        close(shared->sleeper_fd);
    free(shared);
}

static void defer_accept(struct shared_endpoint *shared)
{
    struct address own;
    struct error ignored;

    if (fabric_uses_sockets(shared->domain->provider) &&
        ofi_resources_name(&shared->resources, &own, &(size_t){sizeof own}, &ignored) == 0)
        provider_fds_defer_accept(&own);
}

static int start(struct shared_endpoint *shared, const struct endpoint_options *options,
                 struct error *error)
{
    if (ofi_resources_open(&shared->resources, options, error) < 0)
        return -1;
    defer_accept(shared);
    mark_sockets_cloexec(shared);
    if ((shared->sleeper_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_errno(error, "cannot make an eventfd");
    if (demux_init(&shared->demux, &shared->resources, error) < 0)
        return -1;
    return progress_thread_start(&shared->progress, error);
}

/* Returns it locked. A provider on sockets is bound to one address of its interface. */
static struct shared_endpoint *find_or_open(const struct fabric_domain *domain,
                                            const struct endpoint_options *options,
                                            struct error *error)
{
    struct shared_endpoint *shared = LIST_FIRST(&shared_endpoints);
    struct address_text address = {""};

    if (fabric_uses_sockets(domain->provider) && options->local_address)
        snprintf(address.text, sizeof address.text, "%s", options->local_address);
    for (; shared; shared = LIST_NEXT(shared, link)) {
        shared_lock(shared);
        if (!shared->is_stopped && !shared->demux.lost && shared->domain == domain &&
            shared->host_key == options->host_key &&
            strcmp(shared->local_address.text, address.text) == 0)
            return shared;
        shared_unlock(shared);
    }
    if (!(shared = malloc(sizeof *shared))) {
        error_format(error, "out of memory");
        return NULL;
    }
    *shared = (struct shared_endpoint){.demux.queue.resources = &shared->resources,
                                       .domain = domain,
                                       .local_address = address,
                                       .host_key = options->host_key,
                                       .sleeper_fd = -1};
    progress_thread_init(&shared->progress, run_progress_thread, shared);
    if (start(shared, options, error) < 0) {
        close_shared(shared);
        return NULL;
    }
    LIST_INSERT_HEAD(&shared_endpoints, shared, link);
    shared_lock(shared);
    return shared;
}

static void before_fork(void)
{
    pthread_mutex_lock(&shared_endpoints_lock);
    for (struct shared_endpoint *each = LIST_FIRST(&shared_endpoints); each;
         each = LIST_NEXT(each, link))
        shared_lock(each);
}

static void after_fork(void)
{
    for (struct shared_endpoint *each = LIST_FIRST(&shared_endpoints); each;
         each = LIST_NEXT(each, link))
        shared_unlock(each);
    pthread_mutex_unlock(&shared_endpoints_lock);
}

/* The child keeps the provider's sockets until it execs or exits. Peers do not rely on those to see
 * the parent's death, but on the failure detector, whose sockets it closes. */
static void after_fork_in_child(void)
{
    static struct shared_list inherited; /* so that a leak checker finds those without endpoints */

    for (struct shared_endpoint *shared; (shared = LIST_FIRST(&shared_endpoints));) {
        LIST_REMOVE(shared, link);
        LIST_INSERT_HEAD(&inherited, shared, link);
        shared->is_inherited = true;
        for (struct endpoint *each = LIST_FIRST(&shared->endpoints); each;
             each = LIST_NEXT(each, link))
            each->is_shut = true;
        shared_unlock(shared);
    }
    pthread_mutex_unlock(&shared_endpoints_lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static int attach(struct endpoint *endpoint, const struct fabric_domain *domain,
                  const struct endpoint_options *options, struct endpoint_address *own,
                  struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status = -1;
    sigset_t former;

    pthread_once(&once, watch_forks);
    fabric_begin_setup(&former);
    pthread_mutex_lock(&shared_endpoints_lock);

    struct shared_endpoint *shared = endpoint->shared = find_or_open(domain, options, error);
    if (shared) {
        LIST_INSERT_HEAD(&shared->endpoints, endpoint, link);
        status = protocol_init(&endpoint->protocol, &shared->demux, options->rank, options->size,
                               on_transfer_end, own, error);
        shared_unlock(shared);
    }
    pthread_mutex_unlock(&shared_endpoints_lock);
    fabric_end_setup(&former);
    return status;
}

struct endpoint *shared_attach(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error)
{
    const struct fabric_domain *domain = ofi_resources_choose(options, error).domain;

    if (!domain)
        return NULL;

    struct endpoint *endpoint = malloc(sizeof *endpoint);
    struct probe *probes = calloc((size_t)options->size, sizeof *probes);
    if (endpoint && probes) {
        *endpoint = (struct endpoint){.detector = options->detector,
                                      .probes = probes,
                                      .wake = options->wake,
                                      .context = options->context,
                                      .is_abandoned = !options->detector};
        if (attach(endpoint, domain, options, own, error) == 0)
            return endpoint;
        if (endpoint->shared) {
            shared_detach(endpoint);
            return NULL;
        }
    } else {
        error_format(error, "out of memory");
    }
    free(endpoint);
    free(probes);
    return NULL;
}

void shared_close_if_unused(struct shared_endpoint *shared)
{
    shared_lock(shared);

    bool stays = !shared->has_failed && !shared->is_stopped && !shared->demux.lost &&
                 !shared_endpoints_at_exit;
    shared_unlock(shared);
    if (stays || !LIST_EMPTY(&shared->endpoints))
        return;
    LIST_REMOVE(shared, link);
    close_shared(shared);
}

void shared_detach(struct endpoint *endpoint)
{
    struct shared_endpoint *shared = endpoint->shared;

    shared_lock(shared);
    shared_set_armed(endpoint, false);
    shared_unlock(shared);
    while (endpoint->wakes_running > 0)
        sched_yield();
    pthread_mutex_lock(&shared_endpoints_lock);
    shared_lock(shared);
    LIST_REMOVE(endpoint, link);
    LIST_INSERT_HEAD(&shared->lingering, endpoint, link);
    endpoint->expiry_ns = clock_now_ns() + LINGER_NS;
    reap_lingering(shared);
    shared_note_work(shared);
    shared_unlock(shared);
    shared_close_if_unused(shared);
    pthread_mutex_unlock(&shared_endpoints_lock);
}
