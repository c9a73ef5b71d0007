/* Turns transfers into packets and tagged messages. Nothing here locks or waits.
 *
 * Buffers for packets are always posted, and a packet that comes before its receive is copied, so
 * the provider need never hold a message. Packets are numbered and taken in order, whatever order
 * the provider keeps. A small send is one packet. A large one is an offer; for each piece the
 * receiver then posts a tagged receive, and says that it is ready. */
#ifndef OFI_PROTOCOL_H
#define OFI_PROTOCOL_H

#include "ofi/queue.h"

struct protocol_peer {
    uint64_t key;
    uint32_t sent, received; /* packets */
    bool is_known;           /* it has an address */
    bool is_in_touch;        /* something has passed since the last farewell */
    bool owes_answer;
    bool has_closed;
};

struct protocol {
    struct queue queue;
    int rank, size;
    uint64_t key;
    struct protocol_peer *peers;
    size_t piece_bytes;                             /* that all providers can carry */
    int tag_bits;                                   /* that all can match */
    uint64_t next_token;                            /* for the tags of pieces */
    struct match_table receives, offers;            /* operations that wait for a packet */
    struct match_table early, readies, out_of_turn; /* copies of packets that wait */
    unsigned answers_owed;
    unsigned contacts; /* grows when a peer is first sent to or heard from */
    bool has_ended;    /* a transfer has; the caller clears it */
    int lost; /* the libfabric error that has cost a packet, and breaks all later transfers */
    bool has_fault;
    struct error fault;
};

/* Whether it succeeds or not, protocol_destroy() follows. */
int protocol_init(struct protocol *protocol, struct port *port, int rank, int size,
                  struct endpoint_address *own, struct error *error);
int protocol_learn(struct protocol *protocol, const struct endpoint_address *addresses,
                   struct error *error);

/* Stops the port, and breaks the transfers that are pending. */
void protocol_destroy(struct protocol *protocol);

void protocol_send(struct protocol *protocol, struct transfer *transfer);
void protocol_receive(struct protocol *protocol, struct transfer *transfer);
void protocol_expect(struct protocol *protocol, struct transfer *transfer);
void protocol_deliver(struct protocol *protocol, struct transfer *transfer);

/* `failure` is a positive libfabric error. */
void protocol_break(struct protocol *protocol, struct transfer *transfer, int failure);

/* Sends PACKET_EXITING or PACKET_CLOSING to the peers that it has been in touch with. */
void protocol_take_leave(struct protocol *protocol, enum packet_kind kind);

/* Whether each of them has all that was sent, or is leaving too. */
bool protocol_may_leave(const struct protocol *protocol);

#endif
