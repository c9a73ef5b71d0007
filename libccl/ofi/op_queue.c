#include "ofi/op_queue.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    INJECT_MAX_BYTES = 512, /* above this, gathering costs less than copying twice */
    INJECTED = 1,           /* from post(): there will be no completion */
    NO_BOUNCE = 2,          /* from post(): all bounce buffers are taken */
    BATCH = 16,
    STREAM_ALIGNMENT = 32,
    STREAM_HEADER_BYTES = 16, /* the provider's, before a packet */
};

static const int64_t LONGEST_RETRY_NS = 100 * NS_PER_MS;

static void on_confirmation(void *queue, struct operation *operation, size_t bytes, int failure)
{
    (void)bytes;
    operation->route->is_confirming = false;
    operation->route->is_confirmed |= !failure;
    queue_release(queue, operation);
}

void queue_init(struct queue *queue, struct ofi_resources *resources)
{
    *queue = (struct queue){.resources = resources, .confirmer = {NULL, on_confirmation, queue}};
    TAILQ_INIT(&queue->free);
    TAILQ_INIT(&queue->refused_receives);
    TAILQ_INIT(&queue->awaiting_bounce[false]);
    TAILQ_INIT(&queue->awaiting_bounce[true]);
}

void queue_stop(struct queue *queue)
{
    ofi_resources_stop(queue->resources);
    for (struct operation *operation = queue->newest; operation; operation = operation->older) {
        region_release(&operation->region);
        region_release(&operation->buffer_region);
    }
    registry_stop(&queue->resources->registry);
    ofi_resources_stop(queue->resources);
}

void queue_destroy(struct queue *queue)
{
    while (queue->newest) {
        struct operation *operation = queue->newest;

        queue->newest = operation->older;
        free(operation->owned_data);
        free(operation->buffer);
        free(operation);
    }
    for (struct match *route = match_drain(&queue->routes), *next; route; route = next) {
        next = route->next;
        free(route);
    }
    queue_init(queue, queue->resources);
}

struct operation *queue_acquire(struct queue *queue, const struct queue_client *client)
{
    struct operation *operation = TAILQ_FIRST(&queue->free);

    if (operation) {
        TAILQ_REMOVE(&queue->free, operation, link);
    } else if ((operation = calloc(1, sizeof *operation))) {
        operation->older = queue->newest;
        queue->newest = operation;
    }
    if (operation)
        operation->client = client;
    return operation;
}

void queue_release(struct queue *queue, struct operation *operation)
{
    free(operation->owned_data);
    operation->owned_data = NULL;
    operation->client = NULL;
    operation->transfer = NULL;
    region_release(&operation->region);
    TAILQ_INSERT_HEAD(&queue->free, operation, link);
}

static bool is_send(const struct operation *operation)
{
    return operation->kind == OPERATION_SEND_PACKET || operation->kind == OPERATION_TAGGED_SEND;
}

static struct region *create_region(struct queue *queue, char *data, size_t bytes, bool is_written)
{
    return region_create(&queue->resources->registry, data, bytes,
                         is_written ? FI_SEND | FI_RECV : FI_SEND);
}

void queue_use_buffer(struct queue *queue, struct operation *operation, struct call_buffer *buffer)
{
    if (!buffer || !queue->resources->registers)
        return;
    if (!buffer->region)
        buffer->region = create_region(queue, buffer->data, buffer->bytes, buffer->is_written);
    operation->region = region_share(buffer->region);
}

bool queue_register(struct queue *queue, struct operation *operation)
{
    if (!queue->resources->registers)
        return true;
    if (!operation->region && operation->owned_data)
        operation->region = create_region(queue, operation->owned_data, operation->bytes, true);
    else if (!operation->region)
        operation->region = create_region(queue, operation->transfer->data,
                                          operation->transfer->bytes, !is_send(operation));
    return region_is_registered(operation->region);
}

static int need_buffer(struct queue *queue, struct operation *operation)
{
    if (!operation->buffer)
        operation->buffer = registry_allocate(PACKET_MAX_BYTES);
    if (!operation->buffer)
        return -FI_ENOMEM;
    if (!queue->resources->registers || operation->buffer_region)
        return 0;
    operation->buffer_region = create_region(queue, operation->buffer, PACKET_MAX_BYTES, true);

    int result = operation->buffer_region ? operation->buffer_region->failure : -FI_ENOMEM;
    if (result < 0)
        region_release(&operation->buffer_region);
    return result;
}

static bool take_bounce(struct queue *queue, struct operation *operation)
{
    struct registry *registry = &queue->resources->registry;

    operation->bounce = is_send(operation) || operation->transfer
                            ? registry_take_bounce(registry, is_send(operation))
                            : registry_discard_bounce(registry);
    return operation->bounce;
}

static void return_bounce(struct queue *queue, struct operation *operation)
{
    if (operation->bounce)
        registry_return_bounce(&queue->resources->registry, operation->bounce);
    operation->bounce = NULL;
}

/* Of the operation's bounce buffer if it has one, or else of `region`. */
static void *descriptor(const struct queue *queue, const struct operation *operation,
                        const struct region *region)
{
    return region_descriptor(operation->bounce ? queue->resources->registry.bounce_region : region);
}

static void flatten(const struct operation *operation, char *buffer)
{
    memcpy(buffer, &operation->packet, sizeof operation->packet);
    if (operation->bytes)
        memcpy(buffer + sizeof operation->packet, operation->data, operation->bytes);
}

/* The kernel packs a TCP stream into pages, and its copies take up to half as long again once the
 * stream has lost its alignment. So messages with their headers are kept to multiples of
 * STREAM_ALIGNMENT: packets are padded, and tagged sends carry a word of completion data, which
 * brings the provider's header from 24 bytes to 32. */
static size_t padding_for(const struct ofi_resources *resources, size_t bytes)
{
    return resources->is_stream ? -(STREAM_HEADER_BYTES + bytes) % STREAM_ALIGNMENT : 0;
}

static bool gathers(const struct ofi_resources *resources)
{
    return !resources->registers && resources->info->tx_attr->iov_limit >= 2;
}

static ssize_t post_packet(struct queue *queue, struct operation *operation)
{
    const struct ofi_resources *resources = queue->resources;
    fi_addr_t address = operation->route->address;
    size_t bytes = sizeof operation->packet + operation->bytes;
    size_t padding = padding_for(resources, bytes);
    ssize_t result;

    if (bytes + padding <= MIN(resources->info->tx_attr->inject_size, INJECT_MAX_BYTES)) {
        char buffer[INJECT_MAX_BYTES];

        flatten(operation, buffer);
        memset(buffer + bytes, 0, padding);
        result = fi_inject(resources->ep, buffer, bytes + padding, address);
        return result == 0 ? INJECTED : result;
    }
    if (gathers(resources)) {
        static char zeros[STREAM_ALIGNMENT];
        static void *descriptors[ARRAY_LENGTH(operation->parts)];
        size_t count = padding ? 3 : operation->bytes ? 2 : 1;

        operation->parts[0] = (struct iovec){&operation->packet, sizeof operation->packet};
        operation->parts[1] = (struct iovec){operation->data, operation->bytes};
        operation->parts[2] = (struct iovec){zeros, padding};
        return fi_sendv(resources->ep, operation->parts, descriptors, count, address, operation);
    }
    result = need_buffer(queue, operation);
    if (result < 0 && !resources->registers)
        return result;
    if (result < 0 && !take_bounce(queue, operation))
        return NO_BOUNCE;

    char *buffer = operation->bounce ?: operation->buffer;
    flatten(operation, buffer);
    return fi_send(resources->ep, buffer, bytes,
                   descriptor(queue, operation, operation->buffer_region), address, operation);
}

static ssize_t post_tagged(struct queue *queue, struct operation *operation)
{
    struct fid_ep *ep = queue->resources->ep;
    fi_addr_t address = operation->route->address;
    bool sends = operation->kind == OPERATION_TAGGED_SEND;

    if (queue->resources->registers && !region_is_registered(operation->region) &&
        !take_bounce(queue, operation))
        return NO_BOUNCE;
    if (sends && operation->bounce)
        memcpy(operation->bounce, operation->data, operation->bytes);

    char *data = operation->bounce ?: operation->data;
    void *registered = descriptor(queue, operation, operation->region);
    if (sends && queue->resources->is_stream)
        return fi_tsenddata(ep, data, operation->bytes, NULL, 0, address, operation->tag,
                            operation);
    if (sends)
        return fi_tsend(ep, data, operation->bytes, registered, address, operation->tag, operation);
    return fi_trecv(ep, data, operation->bytes, registered, address, operation->tag, 0, operation);
}

/* If both ends connect at once, tcp may drop a connection on which it has already taken messages:
 * it compares the peer's pid with one left over from a closed connection. So sends are refused
 * until an empty message has been delivered. */
static ssize_t confirm(struct queue *queue, struct route *route)
{
    if (route->is_confirming)
        return -FI_EAGAIN;

    struct operation *empty = queue_acquire(queue, &queue->confirmer);
    if (!empty)
        return -FI_ENOMEM;
    empty->kind = OPERATION_SEND_PACKET;
    empty->route = route;

    ssize_t result =
        fi_sendmsg(queue->resources->ep, &(struct fi_msg){.addr = route->address, .context = empty},
                   FI_COMPLETION | FI_DELIVERY_COMPLETE);
    route->is_confirming = empty->is_with_provider = result == 0;
    if (result != 0)
        queue_release(queue, empty);
    return result ?: -FI_EAGAIN;
}

static ssize_t post(struct queue *queue, struct operation *operation)
{
    int result;

    if (queue->failure)
        return -queue->failure;
    if (is_send(operation) && !operation->route->is_confirmed && queue->resources->is_stream)
        return confirm(queue, operation->route);
    if (operation->kind == OPERATION_SEND_PACKET)
        return post_packet(queue, operation);
    if (operation->kind != OPERATION_RECV_PACKET)
        return post_tagged(queue, operation);
    result = need_buffer(queue, operation);
    if (result < 0)
        return result;
    return fi_recv(queue->resources->ep, operation->buffer, PACKET_MAX_BYTES,
                   region_descriptor(operation->buffer_region), FI_ADDR_UNSPEC, operation);
}

/* A provider connects anew whenever it is asked to send to a dead peer, so the pause grows. */
static void note_refusal(struct route *route)
{
    int64_t now = clock_now_ns();

    if (!route->refused_ns)
        route->refused_ns = now;
    route->retry_ns = now + MIN((now - route->refused_ns) / 8, LONGEST_RETRY_NS);
}

/* A link that is down may come back. If it does not, ofi/probe.c says so. */
static bool is_refusal(ssize_t result)
{
    return result == -FI_EAGAIN || result == -FI_ENETUNREACH || result == -FI_EHOSTUNREACH ||
           result == -FI_ENETDOWN;
}

/* Returns false if the provider cannot take it now. It then waits without a bounce buffer, which
 * another may need to get ahead of it. */
static bool attempt(struct queue *queue, struct operation *operation)
{
    ssize_t result = post(queue, operation);

    operation->was_posted = operation->is_with_provider = result == 0;
    if (result != 0)
        return_bounce(queue, operation);
    if (result == NO_BOUNCE) {
        operation->awaits_bounce = true;
        TAILQ_INSERT_TAIL(&queue->awaiting_bounce[is_send(operation)], operation, link);
        return true;
    }
    if (is_refusal(result)) {
        if (is_send(operation))
            note_refusal(operation->route);
        return false;
    }
    if (is_send(operation))
        operation->route->refused_ns = 0;
    queue->transfers_posted += result == 0 && operation->transfer;
    if (result != 0)
        operation->client->ended(operation->client->context, operation, 0,
                                 result == INJECTED ? 0 : (int)-result);
    else if (operation->kind == OPERATION_TAGGED_RECV)
        operation->client->posted(operation->client->context, operation);
    return true;
}

void queue_submit(struct queue *queue, struct operation *operation)
{
    struct route *route = operation->route;
    bool sends = is_send(operation);
    bool is_tagged =
        operation->kind == OPERATION_TAGGED_SEND || operation->kind == OPERATION_TAGGED_RECV;

    if (is_tagged && !queue_register(queue, operation))
        operation->bytes = MIN(operation->bytes, (size_t)BOUNCE_BYTES);
    if (sends)
        queue_use_route(queue, route);
    if ((!sends || TAILQ_EMPTY(&route->refused)) && attempt(queue, operation))
        return;
    if (sends) {
        TAILQ_INSERT_TAIL(&route->refused, operation, link);
        if (!route->is_blocked)
            LIST_INSERT_HEAD(&queue->blocked, route, link);
        route->is_blocked = true;
    } else if (operation->kind == OPERATION_RECV_PACKET) {
        /* Tagged receives must not keep the packets' buffers out of a full queue. */
        TAILQ_INSERT_HEAD(&queue->refused_receives, operation, link);
    } else {
        TAILQ_INSERT_TAIL(&queue->refused_receives, operation, link);
    }
}

void queue_retract(struct queue *queue, struct operation *operation)
{
    struct operation_list *list =
        is_send(operation) ? &operation->route->refused : &queue->refused_receives;

    if (operation->awaits_bounce)
        list = &queue->awaiting_bounce[is_send(operation)];
    operation->awaits_bounce = false;
    TAILQ_REMOVE(list, operation, link);
}

void queue_cancel(struct queue *queue, struct operation *receive)
{
    if (!queue->failure)
        fi_cancel(&queue->resources->ep->fid, receive);
}

bool queue_is_copied(const struct queue *queue, const struct operation *operation)
{
    return (operation->bounce && is_send(operation)) ||
           (operation->kind == OPERATION_SEND_PACKET && !gathers(queue->resources));
}

struct transfer *queue_detach(struct queue *queue, struct operation *operation)
{
    struct transfer *transfer = operation->transfer;

    queue->transfers_posted -= operation->is_with_provider;
    operation->transfer = NULL;
    return transfer;
}

/* Up to the first that is refused again. */
static bool retry_list(struct queue *queue, struct operation_list *list)
{
    bool any = false;

    for (struct operation *operation; (operation = TAILQ_FIRST(list)); any = true) {
        TAILQ_REMOVE(list, operation, link);
        if (!attempt(queue, operation)) {
            TAILQ_INSERT_HEAD(list, operation, link);
            break;
        }
    }
    return any;
}

/* A peer that is refused holds up no other. */
static bool retry(struct queue *queue)
{
    bool any = retry_list(queue, &queue->refused_receives);
    int64_t now = clock_now_ns();

    for (struct route *route = LIST_FIRST(&queue->blocked), *next; route; route = next) {
        next = LIST_NEXT(route, link);
        if (route->retry_ns < now)
            any |= retry_list(queue, &route->refused);
        if (TAILQ_EMPTY(&route->refused)) {
            LIST_REMOVE(route, link);
            route->is_blocked = false;
            route->refused_ns = 0;
        }
    }
    return any;
}

static void resubmit_for_bounce(struct queue *queue, bool sends)
{
    struct operation *operation;

    while ((operation = TAILQ_FIRST(&queue->awaiting_bounce[sends])) &&
           registry_has_bounce(&queue->resources->registry, sends)) {
        queue_retract(queue, operation);
        queue_submit(queue, operation);
    }
}

static void complete(struct queue *queue, struct operation *operation, size_t bytes, int failure)
{
    bool sends = is_send(operation);

    queue->transfers_posted -= operation->transfer != NULL;
    if (sends)
        operation->route->retry_ns = 0;
    if (operation->bounce && operation->transfer && !sends && !failure)
        memcpy(operation->data, operation->bounce, MIN(bytes, operation->bytes));
    return_bounce(queue, operation);
    operation->is_with_provider = false;
    operation->client->ended(operation->client->context, operation, bytes, failure);
    resubmit_for_bounce(queue, sends);
}

struct error queue_explain(const struct queue *queue, int failure)
{
    const char *text = queue->resources->library->strerror(failure);
    struct error words;

    error_format(&words, "%s", text);
    if (queue->detail[0] && strcmp(queue->detail, text) != 0)
        error_append(&words, " (%s)", queue->detail);
    return words;
}

/* opx gives no text. */
static void keep_detail(struct queue *queue, const char *text, int number)
{
    if (text)
        snprintf(queue->detail, sizeof queue->detail, "%s", text);
    else
        snprintf(queue->detail, sizeof queue->detail, "provider error %d", number);
}

/* The failure detector and the probe report the state of a peer. */
static void log_failure(const struct queue *queue, int failure)
{
    log_write(LOG_INFO, "libfabric: %s: %s", queue->resources->description,
              queue_explain(queue, failure).text);
}

static bool read_failure(struct queue *queue)
{
    struct fid_cq *cq = queue->resources->cq;
    struct fi_cq_err_entry entry = {0};

    if (fi_cq_readerr(cq, &entry, 0) != 1)
        return false;

    int failure = entry.err ? abs(entry.err) : FI_EOTHER;
    /* For its own errors rxm repeats the number, negated, which its core provider would misread. */
    if (entry.prov_errno != 0 && entry.prov_errno != -failure)
        keep_detail(queue,
                    fi_cq_strerror(cq, entry.prov_errno,
                                   entry.err_data_size ? entry.err_data : NULL, NULL, 0),
                    entry.prov_errno);
    /* An injected packet has no context. */
    if (entry.op_context)
        complete(queue, entry.op_context, 0, failure);
    else
        log_failure(queue, failure);
    queue->detail[0] = '\0';
    return true;
}

/* Any operation may have been lost, so all end, once the provider can touch no memory. */
static void fail_all(struct queue *queue, int failure)
{
    queue->failure = failure;
    ofi_resources_stop(queue->resources);
    queue->resources->wait_fd = -1;
    for (struct operation *each = queue->newest; each; each = each->older)
        if (each->is_with_provider) {
            each->was_posted = false;
            complete(queue, each, 0, failure);
        }
}

/* An event that says that a peer is gone does not name it, and must not fail calls with others. */
static bool read_event(struct queue *queue)
{
    struct fid_eq *eq = queue->resources->eq;
    struct fi_eq_err_entry entry = {0};

    if (fi_eq_readerr(eq, &entry, 0) <= 0)
        return false;

    int failure = entry.err ? abs(entry.err) : FI_EOTHER;
    /* efa's fi_eq_strerror() does not know its numbers. */
    keep_detail(queue, fi_cq_strerror(queue->resources->cq, entry.prov_errno, NULL, NULL, 0),
                entry.prov_errno);
    if (is_refusal(-failure) || failure == FI_ECONNABORTED || failure == FI_ENOTCONN) {
        log_failure(queue, failure);
        queue->detail[0] = '\0';
    } else {
        fail_all(queue, failure);
    }
    return true;
}

bool queue_progress(struct queue *queue)
{
    struct fi_cq_msg_entry entries[BATCH];
    ssize_t count = queue->failure ? 0 : fi_cq_read(queue->resources->cq, entries, BATCH);
    bool any = count > 0;

    for (ssize_t i = 0; i < count; i++)
        complete(queue, entries[i].op_context, entries[i].len, 0);
    if (count == -FI_EAVAIL)
        any = read_failure(queue);
    if (count == -FI_EAGAIN && queue->resources->eq)
        any = read_event(queue);
    if (queue_has_refused(queue))
        any |= retry(queue);
    return any;
}

int64_t queue_next_retry_ns(const struct queue *queue)
{
    int64_t next = TAILQ_EMPTY(&queue->refused_receives) ? INT64_MAX : 0;

    for (const struct route *each = LIST_FIRST(&queue->blocked); each; each = LIST_NEXT(each, link))
        next = MIN(next, each->retry_ns);
    return next;
}
