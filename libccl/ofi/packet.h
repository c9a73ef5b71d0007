/* The untagged messages between endpoints. A packet is this header, for PACKET_EAGER the data, and
 * maybe padding. Both ends are little-endian. */
#ifndef OFI_PACKET_H
#define OFI_PACKET_H

#include "ofi/endpoint.h"

enum packet_kind {
    PACKET_EAGER,   /* a whole send */
    PACKET_RTS,     /* request to send `bytes` */
    PACKET_CTS,     /* clear to send the next fragment, with the tag in `bytes` */
    PACKET_DECLINE, /* the send does not fit the receive */
    PACKET_CREDIT,  /* nothing but `credit` */
    PACKET_ACK,     /* a send that wants one has arrived whole */
    PACKET_PING,    /* asks for a PACKET_CREDIT, to see whether the fabric works */

    /* The rest are handled by ofi/ordered_packets.c alone, and have in `bytes` how many tagged
     * messages their sender has sent. First the close handshake. */
    PACKET_EXITING, /* the process exits soon; acknowledge when all before this has come */
    PACKET_CLOSING, /* the same, and it reads nothing but the acknowledgement */
    PACKET_CLOSE_ACK,

    /* For ofi/withdrawal.h. They take no sequence number, so that their loss does no harm, but show
     * the next. */
    PACKET_ECHO,
    PACKET_ECHO_REPLY,
    PACKET_VERIFY,
    PACKET_VERIFY_REPLY,
};

struct packet {
    uint64_t key; /* names the receiver's communicator; a packet with an unknown one is dropped */
    uint64_t tag;
    uint64_t bytes;
    union {
        struct signature label;
        uint32_t room; /* of a CTS: the most that the fragment may have; 0 asks for an RTS */
    };
    uint32_t rank;     /* the sender's */
    uint32_t sequence; /* counts its packets to this receiver */
    uint16_t credit;   /* that the receiver gains; see ofi/credit.h */
    uint8_t is_on_credit : 1, wants_ack : 1;
    uint8_t kind;
};

enum {
    PACKET_MAX_BYTES = sizeof(struct packet) + ENDPOINT_EAGER_BYTES
};

_Static_assert(PACKET_MAX_BYTES % 32 == 16, "ofi/op_queue.c must not pad the largest packet");

#endif
