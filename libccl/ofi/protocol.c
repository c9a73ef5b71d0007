#include "ofi/protocol.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ofi/card.h"

enum {
    LISTENERS = 8,
    TRANSFER_TAG_BITS = 48,
};

/* In a packet, it sets a delivery apart from a send with the same tag. */
static const uint64_t DELIVERY = UINT64_C(1) << TRANSFER_TAG_BITS;

/* A packet that must wait, for its receive or for its turn. */
struct copy {
    struct match match; /* first */
    struct packet packet;
    char data[];
};

static struct operation *operation_of(struct match *match)
{
    return match ? (struct operation *)((char *)match - offsetof(struct operation, match)) : NULL;
}

static size_t data_bytes(const struct packet *packet)
{
    return packet->kind == PACKET_EAGER ? packet->bytes : 0;
}

static void settle(struct protocol *protocol, struct transfer *transfer, enum transfer_state state)
{
    protocol->has_ended = true;
    atomic_store_explicit(&transfer->state, state, memory_order_release);
}

void protocol_break(struct protocol *protocol, struct transfer *transfer, int failure)
{
    const struct port *port = protocol->queue.port;

    if (!protocol->has_fault)
        error_format(&protocol->fault, "libfabric: %s: a transfer with rank %d failed: %s",
                     port->description, transfer->peer, port->library->strerror(failure));
    protocol->has_fault = true;
    settle(protocol, transfer, TRANSFER_BROKEN);
}

static void finish(struct protocol *protocol, struct operation *operation, int failure)
{
    struct transfer *transfer = operation->transfer;

    queue_release(&protocol->queue, operation);
    if (transfer && failure)
        protocol_break(protocol, transfer, failure);
    else if (transfer)
        settle(protocol, transfer, TRANSFER_DONE);
}

/* A packet was lost for want of memory, so what waits for one might wait for ever. */
static void break_waiting(struct protocol *protocol, int failure)
{
    struct match_table *tables[] = {&protocol->receives, &protocol->offers};

    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
        for (struct match *match = match_drain(tables[i]), *next; match; match = next) {
            next = match->next;
            finish(protocol, operation_of(match), failure);
        }
    protocol->lost = failure;
}

static void touch(struct protocol *protocol, int rank)
{
    protocol->contacts += !protocol->peers[rank].is_in_touch;
    protocol->peers[rank].is_in_touch = true;
}

static void submit_packet(struct protocol *protocol, struct operation *operation, int rank,
                          struct packet packet)
{
    struct protocol_peer *peer = &protocol->peers[rank];

    packet.key = peer->key;
    packet.rank = (uint32_t)protocol->rank;
    packet.sequence = peer->sent++;
    operation->kind = OPERATION_PACKET;
    operation->peer = rank;
    operation->packet = packet;
    operation->bytes = data_bytes(&packet);
    queue_submit(&protocol->queue, operation);
}

static void tell(struct protocol *protocol, int rank, struct packet packet)
{
    struct operation *operation = queue_acquire(&protocol->queue);

    if (operation)
        submit_packet(protocol, operation, rank, packet);
    else
        break_waiting(protocol, FI_ENOMEM);
}

/* Submits the transfer's next piece. */
static void move(struct protocol *protocol, struct operation *operation, enum operation_kind kind,
                 uint64_t tag)
{
    const struct transfer *transfer = operation->transfer;

    operation->kind = kind;
    operation->tag = tag;
    operation->data = operation->moved ? transfer->data + operation->moved : transfer->data;
    operation->bytes = MIN(transfer->bytes - operation->moved, protocol->piece_bytes);
    queue_submit(&protocol->queue, operation);
}

/* The tags of pieces are odd, and those of deliveries even. */
static void get_piece(struct protocol *protocol, struct operation *operation)
{
    uint64_t mask = UINT64_MAX >> (64 - protocol->tag_bits);

    operation->shakes_hands = true;
    move(protocol, operation, OPERATION_GET, (protocol->next_token++ << 1 | 1) & mask);
}

static void on_posted(void *context, struct operation *get)
{
    if (get->shakes_hands)
        tell(context, get->peer,
             (struct packet){.kind = PACKET_READY, .tag = get->transfer_tag, .bytes = get->tag});
}

static void accept_send(struct protocol *protocol, struct operation *receive,
                        const struct packet *packet, const char *data)
{
    struct transfer *transfer = receive->transfer;
    bool fits = packet->bytes <= transfer->bytes;

    transfer->bytes = packet->bytes;
    if (!(packet->tag & DELIVERY))
        transfer->label = packet->label;
    if (packet->kind == PACKET_OFFER && fits) {
        get_piece(protocol, receive);
        return;
    }
    if (packet->kind == PACKET_OFFER)
        tell(protocol, receive->peer, (struct packet){.kind = PACKET_DECLINE, .tag = packet->tag});
    else if (fits && packet->bytes)
        memcpy(transfer->data, data, packet->bytes);
    finish(protocol, receive, 0);
}

static void keep(struct protocol *protocol, struct match_table *table, uint64_t key,
                 const struct packet *packet, const char *data)
{
    struct copy *copy = malloc(sizeof *copy + data_bytes(packet));

    if (!copy) {
        break_waiting(protocol, FI_ENOMEM);
        return;
    }
    copy->packet = *packet;
    memcpy(copy->data, data, data_bytes(packet));
    match_put(table, &copy->match, (int)packet->rank, key);
}

static void excuse(struct protocol *protocol, int rank)
{
    protocol->answers_owed -= protocol->peers[rank].owes_answer;
    protocol->peers[rank].owes_answer = false;
}

static void take_farewell(struct protocol *protocol, int rank, enum packet_kind kind)
{
    struct protocol_peer *peer = &protocol->peers[rank];

    /* Farewells that cross answer each other. */
    if (!peer->owes_answer)
        tell(protocol, rank, (struct packet){.kind = PACKET_ANSWER});
    excuse(protocol, rank);
    peer->is_in_touch = false;
    peer->has_closed = kind == PACKET_CLOSING;
}

static void take_packet(struct protocol *protocol, const struct packet *packet, const char *data)
{
    int rank = (int)packet->rank;
    struct operation *operation;

    protocol->peers[rank].received++;
    switch (packet->kind) {
    case PACKET_EAGER:
    case PACKET_OFFER:
        touch(protocol, rank);
        operation = operation_of(match_take(&protocol->receives, rank, packet->tag));
        if (operation)
            accept_send(protocol, operation, packet, data);
        else
            keep(protocol, &protocol->early, packet->tag, packet, data);
        break;
    case PACKET_READY:
    case PACKET_DECLINE:
        operation = operation_of(match_take(&protocol->offers, rank, packet->tag));
        if (operation && packet->kind == PACKET_READY)
            move(protocol, operation, OPERATION_PUT, packet->bytes);
        else if (operation)
            finish(protocol, operation, 0);
        else if (packet->kind == PACKET_READY)
            keep(protocol, &protocol->readies, packet->tag, packet, data);
        break;
    case PACKET_ANSWER:
        excuse(protocol, rank);
        break;
    default:
        take_farewell(protocol, rank, packet->kind);
    }
}

static bool is_sound(const struct protocol *protocol, const struct packet *packet, size_t bytes)
{
    return bytes >= sizeof *packet && packet->key == protocol->key &&
           packet->rank < (uint32_t)protocol->size && protocol->peers[packet->rank].is_known &&
           packet->kind <= PACKET_ANSWER && bytes - sizeof *packet >= data_bytes(packet);
}

static void arrive(struct protocol *protocol, const struct packet *packet)
{
    const struct protocol_peer *peer = &protocol->peers[packet->rank];
    const char *data = (const char *)(packet + 1);
    struct copy *copy;

    if (packet->sequence != peer->received) {
        keep(protocol, &protocol->out_of_turn, packet->sequence, packet, data);
        return;
    }
    take_packet(protocol, packet, data);
    while ((copy = (struct copy *)match_take(&protocol->out_of_turn, (int)packet->rank,
                                             peer->received))) {
        take_packet(protocol, &copy->packet, copy->data);
        free(copy);
    }
}

static void end_packet(struct protocol *protocol, struct operation *operation, int failure)
{
    struct operation *offer = NULL;

    if (failure)
        excuse(protocol, operation->peer);
    if (failure && operation->packet.kind == PACKET_OFFER)
        offer = operation_of(match_take(&protocol->offers, operation->peer, operation->packet.tag));
    finish(protocol, operation, failure);
    if (offer)
        finish(protocol, offer, failure);
}

/* The receiver may be ready for it before the provider has told us that the last one has gone. */
static void put_next_piece(struct protocol *protocol, struct operation *operation)
{
    struct copy *ready =
        (struct copy *)match_take(&protocol->readies, operation->peer, operation->transfer_tag);

    if (ready)
        move(protocol, operation, OPERATION_PUT, ready->packet.bytes);
    else
        match_put(&protocol->offers, &operation->match, operation->peer, operation->transfer_tag);
    free(ready);
}

static void end_piece(struct protocol *protocol, struct operation *operation, size_t bytes,
                      int failure)
{
    bool gets = operation->kind == OPERATION_GET;

    if (!failure && gets && bytes != operation->bytes)
        failure = FI_EMSGSIZE;
    operation->moved += operation->bytes;
    if (failure || operation->moved == operation->transfer->bytes)
        finish(protocol, operation, failure);
    else if (gets)
        get_piece(protocol, operation);
    else
        put_next_piece(protocol, operation);
}

static void on_ended(void *context, struct operation *operation, size_t bytes, int failure)
{
    struct protocol *protocol = context;
    const struct packet *packet = (const struct packet *)operation->buffer;

    if (operation->kind == OPERATION_PACKET) {
        end_packet(protocol, operation, failure);
    } else if (operation->kind != OPERATION_LISTEN) {
        end_piece(protocol, operation, bytes, failure);
    } else if (failure && !operation->was_posted) {
        break_waiting(protocol, failure);
    } else {
        if (!failure && is_sound(protocol, packet, bytes))
            arrive(protocol, packet);
        queue_submit(&protocol->queue, operation);
    }
}

/* NULL if the transfer has broken. */
static struct operation *begin(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    bool is_known = transfer->peer >= 0 && transfer->peer < protocol->size &&
                    protocol->peers[transfer->peer].is_known;
    int failure = is_known ? protocol->lost : FI_EADDRNOTAVAIL;
    struct operation *operation = failure ? NULL : queue_acquire(&protocol->queue);

    if (!operation) {
        protocol_break(protocol, transfer, failure ? failure : FI_ENOMEM);
        return NULL;
    }
    atomic_store_explicit(&transfer->state, TRANSFER_PENDING, memory_order_relaxed);
    operation->peer = transfer->peer;
    operation->transfer = transfer;
    operation->transfer_tag = tag;
    operation->moved = 0;
    operation->shakes_hands = false;
    return operation;
}

static void send_as(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    struct operation *operation = begin(protocol, transfer, tag);
    struct packet packet = {.tag = tag, .bytes = transfer->bytes, .label = transfer->label};

    if (!operation)
        return;
    touch(protocol, transfer->peer);
    if (transfer->bytes > ENDPOINT_EAGER_BYTES) {
        packet.kind = PACKET_OFFER;
        match_put(&protocol->offers, &operation->match, transfer->peer, tag);
        tell(protocol, transfer->peer, packet);
    } else if (protocol->peers[transfer->peer].has_closed) {
        finish(protocol, operation, 0);
    } else {
        packet.kind = PACKET_EAGER;
        operation->data = transfer->data;
        submit_packet(protocol, operation, transfer->peer, packet);
    }
}

static void receive_as(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    struct operation *operation = begin(protocol, transfer, tag);
    struct copy *copy;

    if (!operation)
        return;
    copy = (struct copy *)match_take(&protocol->early, transfer->peer, tag);
    if (!copy) {
        match_put(&protocol->receives, &operation->match, transfer->peer, tag);
        return;
    }
    accept_send(protocol, operation, &copy->packet, copy->data);
    free(copy);
}

void protocol_send(struct protocol *protocol, struct transfer *transfer)
{
    send_as(protocol, transfer, transfer->tag & (DELIVERY - 1));
}

void protocol_receive(struct protocol *protocol, struct transfer *transfer)
{
    receive_as(protocol, transfer, transfer->tag & (DELIVERY - 1));
}

/* A delivery that no one tagged message can carry goes the way of a send. */
static void move_directly(struct protocol *protocol, struct transfer *transfer,
                          enum operation_kind kind)
{
    uint64_t tag = transfer->tag & (DELIVERY - 1);
    struct operation *operation;

    if (transfer->bytes > protocol->piece_bytes || protocol->tag_bits <= TRANSFER_TAG_BITS) {
        (kind == OPERATION_PUT ? send_as : receive_as)(protocol, transfer, tag | DELIVERY);
        return;
    }
    operation = begin(protocol, transfer, tag);
    if (!operation)
        return;
    touch(protocol, transfer->peer);
    move(protocol, operation, kind, tag << 1);
}

void protocol_expect(struct protocol *protocol, struct transfer *transfer)
{
    move_directly(protocol, transfer, OPERATION_GET);
}

void protocol_deliver(struct protocol *protocol, struct transfer *transfer)
{
    move_directly(protocol, transfer, OPERATION_PUT);
}

void protocol_take_leave(struct protocol *protocol, enum packet_kind kind)
{
    for (int rank = 0; rank < protocol->size; rank++) {
        struct protocol_peer *peer = &protocol->peers[rank];

        if (!peer->is_in_touch || peer->has_closed || peer->owes_answer)
            continue;
        peer->is_in_touch = false;
        peer->owes_answer = true;
        protocol->answers_owed++;
        tell(protocol, rank, (struct packet){.kind = kind});
    }
}

bool protocol_may_leave(const struct protocol *protocol)
{
    return protocol->answers_owed == 0;
}

int protocol_init(struct protocol *protocol, struct port *port, int rank, int size,
                  struct endpoint_address *own, struct error *error)
{
    struct queue_client client = {on_posted, on_ended, protocol};
    struct card card;

    *protocol = (struct protocol){.rank = rank, .size = size};
    protocol->peers = calloc((size_t)size, sizeof *protocol->peers);
    if (queue_init(&protocol->queue, port, size, client) < 0 || !protocol->peers)
        return error_no_memory(error);
    if (card_make(port, &card, own, error) < 0)
        return -1;
    protocol->key = card.key;
    protocol->piece_bytes = card.piece_bytes;
    protocol->tag_bits = card.tag_bits;
    return 0;
}

static int learn_peer(struct protocol *protocol, int rank, const struct endpoint_address *address,
                      struct error *error)
{
    struct queue *queue = &protocol->queue;
    struct card card;

    if (card_read(queue->port, address, &card, &queue->routes[rank].address, error) < 0)
        return -1;
    protocol->peers[rank] = (struct protocol_peer){.key = card.key, .is_known = true};
    protocol->piece_bytes = MIN(protocol->piece_bytes, card.piece_bytes);
    protocol->tag_bits = MIN(protocol->tag_bits, card.tag_bits);
    return 0;
}

int protocol_learn(struct protocol *protocol, const struct endpoint_address *addresses,
                   struct error *error)
{
    const struct port *port = protocol->queue.port;

    for (int rank = 0; rank < protocol->size; rank++)
        if (addresses[rank].bytes && learn_peer(protocol, rank, &addresses[rank], error) < 0)
            return error_prefix(error, "rank %d's address", rank);
    for (int i = 0; i < LISTENERS && !protocol->lost; i++) {
        struct operation *operation = queue_acquire(&protocol->queue);

        if (!operation)
            return error_no_memory(error);
        operation->kind = OPERATION_LISTEN;
        queue_submit(&protocol->queue, operation);
    }
    if (protocol->lost)
        return error_set(error, "%s: cannot post buffers: %s", port->description,
                         port->library->strerror(protocol->lost));
    return 0;
}

static void free_copies(struct match_table *table)
{
    for (struct match *match = match_drain(table), *next; match; match = next) {
        next = match->next;
        free(match);
    }
}

void protocol_destroy(struct protocol *protocol)
{
    if (!protocol->queue.port)
        return;
    port_stop(protocol->queue.port);
    match_drain(&protocol->receives);
    match_drain(&protocol->offers);
    free_copies(&protocol->early);
    free_copies(&protocol->readies);
    free_copies(&protocol->out_of_turn);
    for (struct operation *each = protocol->queue.newest; each; each = each->older)
        if (each->transfer)
            protocol_break(protocol, each->transfer, FI_ECANCELED);
    queue_destroy(&protocol->queue);
    free(protocol->peers);
    protocol->peers = NULL;
}
