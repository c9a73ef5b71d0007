#include "ofi/ordered_packets.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

static size_t data_bytes(const struct packet *packet)
{
    return packet->kind == PACKET_EAGER ? packet->bytes : 0;
}

struct operation *ordered_acquire(struct ordered *ordered, int rank)
{
    struct operation *operation = queue_acquire(ordered->queue, &ordered->client.queue_client);

    if (operation) {
        operation->peer = rank;
        operation->route = ordered->peers[rank].route;
        ordered->operation_count++;
    }
    return operation;
}

void ordered_release(struct ordered *ordered, struct operation *operation)
{
    ordered->operation_count--;
    queue_release(ordered->queue, operation);
}

void ordered_submit(struct ordered *ordered, struct operation *operation)
{
    struct ordered_peer *peer = &ordered->peers[operation->peer];

    operation->kind = OPERATION_SEND_PACKET;
    operation->packet.key = peer->key;
    operation->packet.rank = (uint32_t)ordered->rank;
    operation->packet.sequence = peer->sent;
    peer->sent += operation->packet.kind < PACKET_ECHO;
    operation->bytes = data_bytes(&operation->packet);
    queue_submit(ordered->queue, operation);
}

void ordered_send_control(struct ordered *ordered, int rank, struct packet packet)
{
    struct operation *operation = ordered_acquire(ordered, rank);

    if (!operation) {
        ordered->client.on_lost(ordered->client.context, FI_ENOMEM);
        return;
    }
    operation->packet = packet;
    ordered_submit(ordered, operation);
}

static void send_count(struct ordered *ordered, int rank, enum packet_kind kind)
{
    ordered_send_control(ordered, rank,
                         (struct packet){.kind = kind, .bytes = ordered->peers[rank].tagged_sent});
}

struct ordered_copy *ordered_store_copy(struct ordered *ordered, struct match_table *table,
                                        uint64_t key, const struct packet *packet, const char *data)
{
    struct ordered_copy *copy = malloc(sizeof *copy + data_bytes(packet));

    if (!copy) {
        ordered->client.on_lost(ordered->client.context, FI_ENOMEM);
        return NULL;
    }
    copy->packet = *packet;
    memcpy(copy->data, data, data_bytes(packet));
    match_put(table, &copy->match, (int)packet->rank, key);
    return copy;
}

void ordered_free_copies(struct match_table *table)
{
    for (struct match *match = match_drain(table), *next; match; match = next) {
        next = match->next;
        free(match);
    }
}

void ordered_begin_close(struct ordered *ordered, enum packet_kind kind)
{
    for (int rank = 0; rank < ordered->size; rank++) {
        struct ordered_peer *peer = &ordered->peers[rank];

        if (!peer->is_active || peer->has_closed || peer->owes_close_ack)
            continue;
        peer->is_active = false;
        peer->owes_close_ack = true;
        peer->was_told_closing = kind == PACKET_CLOSING;
        ordered->close_acks_due++;
        send_count(ordered, rank, kind);
    }
}

void ordered_cancel_close_ack(struct ordered *ordered, int rank)
{
    ordered->close_acks_due -= ordered->peers[rank].owes_close_ack;
    ordered->peers[rank].owes_close_ack = false;
}

bool ordered_is_closed(const struct ordered *ordered)
{
    return ordered->close_acks_due == 0;
}

static void handle_close(struct ordered *ordered, const struct packet *packet)
{
    int rank = (int)packet->rank;
    struct ordered_peer *peer = &ordered->peers[rank];

    if (packet->kind != PACKET_CLOSE_ACK) {
        /* In a simultaneous close, each side's packet acknowledges the other's. */
        if (!peer->owes_close_ack)
            send_count(ordered, rank, PACKET_CLOSE_ACK);
        peer->is_active = false;
        peer->has_closed = packet->kind == PACKET_CLOSING;
    }
    ordered_cancel_close_ack(ordered, rank);
    if (peer->has_closed || (packet->kind == PACKET_CLOSE_ACK && peer->was_told_closing)) {
        peer->is_finished = true;
        peer->tagged_total = (uint32_t)packet->bytes;
        ordered->client.on_finished(ordered->client.context, rank);
    }
}

void ordered_verify(struct ordered *ordered, int rank)
{
    if (!ordered->peers[rank].has_closed)
        send_count(ordered, rank, PACKET_VERIFY);
}

static void handle_unnumbered(struct ordered *ordered, const struct packet *packet)
{
    int rank = (int)packet->rank;
    const struct ordered_peer *peer = &ordered->peers[rank];

    peer->route->is_pinged = false;
    if (packet->kind == PACKET_ECHO || packet->kind == PACKET_VERIFY)
        send_count(ordered, rank,
                   packet->kind == PACKET_ECHO ? PACKET_ECHO_REPLY : PACKET_VERIFY_REPLY);
    if (packet->kind >= PACKET_VERIFY &&
        (packet->sequence != peer->received || packet->bytes != peer->tagged_received))
        ordered->client.on_gap(ordered->client.context, rank);
}

static void deliver(struct ordered *ordered, const struct packet *packet, const char *data)
{
    struct ordered_peer *peer = &ordered->peers[packet->rank];

    peer->received++;
    peer->route->is_confirmed = true;
    peer->route->is_pinged = false;
    queue_use_route(ordered->queue, peer->route);
    if (packet->kind < PACKET_EXITING)
        ordered->client.on_packet(ordered->client.context, packet, data);
    else
        handle_close(ordered, packet);
}

static void deliver_copies(struct ordered *ordered, int rank)
{
    struct ordered_copy *copy;

    while ((copy = (struct ordered_copy *)match_take(&ordered->out_of_order, rank,
                                                     ordered->peers[rank].received))) {
        deliver(ordered, &copy->packet, copy->data);
        free(copy);
    }
}

static bool is_valid(const struct ordered *ordered, const struct packet *packet, size_t bytes)
{
    return packet->rank < (uint32_t)ordered->size &&
           (ordered->peers[packet->rank].route || !ordered->is_started) &&
           packet->kind <= PACKET_VERIFY_REPLY && bytes - sizeof *packet >= data_bytes(packet);
}

void ordered_receive(struct ordered *ordered, const struct packet *packet, size_t bytes)
{
    const char *data = (const char *)(packet + 1);

    if (!is_valid(ordered, packet, bytes))
        return;
    if (packet->kind >= PACKET_ECHO) {
        if (ordered->is_started)
            handle_unnumbered(ordered, packet);
    } else if (ordered->is_started && packet->sequence == ordered->peers[packet->rank].received) {
        deliver(ordered, packet, data);
        deliver_copies(ordered, (int)packet->rank);
    } else if (ordered->is_started && ordered->queue->resources->is_stream) {
        ordered->client.on_gap(ordered->client.context, (int)packet->rank);
    } else {
        ordered_store_copy(ordered, &ordered->out_of_order, packet->sequence, packet, data);
    }
}

int ordered_init(struct ordered *ordered, struct queue *queue, int rank, int size,
                 struct ordered_client client)
{
    *ordered = (struct ordered){.queue = queue, .client = client, .rank = rank, .size = size};
    ordered->peers = calloc((size_t)size, sizeof *ordered->peers);
    return ordered->peers ? 0 : -1;
}

void ordered_start(struct ordered *ordered)
{
    ordered->is_started = true;
    for (int rank = 0; rank < ordered->size; rank++)
        if (ordered->peers[rank].route)
            deliver_copies(ordered, rank);
}

void ordered_destroy(struct ordered *ordered)
{
    ordered_free_copies(&ordered->out_of_order);
    free(ordered->peers);
    ordered->peers = NULL;
}
