#include "ofi/protocol.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ofi/completion.h"
#include "ofi/ep_address.h"
#include "ofi/protocol_private.h"
#include "ofi/wire_tag.h"

enum {
    TRANSFER_TAG_BITS = 48
};

/* In a packet, it sets a delivery apart from a send with the same tag. */
static const uint64_t DELIVERY = UINT64_C(1) << TRANSFER_TAG_BITS;

static struct operation *operation_of(struct match *match)
{
    return MATCH_OWNER(match, struct operation, match);
}

static void set_state(struct protocol *protocol, struct transfer *transfer,
                      enum transfer_state state)
{
    completion_report(transfer);
    atomic_store_explicit(&transfer->state, state, memory_order_release);
    protocol->on_end(protocol);
}

void protocol_break(struct protocol *protocol, struct transfer *transfer, int failure)
{
    const struct ofi_resources *resources = protocol->demux->queue.resources;

    if (!protocol->has_fault)
        error_format(&protocol->fault, "libfabric: %s: a transfer with rank %d failed: %s",
                     resources->description, transfer->peer,
                     queue_explain(&protocol->demux->queue, failure).text);
    if (!protocol->has_fault && failure == FI_ENOMEM)
        ofi_resources_explain_memlock(resources, true, &protocol->fault);
    protocol->has_fault = true;
    set_state(protocol, transfer, TRANSFER_BROKEN);
}

void protocol_finish(struct protocol *protocol, struct operation *operation, int failure)
{
    struct transfer *transfer = operation->transfer;

    ordered_release(&protocol->ordered, operation);
    protocol->pending_count -= transfer != NULL;
    if (transfer && failure)
        protocol_break(protocol, transfer, failure);
    else if (transfer)
        set_state(protocol, transfer, TRANSFER_DONE);
}

static void finish_all(struct protocol *protocol, struct operation_list *list, int failure)
{
    for (struct operation *operation; (operation = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, operation, link);
        protocol_finish(protocol, operation, failure);
    }
}

static void expect_ack(struct protocol *protocol, int rank)
{
    protocol->flows[rank].acks_due++;
    protocol->acks_due++;
}

/* One may still come from a rank whose acknowledgements were cancelled. */
static void handle_acks(struct protocol *protocol, int rank, unsigned count)
{
    struct peer_flow *flow = &protocol->flows[rank];

    count = MIN(count, flow->acks_due);
    flow->acks_due -= count;
    protocol->acks_due -= count;
    if (flow->acks_due == 0)
        finish_all(protocol, &flow->flushes, 0);
}

void protocol_cancel_acks(struct protocol *protocol, int rank)
{
    handle_acks(protocol, rank, protocol->flows[rank].acks_due);
}

static void send_unless_closed(struct protocol *protocol, int rank, struct packet packet)
{
    if (!protocol->ordered.peers[rank].has_closed)
        ordered_send_control(&protocol->ordered, rank, packet);
}

/* A ping or its answer may make a connection, but needs no close handshake. */
void protocol_ping(struct protocol *protocol, int rank)
{
    send_unless_closed(protocol, rank, (struct packet){.kind = PACKET_PING});
}

void protocol_on_lost(void *context, int failure)
{
    struct protocol *protocol = context;
    struct match_table *tables[] = {&protocol->receives, &protocol->awaiting_cts};

    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
        for (struct match *match = match_drain(tables[i]), *next; match; match = next) {
            next = match->next;
            protocol_finish(protocol, operation_of(match), failure);
        }
    for (int rank = 0; rank < protocol->ordered.size; rank++) {
        finish_all(protocol, &protocol->flows[rank].held, failure);
        finish_all(protocol, &protocol->flows[rank].flushes, failure);
    }
    protocol->lost = failure;
}

static void submit_eager(struct protocol *protocol, struct operation *send)
{
    struct credit *credit = &protocol->flows[send->peer].credit;

    credit->left -= credit_cost(&send->packet);
    send->packet.credit = credit_return(credit);
    if (send->packet.wants_ack)
        expect_ack(protocol, send->peer);
    ordered_submit(&protocol->ordered, send);
}

static void gain_credit(struct protocol *protocol, int rank, uint16_t gain)
{
    struct peer_flow *flow = &protocol->flows[rank];
    struct operation *send;

    flow->credit.left += gain;
    while ((send = TAILQ_FIRST(&flow->held)) && credit_cost(&send->packet) <= flow->credit.left) {
        TAILQ_REMOVE(&flow->held, send, link);
        submit_eager(protocol, send);
    }
}

static void send_credit(struct protocol *protocol, int rank, uint16_t gain)
{
    if (gain)
        send_unless_closed(protocol, rank, (struct packet){.kind = PACKET_CREDIT, .credit = gain});
}

static void return_credit(struct protocol *protocol, const struct packet *packet)
{
    struct credit *credit = &protocol->flows[packet->rank].credit;

    credit->received += credit_cost(packet);
    if (credit_due(credit) >= CREDIT_RETURN_THRESHOLD)
        send_credit(protocol, (int)packet->rank, credit_return(credit));
}

bool protocol_grant_credit(struct protocol *protocol)
{
    bool any = false;

    for (int rank = 0; rank < protocol->ordered.size; rank++) {
        uint16_t granted = credit_grant(&protocol->flows[rank].credit);

        send_credit(protocol, rank, granted);
        any |= granted > 0;
    }
    return any;
}

/* `tag` is as on the wire. A peer that has closed takes no more, so the send stays pending until
 * the failure detector has explained why. */
static void submit_fragment(struct protocol *protocol, struct operation *operation,
                            enum operation_kind kind, uint64_t tag, size_t room)
{
    const struct transfer *transfer = operation->transfer;
    struct ordered_peer *peer = &protocol->ordered.peers[operation->peer];
    bool sends = kind == OPERATION_TAGGED_SEND;

    if (sends && peer->has_closed) {
        match_put(&protocol->awaiting_cts, &operation->match, operation->peer, UINT64_MAX);
        return;
    }
    operation->kind = kind;
    operation->tag = tag;
    operation->data = operation->moved ? transfer->data + operation->moved : transfer->data;
    operation->bytes = MIN(transfer->bytes - operation->moved, room);
    if (sends && transfer->wants_ack && operation->moved == 0)
        expect_ack(protocol, operation->peer);
    peer->tagged_sent += sends;
    queue_submit(&protocol->demux->queue, operation);
}

static void receive_fragment(struct protocol *protocol, struct operation *operation)
{
    struct demux *demux = protocol->demux;

    operation->needs_cts = true;
    submit_fragment(protocol, operation, OPERATION_TAGGED_RECV,
                    wire_tag_of_fragment(protocol->flows[operation->peer].tag_bits, demux->tag_key,
                                         demux->fragment_count++),
                    protocol->fragment_bytes);
}

static void on_posted(void *context, struct operation *receive)
{
    struct protocol *protocol = context;

    if (receive->needs_cts)
        ordered_send_control(&protocol->ordered, receive->peer,
                             (struct packet){.kind = PACKET_CTS,
                                             .tag = receive->transfer_tag,
                                             .bytes = receive->tag,
                                             .room = (uint32_t)receive->bytes});
    else if (!receive->transfer && protocol_is_drained(protocol, receive->peer))
        queue_cancel(&protocol->demux->queue, receive);
}

static void accept_send(struct protocol *protocol, struct operation *receive,
                        const struct packet *packet, const char *data)
{
    struct transfer *transfer = receive->transfer;
    bool fits = packet->bytes <= transfer->bytes;

    transfer->bytes = packet->bytes;
    if (!(packet->tag & DELIVERY))
        transfer->label = packet->label;
    if (packet->kind == PACKET_RTS && fits) {
        transfer->wants_ack = packet->wants_ack;
        receive_fragment(protocol, receive);
        return;
    }
    if (packet->kind == PACKET_RTS)
        ordered_send_control(&protocol->ordered, receive->peer,
                             (struct packet){.kind = PACKET_DECLINE, .tag = packet->tag});
    else if (fits && packet->bytes)
        memcpy(transfer->data, data, packet->bytes);
    protocol_finish(protocol, receive, 0);
    return_credit(protocol, packet);
}

static void handle_send(struct protocol *protocol, const struct packet *packet, const char *data)
{
    int rank = (int)packet->rank;
    struct operation *receive = operation_of(match_take(&protocol->receives, rank, packet->tag));

    ordered_mark_active(&protocol->ordered, rank);
    protocol->flows[rank].credit.arrived += credit_cost(packet);
    if (packet->kind == PACKET_EAGER && packet->wants_ack)
        send_unless_closed(protocol, rank, (struct packet){.kind = PACKET_ACK});
    if (receive) {
        accept_send(protocol, receive, packet, data);
        return;
    }

    struct ordered_copy *copy =
        ordered_store_copy(&protocol->ordered, &protocol->unexpected, packet->tag, packet, data);
    if (!copy)
        return;
    LIST_INSERT_HEAD(&protocol->arrivals, copy, in_arrivals);
    copy->is_in_arrivals = true;
    if (protocol->awaits_unexpected)
        protocol->on_end(protocol);
    protocol->awaits_unexpected = false;
}

int protocol_find_unexpected(struct protocol *protocol, uint64_t tag)
{
    int peer =
        match_find_peer(&protocol->unexpected, tag, protocol->last_found, protocol->ordered.size);

    if (peer >= 0)
        protocol->last_found = peer;
    protocol->awaits_unexpected = true;
    return peer;
}

static void leave_arrivals(struct ordered_copy *copy)
{
    if (copy->is_in_arrivals)
        LIST_REMOVE(copy, in_arrivals);
    copy->is_in_arrivals = false;
}

bool protocol_take_arrival(struct protocol *protocol, uint64_t *tag)
{
    struct ordered_copy *copy = LIST_FIRST(&protocol->arrivals);

    if (copy) {
        *tag = copy->match.tag;
        leave_arrivals(copy);
    }
    return copy;
}

static void request_to_send(struct protocol *protocol, struct operation *send)
{
    const struct transfer *transfer = send->transfer;

    match_put(&protocol->awaiting_cts, &send->match, send->peer, send->transfer_tag);
    ordered_send_control(&protocol->ordered, send->peer,
                         (struct packet){.kind = PACKET_RTS,
                                         .tag = send->transfer_tag,
                                         .bytes = transfer->bytes,
                                         .label = transfer->label,
                                         .wants_ack = transfer->wants_ack});
}

static void obey_cts(struct protocol *protocol, struct operation *send, const struct packet *cts)
{
    if (cts->room)
        submit_fragment(protocol, send, OPERATION_TAGGED_SEND, cts->bytes, cts->room);
    else
        request_to_send(protocol, send);
}

static void handle_reply(struct protocol *protocol, const struct packet *packet, const char *data)
{
    struct operation *send =
        operation_of(match_take(&protocol->awaiting_cts, (int)packet->rank, packet->tag));

    if (send && packet->kind == PACKET_CTS)
        obey_cts(protocol, send, packet);
    else if (send)
        protocol_finish(protocol, send, 0);
    else if (packet->kind == PACKET_CTS)
        ordered_store_copy(&protocol->ordered, &protocol->early_cts, packet->tag, packet, data);
}

static void on_packet(void *context, const struct packet *packet, const char *data)
{
    const struct protocol *protocol = context;

    if (protocol->is_withdrawn && packet->kind != PACKET_PING)
        return;
    if (packet->kind == PACKET_EAGER || packet->kind == PACKET_RTS)
        handle_send(context, packet, data);
    else if (packet->kind == PACKET_ACK)
        handle_acks(context, (int)packet->rank, 1);
    else if (packet->kind == PACKET_PING)
        send_unless_closed(context, (int)packet->rank, (struct packet){.kind = PACKET_CREDIT});
    else if (packet->kind != PACKET_CREDIT)
        handle_reply(context, packet, data);
    if (packet->credit)
        gain_credit(context, (int)packet->rank, packet->credit);
}

static void end_packet(struct protocol *protocol, struct operation *operation, int failure)
{
    struct operation *send = NULL;

    if (failure)
        ordered_cancel_close_ack(&protocol->ordered, operation->peer);
    if (failure && operation->packet.kind == PACKET_RTS)
        send = operation_of(
            match_take(&protocol->awaiting_cts, operation->peer, operation->packet.tag));
    protocol_finish(protocol, operation, failure);
    if (send)
        protocol_finish(protocol, send, failure);
}

/* The CTS may arrive before the provider has completed the previous fragment. */
static void send_next_fragment(struct protocol *protocol, struct operation *operation)
{
    struct ordered_copy *cts = (struct ordered_copy *)match_take(
        &protocol->early_cts, operation->peer, operation->transfer_tag);

    if (cts)
        obey_cts(protocol, operation, &cts->packet);
    else
        match_put(&protocol->awaiting_cts, &operation->match, operation->peer,
                  operation->transfer_tag);
    free(cts);
}

static void end_fragment(struct protocol *protocol, struct operation *operation, size_t bytes,
                         int failure)
{
    bool receives = operation->kind == OPERATION_TAGGED_RECV;

    /* A sender's bounce buffer may hold less than the CTS allowed. */
    if (!failure && receives && operation->needs_cts && bytes > 0)
        operation->bytes = MIN(operation->bytes, bytes);
    if (!failure && receives && bytes != operation->bytes)
        failure = FI_EMSGSIZE;
    operation->moved += operation->bytes;

    bool is_whole = operation->moved == operation->transfer->bytes;
    if (receives && !failure && is_whole && operation->transfer->wants_ack)
        send_unless_closed(protocol, operation->peer, (struct packet){.kind = PACKET_ACK});
    if (failure || is_whole)
        protocol_finish(protocol, operation, failure);
    else if (receives)
        receive_fragment(protocol, operation);
    else
        send_next_fragment(protocol, operation);
}

static void on_ended(void *context, struct operation *operation, size_t bytes, int failure)
{
    struct protocol *protocol = context;

    protocol->ordered.peers[operation->peer].tagged_received +=
        operation->kind == OPERATION_TAGGED_RECV && !failure;
    if (operation->kind == OPERATION_SEND_PACKET)
        end_packet(protocol, operation, failure);
    else if (protocol->is_withdrawn)
        protocol_end_withdrawn(protocol, operation, failure);
    else
        end_fragment(protocol, operation, bytes, failure);
}

/* NULL if the transfer has broken. */
static struct operation *begin(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    bool is_known = transfer->peer >= 0 && transfer->peer < protocol->ordered.size &&
                    protocol->ordered.peers[transfer->peer].route;
    int failure = is_known ? protocol->lost : FI_EADDRNOTAVAIL;
    struct operation *operation =
        failure ? NULL : ordered_acquire(&protocol->ordered, transfer->peer);

    if (!operation) {
        protocol_break(protocol, transfer, failure ? failure : FI_ENOMEM);
        return NULL;
    }
    atomic_store_explicit(&transfer->state, TRANSFER_PENDING, memory_order_relaxed);
    protocol->pending_count++;
    operation->transfer = transfer;
    operation->transfer_tag = tag;
    operation->moved = 0;
    operation->needs_cts = false;
    queue_use_buffer(&protocol->demux->queue, operation, transfer->buffer);
    return operation;
}

static void submit_or_hold(struct protocol *protocol, struct operation *send)
{
    struct peer_flow *flow = &protocol->flows[send->peer];
    int64_t cost = credit_cost(&send->packet);

    if (cost && (cost > flow->credit.left || !TAILQ_EMPTY(&flow->held)))
        TAILQ_INSERT_TAIL(&flow->held, send, link);
    else
        submit_eager(protocol, send);
}

static void send_as(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    struct operation *operation = begin(protocol, transfer, tag);
    struct packet packet = {.tag = tag,
                            .bytes = transfer->bytes,
                            .label = transfer->label,
                            .wants_ack = transfer->wants_ack};

    if (!operation)
        return;
    ordered_mark_active(&protocol->ordered, transfer->peer);
    if (transfer->bytes > ENDPOINT_EAGER_BYTES) {
        request_to_send(protocol, operation);
    } else if (protocol->ordered.peers[transfer->peer].has_closed) {
        protocol_finish(protocol, operation, 0);
    } else {
        packet.kind = PACKET_EAGER;
        packet.is_on_credit = transfer->is_on_credit;
        operation->data = transfer->data;
        operation->packet = packet;
        submit_or_hold(protocol, operation);
    }
}

static void receive_as(struct protocol *protocol, struct transfer *transfer, uint64_t tag)
{
    struct operation *operation = begin(protocol, transfer, tag);
    struct ordered_copy *copy;

    if (!operation)
        return;
    copy = (struct ordered_copy *)match_take(&protocol->unexpected, transfer->peer, tag);
    if (!copy) {
        match_put(&protocol->receives, &operation->match, transfer->peer, tag);
        return;
    }
    leave_arrivals(copy);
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

/* The CTS goes out at once, so it has usually arrived when the delivery begins. But a bounce buffer
 * must not be held for a sender that may not be ready, so a receive that needs one asks for an RTS.
 */
static void expect_with_cts(struct protocol *protocol, struct operation *receive)
{
    receive->kind = OPERATION_TAGGED_RECV;
    if (queue_register(&protocol->demux->queue, receive)) {
        receive_fragment(protocol, receive);
        return;
    }
    match_put(&protocol->receives, &receive->match, receive->peer, receive->transfer_tag);
    ordered_send_control(&protocol->ordered, receive->peer,
                         (struct packet){.kind = PACKET_CTS, .tag = receive->transfer_tag});
}

/* Where memory must be registered, only a CTS can tell the sender how much the receiver takes. A
 * small delivery costs less as a packet. */
static void move_registered(struct protocol *protocol, struct transfer *transfer, bool sends)
{
    uint64_t tag = (transfer->tag & (DELIVERY - 1)) | DELIVERY;
    struct operation *operation;

    if (transfer->bytes <= ENDPOINT_EAGER_BYTES) {
        (sends ? send_as : receive_as)(protocol, transfer, tag);
        return;
    }
    operation = begin(protocol, transfer, tag);
    if (!operation)
        return;
    ordered_mark_active(&protocol->ordered, transfer->peer);
    (sends ? send_next_fragment : expect_with_cts)(protocol, operation);
}

static bool find_delivery_tag(const struct protocol *protocol, int rank, bool sends, uint64_t *tag)
{
    const struct peer_flow *flow = &protocol->flows[rank];
    uint32_t own = protocol->entry.comm_index;

    return sends ? wire_tag_of_delivery(flow->tag_bits, flow->tag_key, own, flow->comm_index, tag)
                 : wire_tag_of_delivery(flow->tag_bits, protocol->demux->tag_key, flow->comm_index,
                                        own, tag);
}

/* A delivery that no one tagged message can carry goes the way of a send. */
static void move_directly(struct protocol *protocol, struct transfer *transfer,
                          enum operation_kind kind)
{
    uint64_t tag = transfer->tag & (DELIVERY - 1), wire_tag = tag;
    bool sends = kind == OPERATION_TAGGED_SEND;
    struct operation *operation;

    if (protocol->demux->queue.resources->registers) {
        move_registered(protocol, transfer, sends);
        return;
    }
    if (transfer->bytes > protocol->fragment_bytes ||
        (unsigned)transfer->peer >= (unsigned)protocol->ordered.size ||
        !find_delivery_tag(protocol, transfer->peer, sends, &wire_tag)) {
        (sends ? send_as : receive_as)(protocol, transfer, tag | DELIVERY);
        return;
    }
    operation = begin(protocol, transfer, tag);
    if (!operation)
        return;
    ordered_mark_active(&protocol->ordered, transfer->peer);
    submit_fragment(protocol, operation, kind, wire_tag, protocol->fragment_bytes);
}

void protocol_expect(struct protocol *protocol, struct transfer *transfer)
{
    move_directly(protocol, transfer, OPERATION_TAGGED_RECV);
}

void protocol_deliver(struct protocol *protocol, struct transfer *transfer)
{
    move_directly(protocol, transfer, OPERATION_TAGGED_SEND);
}

void protocol_flush(struct protocol *protocol, struct transfer *transfer)
{
    struct operation *operation = begin(protocol, transfer, 0);

    if (!operation)
        return;
    TAILQ_INSERT_TAIL(&protocol->flows[transfer->peer].flushes, operation, link);
    handle_acks(protocol, transfer->peer, 0);
}

int protocol_init(struct protocol *protocol, struct demux *demux, int rank, int size,
                  void (*on_end)(struct protocol *protocol), struct endpoint_address *own,
                  struct error *error)
{
    struct ordered_client client = {on_packet,
                                    protocol_on_lost,
                                    protocol_on_gap,
                                    protocol_cancel_needless_discards,
                                    {on_posted, on_ended, protocol},
                                    protocol};
    struct peer_flow *flows = calloc((size_t)size, sizeof *flows);

    *protocol = (struct protocol){.demux = demux, .flows = flows, .on_end = on_end};
    if (!flows || ordered_init(&protocol->ordered, &demux->queue, rank, size, client) < 0) {
        protocol->ordered.size = 0;
        return error_no_memory(error);
    }
    for (int peer = 0; peer < size; peer++) {
        flows[peer].credit = credit_open();
        TAILQ_INIT(&flows[peer].held);
        TAILQ_INIT(&flows[peer].flushes);
    }
    if (demux_add(demux, &protocol->entry, &protocol->ordered, error) < 0)
        return -1;

    struct ep_address header = {protocol->entry.match.tag, demux->tag_key,
                                protocol->entry.comm_index};
    if (ep_address_make(demux->queue.resources, &header, own, error) < 0)
        return -1;
    protocol->fragment_bytes = header.fragment_bytes;
    protocol->tag_bits = header.tag_bits;
    return 0;
}

static int add_peer(struct protocol *protocol, int rank, const struct endpoint_address *address,
                    struct error *error)
{
    struct peer_flow *flow = &protocol->flows[rank];
    struct ep_address header;
    struct route *route = ep_address_read(&protocol->demux->queue, address, &header, error);

    if (!route)
        return -1;
    protocol->ordered.peers[rank] = (struct ordered_peer){route, header.key};
    protocol->fragment_bytes = MIN(protocol->fragment_bytes, header.fragment_bytes);
    flow->tag_key = header.tag_key;
    flow->comm_index = header.comm_index;
    flow->tag_bits = MIN(protocol->tag_bits, header.tag_bits);
    return 0;
}

int protocol_add_peers(struct protocol *protocol, const struct endpoint_address *addresses,
                       struct error *error)
{
    for (int rank = 0; rank < protocol->ordered.size; rank++)
        if (addresses[rank].bytes && add_peer(protocol, rank, &addresses[rank], error) < 0)
            return error_prefix(error, "rank %d's address", rank);
    ordered_start(&protocol->ordered);
    return 0;
}

void protocol_destroy(struct protocol *protocol)
{
    demux_remove(protocol->demux, &protocol->entry);
    match_clear(&protocol->receives);
    match_clear(&protocol->awaiting_cts);
    ordered_free_copies(&protocol->unexpected);
    ordered_free_copies(&protocol->early_cts);
    ordered_destroy(&protocol->ordered);
    free(protocol->flows);
}
