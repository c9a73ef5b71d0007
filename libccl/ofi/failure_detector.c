#include "ofi/failure_detector.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "ofi/detector_state.h"

/* A process has one connection to each process that it watches, whatever the number of
 * communicators, and closes it with its last subscription there. Subscriptions to a detector go one
 * way, and state changes come back; a ping or a query is answered in kind. */

enum {
    DETECTOR_VERSION = 3,
    KEPT_FAILURES = 32, /* of closed detectors, for late subscribers */
};

static const char PURPOSE[] = "failure detector";

/* Ours to a peer's detector, or a peer's to ours. */
struct subscription {
    struct detector *detector;
    struct peer *peer; /* NULL once the state is final */
    uint64_t serial;   /* of the watched detector */
    enum remote_state state;
    struct failure_record *record;
    uint64_t progress;        /* from the last answer to a ping */
    struct local_ranks *late; /* the answer to the query, or NULL */
    bool is_pinged, is_queried;
    LIST_ENTRY(subscription) in_detector, in_peer;
};

static struct {
    LIST_HEAD(, detector) detectors;
    uint8_t secret[16];
    uint64_t last_serial;
    struct message failures[KEPT_FAILURES];
    unsigned failure_count;
} process;

void detector_send(struct peer *peer, uint32_t type, const void *payload, size_t bytes)
{
    struct buffer *output = &peer->conn.channel.output;
    char *room = buffer_reserve(output, FRAME_HEADER_BYTES + bytes);

    if (!room)
        return;
    frame_write_header(room, DETECTOR_VERSION, type, bytes);
    if (bytes > 0)
        memcpy(room + FRAME_HEADER_BYTES, payload, bytes);
    output->bytes += FRAME_HEADER_BYTES + bytes;
    channel_flush(&peer->conn.channel);
}

static void send_message(struct peer *peer, uint32_t type, const struct message *message)
{
    bool is_whole = type == REMOTE_FAILED || type == FRAME_LATE;

    detector_send(peer, type, message,
                  is_whole ? sizeof *message : offsetof(struct message, record));
}

static struct subscription *add_subscription(struct detector *detector, struct peer *peer,
                                             uint64_t serial)
{
    struct subscription *subscription = calloc(1, sizeof *subscription);

    if (subscription) {
        *subscription = (struct subscription){detector, peer, serial};
        LIST_INSERT_HEAD(&detector->subscriptions, subscription, in_detector);
        LIST_INSERT_HEAD(&peer->subscriptions, subscription, in_peer);
    }
    return subscription;
}

static void detach(struct subscription *subscription)
{
    if (subscription->peer)
        LIST_REMOVE(subscription, in_peer);
    subscription->peer = NULL;
}

static void free_subscription(struct subscription *subscription)
{
    detach(subscription);
    LIST_REMOVE(subscription, in_detector);
    free(subscription->record);
    free(subscription->late);
    free(subscription);
}

static void set_state(struct subscription *subscription, enum remote_state state,
                      const struct failure_record *record)
{
    if (state == REMOTE_FAILED && (subscription->record = malloc(sizeof *record)))
        *subscription->record = *record;
    subscription->state = state == REMOTE_FAILED && !subscription->record ? REMOTE_LEFT : state;
    detach(subscription);
    subscription->detector->change_count++;
    subscription->detector->wake(subscription->detector->context);
}

struct detector *detector_find(uint64_t serial)
{
    struct detector *detector = LIST_FIRST(&process.detectors);

    while (detector && detector->own.serial != serial)
        detector = LIST_NEXT(detector, link);
    return detector;
}

static void handle_ping(struct peer *peer, struct message *ping)
{
    if (!peer->is_watched) {
        const struct detector *detector = detector_find(ping->serial);

        if (detector && detector->count_progress)
            ping->progress = detector->count_progress(detector->progress_context);
        send_message(peer, FRAME_PING, ping);
        return;
    }
    for (struct subscription *each = LIST_FIRST(&peer->subscriptions); each;
         each = LIST_NEXT(each, in_peer)) {
        if (each->serial == ping->serial) {
            each->progress = ping->progress;
            each->is_pinged = false;
        }
    }
}

static void handle_late(struct peer *peer, struct message *query)
{
    const struct detector *detector = peer->is_watched ? NULL : detector_find(query->serial);

    if (detector && detector->find_late) {
        detector->find_late(detector->late_context, query->progress, &query->late);
        send_message(peer, FRAME_LATE, query);
    }
    for (struct subscription *each = LIST_FIRST(&peer->subscriptions); peer->is_watched && each;
         each = LIST_NEXT(each, in_peer))
        if (each->serial == query->serial && !each->late &&
            (each->late = malloc(sizeof *each->late)))
            *each->late = query->late;
}

static int handle_subscribe(struct peer *peer, const struct message *request)
{
    struct detector *detector = detector_find(request->serial);

    if (detector && !detector->has_failed)
        return add_subscription(detector, peer, request->serial) ? 0 : -1;

    const struct message *failure = detector ? &detector->own : NULL;
    for (int i = 0; i < KEPT_FAILURES; i++)
        if (process.failures[i].serial == request->serial)
            failure = &process.failures[i];
    send_message(peer, failure ? REMOTE_FAILED : REMOTE_LEFT, failure ?: request);
    return 0;
}

static void handle_state(struct peer *peer, enum remote_state state, struct message *message)
{
    struct error *error = &message->record.error;

    error->text[sizeof error->text - 1] = '\0';
    message->record.late_ranks.text[sizeof message->record.late_ranks.text - 1] = '\0';
    for (struct subscription *each = LIST_FIRST(&peer->subscriptions), *next; each; each = next) {
        next = LIST_NEXT(each, in_peer);
        if (each->serial == message->serial)
            set_state(each, state, &message->record);
    }
}

static int on_frame(struct peer *peer, const struct frame *frame)
{
    bool is_request = frame->type == REMOTE_ALIVE || frame->type == FRAME_FOLLOW;
    bool is_query = frame->type == FRAME_PING || frame->type == FRAME_LATE;
    struct message message = {0};

    if (frame->bytes > sizeof message || frame->type > FRAME_FOLLOW ||
        (!is_query && is_request == peer->is_watched))
        return -1;
    memcpy(&message, frame->payload, frame->bytes);
    if (frame->type == FRAME_PING)
        handle_ping(peer, &message);
    else if (frame->type == FRAME_LATE)
        handle_late(peer, &message);
    else if (frame->type == FRAME_FOLLOW)
        detector_add_follower(peer, message.serial);
    else if (peer->is_watched)
        handle_state(peer, frame->type, &message);
    else
        return handle_subscribe(peer, &message);
    return 0;
}

static int on_read(struct service_conn *conn)
{
    struct peer *peer = (struct peer *)conn;
    struct buffer *input = &conn->channel.input;
    struct error ignored;
    struct frame frame;
    ssize_t length;

    while ((length = frame_parse(input->data, input->bytes, DETECTOR_VERSION, &frame, &ignored)) >
           0) {
        if ((peer->follow ? detector_on_followed_frame : on_frame)(peer, &frame) < 0)
            return -1;
        buffer_consume(input, (size_t)length);
    }
    if (length < 0 || (!peer->follow && input->bytes > FRAME_HEADER_BYTES + sizeof(struct message)))
        return -1;
    return peer->is_watched && LIST_EMPTY(&peer->subscriptions) ? -1 : 0;
}

static void on_close(struct service_conn *conn, int cause)
{
    struct peer *peer = (struct peer *)conn;

    if (peer->follow)
        detector_on_followed_close(peer, cause);
    for (struct subscription *each = LIST_FIRST(&peer->subscriptions), *next; each; each = next) {
        next = LIST_NEXT(each, in_peer);
        if (peer->is_watched)
            set_state(each, cause == ETIMEDOUT ? REMOTE_SILENT : REMOTE_ENDED, NULL);
        else
            free_subscription(each);
    }
}

static void after_fork(void)
{
    for (struct detector *each = LIST_FIRST(&process.detectors); each;
         each = LIST_NEXT(each, link)) {
        each->is_inherited = true;
        for (struct subscription *one = LIST_FIRST(&each->subscriptions); one;
             one = LIST_NEXT(one, in_detector))
            one->peer = NULL;
    }
    LIST_INIT(&process.detectors);
}

static const struct service_ops OPS = {sizeof(struct peer), on_read, on_close, NULL, after_fork};
struct service detector_service = {&OPS};

static int open_listener(const struct tcp_settings *settings, struct error *error)
{
    if (detector_service.listener)
        return 0;
    if (getentropy(process.secret, sizeof process.secret) < 0)
        return error_errno(error, "cannot get random bytes");

    struct handshake_key key = handshake_key_make(process.secret, sizeof process.secret, PURPOSE);
    return service_open(&detector_service, settings, &key, error);
}

static int register_detector(struct detector *detector, const char *local_address,
                             struct detector_address *own, struct error *error)
{
    struct tcp_settings *settings = &detector->settings;
    struct address_list local;

    if (tcp_settings_read(settings, error) < 0 ||
        address_list_parse(local_address, &local, error) < 0 || open_listener(settings, error) < 0)
        return -1;
    if (settings->interface)
        local = detector->sources = *listener_addresses(detector_service.listener);
    settings->interface = NULL;
    detector->own.serial = ++process.last_serial;
    *own = (struct detector_address){local.entries[0], .serial = detector->own.serial};
    address_set_port(&own->listener, listener_port(detector_service.listener));
    memcpy(own->secret, process.secret, sizeof own->secret);
    LIST_INSERT_HEAD(&process.detectors, detector, link);
    return 0;
}

static void free_detector(struct detector *detector)
{
    if (detector) {
        buffer_free(&detector->publication);
        free(detector->addresses);
        free((void *)detector->by_rank);
    }
    free(detector);
}

struct detector *detector_open(const char *local_address, int size, void (*wake)(void *context),
                               void *context, struct detector_address *own, struct error *error)
{
    struct detector *detector = calloc(1, sizeof *detector);
    int status;

    if (detector) {
        detector->wake = wake;
        detector->context = context;
        detector->addresses = calloc((size_t)size, sizeof *detector->addresses);
        detector->by_rank =
            (struct subscription **)calloc((size_t)size, sizeof(struct subscription *));
    }
    service_lock();
    if (detector && detector->addresses && detector->by_rank)
        status = register_detector(detector, local_address, own, error);
    else
        status = error_no_memory(error);
    service_unlock();
    if (status == 0)
        return detector;
    error_format_prefix(error, "network");
    free_detector(detector);
    return NULL;
}

void detector_add_peer(struct detector *detector, int rank, const struct detector_address *address)
{
    detector->addresses[rank] = *address;
}

struct peer *detector_connect(const struct detector *detector,
                              const struct detector_address *address)
{
    struct handshake_key key = handshake_key_make(address->secret, sizeof address->secret, PURPOSE);
    struct connector_request request = {&(struct address_list){{address->listener}, 1},
                                        address_port(&address->listener),
                                        &key,
                                        &detector->settings,
                                        detector->settings.host_timeout,
                                        .awaits_process = true,
                                        .sources = &detector->sources};
    struct error error;
    struct peer *peer = (struct peer *)service_connect(&detector_service, &request, &error);

    if (!peer)
        log_write(LOG_DEBUG, "network: cannot watch a rank yet: %s", error.text);
    return peer;
}

static struct peer *find_peer(const struct detector *detector,
                              const struct detector_address *address)
{
    struct service_conn *conn = LIST_FIRST(&detector_service.conns);

    for (; conn; conn = LIST_NEXT(conn, link)) {
        struct peer *known = (struct peer *)conn;

        if (known->is_watched && address_equal(&known->address.listener, &address->listener) &&
            memcmp(known->address.secret, address->secret, sizeof address->secret) == 0)
            return known;
    }

    struct peer *peer = detector_connect(detector, address);
    if (peer) {
        peer->is_watched = true;
        peer->address = *address;
    }
    return peer;
}

/* Without memory there is none, and the next query tries again. */
static struct subscription *subscribe(struct detector *detector, int rank)
{
    const struct detector_address *address = &detector->addresses[rank];
    struct peer *peer = find_peer(detector, address);
    struct subscription *subscription =
        peer ? add_subscription(detector, peer, address->serial) : NULL;

    if (subscription)
        send_message(peer, REMOTE_ALIVE, &(struct message){address->serial});
    return subscription;
}

enum remote_state detector_ask(struct detector *detector, int rank, struct failure_record *record)
{
    service_lock();
    if (!detector->by_rank[rank] && !detector->is_inherited)
        detector->by_rank[rank] = subscribe(detector, rank);

    const struct subscription *subscription = detector->by_rank[rank];
    enum remote_state state = subscription ? subscription->state : REMOTE_ALIVE;
    if (state == REMOTE_FAILED && record)
        *record = *subscription->record;
    service_unlock();
    return state;
}

int detector_check_descriptors(struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot connect to another rank");
    close(fd);
    return 0;
}

uint64_t detector_ping(struct detector *detector, int rank)
{
    service_lock();

    struct subscription *subscription = detector->by_rank[rank];
    uint64_t progress = subscription ? subscription->progress : 0;
    if (subscription && subscription->peer && !subscription->is_pinged) {
        subscription->is_pinged = true;
        send_message(subscription->peer, FRAME_PING, &(struct message){subscription->serial});
    }
    service_unlock();
    return progress;
}

void detector_set_progress(struct detector *detector, detector_progress *count, void *context)
{
    service_lock();
    detector->count_progress = count;
    detector->progress_context = context;
    service_unlock();
}

bool detector_query_late(struct detector *detector, int rank, uint64_t sequence,
                         struct local_ranks *late)
{
    service_lock();

    struct subscription *subscription = detector->by_rank[rank];
    bool has_answer = subscription && subscription->late;
    if (has_answer) {
        *late = *subscription->late;
    } else if (subscription && subscription->peer && !subscription->is_queried) {
        subscription->is_queried = true;
        send_message(subscription->peer, FRAME_LATE,
                     &(struct message){subscription->serial, sequence});
    }
    service_unlock();
    return has_answer;
}

void detector_set_late(struct detector *detector, detector_late *find, void *context)
{
    service_lock();
    detector->find_late = find;
    detector->late_context = context;
    service_unlock();
}

double detector_host_timeout(const struct detector *detector)
{
    return detector->settings.host_timeout;
}

unsigned detector_change_count(const struct detector *detector)
{
    return atomic_load(&detector->change_count);
}

static bool is_watcher(const struct peer *peer)
{
    return peer && !peer->is_watched;
}

/* The kernel has the message when this returns, so the process may exit. */
void detector_fail(struct detector *detector, const struct failure_record *record)
{
    service_lock();
    if (!detector->has_failed && !detector->is_inherited) {
        detector->has_failed = true;
        detector->own.record = *record;
        service_poll(&detector_service);
        for (struct subscription *each = LIST_FIRST(&detector->subscriptions), *next; each;
             each = next) {
            next = LIST_NEXT(each, in_detector);
            if (is_watcher(each->peer)) {
                send_message(each->peer, REMOTE_FAILED, &detector->own);
                free_subscription(each);
            }
        }
    }
    service_unlock();
}

void detector_close(struct detector *detector)
{
    if (!detector)
        return;
    service_lock();
    if (!detector->is_inherited) {
        if (detector->has_failed)
            process.failures[process.failure_count++ % KEPT_FAILURES] = detector->own;
        detector_retire_publication(detector);
        LIST_REMOVE(detector, link);
        service_poll(&detector_service);
    }
    for (struct subscription *each = LIST_FIRST(&detector->subscriptions), *next; each;
         each = next) {
        struct peer *peer = each->peer;

        next = LIST_NEXT(each, in_detector);
        free_subscription(each);
        if (is_watcher(peer))
            send_message(peer, REMOTE_LEFT, &detector->own);
        else if (peer && LIST_EMPTY(&peer->subscriptions))
            service_drop(&peer->conn);
    }
    service_unlock();
    free_detector(detector);
}
