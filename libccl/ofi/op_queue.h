/* Posts operations to the provider and reads their completions. It hides what providers require:
 * contexts, memory registration or bounce buffers, inject, and retrying after -FI_EAGAIN. The queue
 * owns all operations and routes. */
#ifndef OFI_OP_QUEUE_H
#define OFI_OP_QUEUE_H

#include <sys/queue.h>
#include <sys/uio.h>

#include "base/coll/match_table.h"
#include "ofi/ofi_resources.h"
#include "ofi/packet.h"
#include "wire/address.h"

enum {
    NIC_NAME_BYTES = 24
};

enum operation_kind {
    OPERATION_RECV_PACKET, /* receives a packet from anyone */
    OPERATION_SEND_PACKET, /* sends `packet`, and then the data */
    OPERATION_TAGGED_RECV, /* a tagged receive */
    OPERATION_TAGGED_SEND, /* a tagged send */
};

struct operation {
    struct fi_context2 context; /* first, and the provider's while it is posted */
    enum operation_kind kind;
    const struct queue_client *client; /* NULL while the operation is free */
    struct route *route;               /* NULL for OPERATION_RECV_PACKET */
    uint64_t tag;
    char *data;
    size_t bytes;
    struct packet packet;

    /* The protocol's. */
    int peer;
    struct transfer *transfer; /* or NULL */
    uint64_t transfer_tag;
    size_t moved;
    bool needs_cts;
    struct match match;

    char *owned_data; /* freed on release; or NULL */
    bool was_posted;  /* so a failure is of this one message */
    bool is_with_provider;
    bool awaits_bounce;
    struct iovec parts[3]; /* opx reads them until the completion (FI_ASYNC_IOV) */
    struct region *region; /* that holds the transfer's data, from one fragment to the next */
    char *bounce;          /* only while it is with the provider; or NULL */
    char *buffer;          /* room for a packet, kept from one use to the next; or NULL */
    struct region *buffer_region;
    TAILQ_ENTRY(operation) link; /* among the free, the refused or the protocol's waiting */
    struct operation *older;     /* among all */
};

TAILQ_HEAD(operation_list, operation);

/* Both may submit and release operations. */
struct queue_client {
    void (*posted)(void *context, struct operation *receive);
    /* `failure` is 0 or a positive libfabric error, and `bytes` what a receive got. */
    void (*ended)(void *context, struct operation *operation, size_t bytes, int failure);
    void *context;
};

/* A peer's libfabric endpoint, whichever communicators it serves. */
struct route {
    struct match match; /* first; by the hash of the name */
    struct endpoint_address name;
    fi_addr_t address;
    char nic[NIC_NAME_BYTES];
    struct address ip; /* of no family if the provider has other addresses */
    bool is_used;      /* a message has gone to it or come from it */
    bool is_pinged;    /* and no packet has come since */
    bool is_confirmed; /* a message has arrived at either end */
    bool is_confirming;

    struct operation_list refused; /* sends, the oldest first */
    int64_t refused_ns;            /* since when the provider has taken no send to it; or 0 */
    int64_t retry_ns;
    bool is_blocked;
    LIST_ENTRY(route) link; /* among the blocked */
};

struct queue {
    struct ofi_resources *resources;
    struct match_table routes; /* filled by ofi/ep_address.c */
    unsigned used_routes;
    LIST_HEAD(, route) blocked; /* that may have refused sends */
    struct operation_list free, refused_receives;
    struct operation_list awaiting_bounce[2]; /* receives, and sends; they hold up nothing else */
    struct operation *newest;
    struct queue_client confirmer;
    unsigned transfers_posted; /* operations in the provider that have a transfer */
    int failure;      /* the positive libfabric error that has stopped the provider; or 0 */
    char detail[256]; /* the provider's words for that, or for the failure that is being ended */
};

void queue_init(struct queue *queue, struct ofi_resources *resources);

/* Stops the libfabric endpoint. No operation ends afterwards, and none may be submitted. */
void queue_stop(struct queue *queue);

/* After that. */
void queue_destroy(struct queue *queue);

/* NULL if there is no memory. */
struct operation *queue_acquire(struct queue *queue, const struct queue_client *client);
void queue_release(struct queue *queue, struct operation *operation);

/* As a transfer begins, so that only its owner touches `buffer`, which may be NULL. The operation
 * shares the buffer's registration. */
void queue_use_buffer(struct queue *queue, struct operation *operation, struct call_buffer *buffer);

/* Registers the data of the operation's transfer, unless that has been tried. Returns false if it
 * must go through bounce buffers. */
bool queue_register(struct queue *queue, struct operation *operation);

/* `ended` follows, once, and perhaps before this returns. The `bytes` of a tagged operation are
 * lowered to BOUNCE_BYTES if it needs a bounce buffer. */
void queue_submit(struct queue *queue, struct operation *operation);

/* Takes back a submitted operation that has not been posted. No `ended` follows. */
void queue_retract(struct queue *queue, struct operation *operation);

/* Of a posted receive. It ends with FI_ECANCELED, unless a message has matched it. */
void queue_cancel(struct queue *queue, struct operation *receive);

/* Whether the provider has a posted send's data in a buffer of ours. */
bool queue_is_copied(const struct queue *queue, const struct operation *operation);

/* Takes the transfer from a submitted operation, which goes on without it. */
struct transfer *queue_detach(struct queue *queue, struct operation *operation);

/* Returns whether anything has ended. */
bool queue_progress(struct queue *queue);

/* A positive libfabric error in words; during `ended`, with those of the provider. */
struct error queue_explain(const struct queue *queue, int failure);

static inline bool queue_has_refused(const struct queue *queue)
{
    return !LIST_EMPTY(&queue->blocked) || !TAILQ_EMPTY(&queue->refused_receives);
}

/* When a refused operation is next tried, or INT64_MAX. */
int64_t queue_next_retry_ns(const struct queue *queue);

static inline void queue_use_route(struct queue *queue, struct route *route)
{
    queue->used_routes += !route->is_used;
    route->is_used = true;
}

#endif
