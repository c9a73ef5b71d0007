/* Withdraws the transfers of a communicator that has failed, and manages its discards. */
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "ofi/protocol_private.h"

bool protocol_is_drained(const struct protocol *protocol, int rank)
{
    const struct ordered_peer *peer = &protocol->ordered.peers[rank];

    return peer->has_ended || (peer->is_finished && peer->tagged_received == peer->tagged_total);
}

struct operation *protocol_next_operation(const struct protocol *protocol,
                                          const struct operation *previous)
{
    struct operation *each = previous ? previous->older : protocol->demux->queue.newest;

    if (protocol->ordered.operation_count == 0)
        return NULL;
    while (each && each->client != &protocol->ordered.client.queue_client)
        each = each->older;
    return each;
}

/* Those that are not posted yet are cancelled by on_posted(). */
void protocol_cancel_needless_discards(void *context, int rank)
{
    struct protocol *protocol = context;

    if (protocol->flows[rank].discards == 0 || !protocol_is_drained(protocol, rank))
        return;
    for (struct operation *each = NULL; (each = protocol_next_operation(protocol, each));)
        if (each->peer == rank && each->kind == OPERATION_TAGGED_RECV && each->is_with_provider &&
            !each->transfer)
            queue_cancel(&protocol->demux->queue, each);
}

/* Breaks the transfer of a tagged receive that is not in the queue, and makes that a discard. */
static void discard(struct protocol *protocol, struct operation *receive)
{
    receive->owned_data =
        protocol_is_drained(protocol, receive->peer) ? NULL : registry_allocate(receive->bytes + 1);
    if (!receive->owned_data) {
        protocol_finish(protocol, receive, FI_ECANCELED);
        return;
    }
    protocol->pending_count--;
    protocol_break(protocol, receive->transfer, FI_ECANCELED);
    region_release(&receive->region);
    receive->transfer = NULL;
    receive->data = receive->owned_data;
    receive->needs_cts = false;
    protocol->flows[receive->peer].discards++;
    queue_submit(&protocol->demux->queue, receive);
}

void protocol_end_withdrawn(struct protocol *protocol, struct operation *operation, int failure)
{
    bool receives = operation->kind == OPERATION_TAGGED_RECV;
    int rank = operation->peer;

    if (receives && operation->transfer && failure == FI_ECANCELED) {
        discard(protocol, operation);
        return;
    }
    protocol->flows[rank].discards -= receives && !operation->transfer;
    protocol_finish(protocol, operation, FI_ECANCELED);
    if (receives && !failure)
        protocol_cancel_needless_discards(protocol, rank);
}

static void break_detached(struct protocol *protocol, struct operation *operation)
{
    protocol->flows[operation->peer].discards += operation->kind == OPERATION_TAGGED_RECV;
    protocol->pending_count--;
    protocol_break(protocol, queue_detach(&protocol->demux->queue, operation), FI_ECANCELED);
}

/* It has its sequence number, so it must still be sent. Without memory it is sent empty. */
static void copy_refused_packet(struct protocol *protocol, struct operation *send)
{
    send->owned_data = send->bytes ? malloc(send->bytes) : NULL;
    if (send->owned_data) {
        send->data = memcpy(send->owned_data, send->data, send->bytes);
    } else if (send->bytes) {
        send->packet.kind = PACKET_CREDIT;
        send->bytes = 0;
    }
    break_detached(protocol, send);
}

static void withdraw_submitted(struct protocol *protocol, struct operation *operation)
{
    struct queue *queue = &protocol->demux->queue;
    bool receives = operation->kind == OPERATION_TAGGED_RECV;

    if (operation->is_with_provider) {
        if (queue_is_copied(queue, operation))
            break_detached(protocol, operation);
        else if (receives)
            queue_cancel(queue, operation);
    } else if (operation->kind == OPERATION_SEND_PACKET) {
        copy_refused_packet(protocol, operation);
    } else {
        queue_retract(queue, operation);
        protocol->ordered.peers[operation->peer].tagged_sent -= !receives;
        if (receives && !operation->needs_cts)
            discard(protocol, operation);
        else
            protocol_finish(protocol, operation, FI_ECANCELED);
    }
}

void protocol_withdraw(struct protocol *protocol)
{
    if (protocol->is_withdrawn)
        return;
    protocol->is_withdrawn = true;
    protocol_on_lost(protocol, FI_ECANCELED);
    LIST_INIT(&protocol->arrivals);
    ordered_free_copies(&protocol->unexpected);
    ordered_free_copies(&protocol->early_cts);
    for (struct operation *each = NULL;
         protocol->pending_count > 0 && (each = protocol_next_operation(protocol, each));)
        if (each->transfer)
            withdraw_submitted(protocol, each);
    for (int rank = 0; rank < protocol->ordered.size; rank++)
        protocol_cancel_needless_discards(protocol, rank);
}

void protocol_on_gap(void *context, int rank)
{
    struct protocol *protocol = context;

    if (!protocol->has_fault)
        error_format(
            &protocol->fault,
            "libfabric: %s: a message from rank %d was lost when the connection was reset\n"
            "look for an earlier failure of another communicator, or of the network",
            protocol->demux->queue.resources->description, rank);
    protocol->has_fault = true;
    protocol_withdraw(protocol);
}

void protocol_forget(struct protocol *protocol, int rank)
{
    struct ordered_peer *peer = &protocol->ordered.peers[rank];

    if (peer->has_ended)
        return;
    for (struct operation *each = NULL; (each = protocol_next_operation(protocol, each));)
        if (each->peer == rank && each->transfer)
            break_detached(protocol, each);
    peer->has_ended = true;
    protocol_cancel_needless_discards(protocol, rank);
}

void protocol_drop_refused(struct protocol *protocol)
{
    for (struct operation *each = NULL; (each = protocol_next_operation(protocol, each));) {
        if (each->kind == OPERATION_SEND_PACKET && !each->is_with_provider) {
            queue_retract(&protocol->demux->queue, each);
            protocol_finish(protocol, each, 0);
        }
    }
}

void protocol_stop(struct protocol *protocol)
{
    protocol->is_withdrawn = true;
    protocol_on_lost(protocol, FI_ECANCELED);
    for (struct operation *each = NULL; (each = protocol_next_operation(protocol, each));)
        protocol_finish(protocol, each, FI_ECANCELED);
}
