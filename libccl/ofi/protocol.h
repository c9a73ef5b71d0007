/* The eager and rendezvous protocols: turns transfers into packets and tagged messages. Nothing
 * here locks or blocks.
 *
 * An eager send is one packet, which is copied if it is unexpected. A large send is an RTS; for
 * each fragment the receiver then posts a tagged receive, and sends a CTS. An eager send under flow
 * control is held back while it lacks credit.
 *
 * Acknowledgements are counted for each peer, and only a flush waits for them.
 *
 * A tagged message without a receive would stay in the provider for good, and on TCP block the
 * connection for all communicators. So a tagged receive that is withdrawn is posted again as a
 * discard, with a buffer of its own, until the close handshake shows that no message is coming. */
#ifndef OFI_PROTOCOL_H
#define OFI_PROTOCOL_H

#include "ofi/credit.h"
#include "ofi/demux.h"

struct peer_flow {
    struct credit credit;
    struct operation_list held; /* sends that wait for credit, the oldest first */
    struct operation_list flushes;
    unsigned acks_due;
    unsigned discards;

    /* For tags; see ofi/wire_tag.h. */
    uint64_t tag_key;
    uint32_t comm_index;
    int tag_bits; /* that both providers can match */
};

struct protocol {
    struct demux *demux;
    struct demux_entry entry;
    struct ordered ordered;
    struct peer_flow *flows;                   /* by rank */
    unsigned acks_due;                         /* from all */
    size_t fragment_bytes;                     /* that all providers can carry */
    int tag_bits;                              /* that this one can match */
    unsigned pending_count;                    /* of transfers */
    struct match_table receives, awaiting_cts; /* operations that wait for a packet */
    struct match_table unexpected, early_cts;  /* copies of packets that wait for an operation */
    LIST_HEAD(, ordered_copy) arrivals;        /* of `unexpected`, those not yet reported */
    void (*on_end)(struct protocol *protocol); /* a transfer has completed */
    bool awaits_unexpected; /* so the next unexpected send counts as a completion */
    int last_found;         /* the peer that protocol_find_unexpected() has returned */
    int lost; /* the libfabric error that has cost a packet, and breaks all later transfers */
    bool is_withdrawn;
    bool has_fault;
    struct error fault;
};

/* Whether it succeeds or not, protocol_destroy() follows. From here on its packets are kept. */
int protocol_init(struct protocol *protocol, struct demux *demux, int rank, int size,
                  void (*on_end)(struct protocol *protocol), struct endpoint_address *own,
                  struct error *error);
int protocol_add_peers(struct protocol *protocol, const struct endpoint_address *addresses,
                       struct error *error);

/* Breaks all later transfers, and the pending ones but for those that the provider is moving. These
 * stay pending until it ends them. It may be called again. */
void protocol_withdraw(struct protocol *protocol);

/* After that, for a rank whose process has ended: breaks those too, and cancels the discards. */
void protocol_forget(struct protocol *protocol, int rank);

/* After that: drops the packets that the provider has not taken. */
void protocol_drop_refused(struct protocol *protocol);

/* The libfabric endpoint has been stopped: breaks all transfers, and lets go of the operations. */
void protocol_stop(struct protocol *protocol);

/* It must have no operation left. */
void protocol_destroy(struct protocol *protocol);

/* The next of its operations after `previous`, or the first after NULL. */
struct operation *protocol_next_operation(const struct protocol *protocol,
                                          const struct operation *previous);

void protocol_send(struct protocol *protocol, struct transfer *transfer);
void protocol_receive(struct protocol *protocol, struct transfer *transfer);
void protocol_expect(struct protocol *protocol, struct transfer *transfer);
void protocol_deliver(struct protocol *protocol, struct transfer *transfer);
void protocol_flush(struct protocol *protocol, struct transfer *transfer);

int protocol_find_unexpected(struct protocol *protocol, uint64_t tag);
bool protocol_take_arrival(struct protocol *protocol, uint64_t *tag);

/* Expects no acknowledgement of what has been sent to the rank. */
void protocol_cancel_acks(struct protocol *protocol, int rank);

void protocol_ping(struct protocol *protocol, int rank);

/* Returns whether any peer got extra credit. */
bool protocol_grant_credit(struct protocol *protocol);

/* `failure` is a positive libfabric error. */
void protocol_break(struct protocol *protocol, struct transfer *transfer, int failure);

#endif
