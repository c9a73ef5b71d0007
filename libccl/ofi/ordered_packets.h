/* In-order delivery of packets between the ranks of a communicator, and the close handshake.
 * Nothing here locks or blocks.
 *
 * Packets have sequence numbers, so the provider need keep no order. TCP does, so there a gap is a
 * loss. */
#ifndef OFI_ORDERED_PACKETS_H
#define OFI_ORDERED_PACKETS_H

#include "ofi/op_queue.h"

struct ordered_peer {
    struct route *route; /* NULL if it has no address */
    uint64_t key;
    uint32_t sent, received;               /* packets */
    uint32_t tagged_sent, tagged_received; /* the client's to count */
    uint32_t tagged_total;                 /* that it has sent, if it is finished */
    bool is_active;                        /* there has been traffic since the last close */
    bool owes_close_ack;
    bool was_told_closing;
    bool has_closed;
    bool has_ended;   /* its process */
    bool is_finished; /* it will send no more tagged messages */
};

struct ordered_client {
    /* Gets all but the close handshake. Its arguments last until it returns. */
    void (*on_packet)(void *context, const struct packet *packet, const char *data);
    /* A packet is lost for this libfabric error, so what waits for one might wait for ever. */
    void (*on_lost)(void *context, int failure);
    /* The same for a message of any kind that a reset connection has lost. */
    void (*on_gap)(void *context, int rank);
    void (*on_finished)(void *context, int rank);
    struct queue_client queue_client; /* of all its operations */
    void *context;
};

struct ordered {
    struct queue *queue;
    struct ordered_client client;
    int rank, size;
    struct ordered_peer *peers;
    struct match_table out_of_order; /* copies */
    bool is_started;
    unsigned close_acks_due;
    unsigned operation_count;
};

/* A packet that must wait. Whoever takes it from its table frees it. */
struct ordered_copy {
    struct match match;                   /* first */
    LIST_ENTRY(ordered_copy) in_arrivals; /* these two are the protocol's */
    bool is_in_arrivals;
    struct packet packet;
    char data[];
};

/* Returns -1 without memory. The keys and the routes are the caller's to fill in. */
int ordered_init(struct ordered *ordered, struct queue *queue, int rank, int size,
                 struct ordered_client client);
void ordered_destroy(struct ordered *ordered);

/* They have been filled in. Delivers the packets that have come before. */
void ordered_start(struct ordered *ordered);

/* An operation with that rank; NULL without memory. */
struct operation *ordered_acquire(struct ordered *ordered, int rank);
void ordered_release(struct ordered *ordered, struct operation *operation);

/* Sends the operation's `packet` and `data` to its `peer`. */
void ordered_submit(struct ordered *ordered, struct operation *operation);

/* Sends a packet that has no data, and whose completion nobody awaits. */
void ordered_send_control(struct ordered *ordered, int rank, struct packet packet);

/* A packet with this key has arrived, in a message of `bytes` that holds at least its header. */
void ordered_receive(struct ordered *ordered, const struct packet *packet, size_t bytes);

/* Has both sides check that all has arrived which the other has sent. The provider must keep the
 * order of messages. */
void ordered_verify(struct ordered *ordered, int rank);

/* Puts a copy into the table, under its sender and `key`. NULL without memory. */
struct ordered_copy *ordered_store_copy(struct ordered *ordered, struct match_table *table,
                                        uint64_t key, const struct packet *packet,
                                        const char *data);
void ordered_free_copies(struct match_table *table);

/* Includes the peer in the close handshake. */
static inline void ordered_mark_active(struct ordered *ordered, int rank)
{
    ordered->peers[rank].is_active = true;
}

/* Sends PACKET_EXITING or PACKET_CLOSING to the active peers. */
void ordered_begin_close(struct ordered *ordered, enum packet_kind kind);

/* Stops waiting for this peer's PACKET_CLOSE_ACK. */
void ordered_cancel_close_ack(struct ordered *ordered, int rank);

/* Whether each of them has all that was sent, or is leaving too. */
bool ordered_is_closed(const struct ordered *ordered);

#endif
