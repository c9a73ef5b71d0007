/* The format of an endpoint_address: this header, and then the name from fi_getname(). */
#ifndef OFI_EP_ADDRESS_H
#define OFI_EP_ADDRESS_H

#include "ofi/op_queue.h"

struct __attribute__((packed)) ep_address {
    uint64_t key;            /* random, and the communicator's; packets to it must carry it */
    uint64_t tag_key;        /* random, and the shared endpoint's; see ofi/wire_tag.h */
    uint32_t comm_index;     /* no other communicator of the shared endpoint has it */
    uint32_t fragment_bytes; /* that its provider can carry in one message */
    uint16_t format;         /* of the name, as in fi_info */
    uint8_t tag_bits;
    char nic[NIC_NAME_BYTES];
};

/* The keys and the index are the caller's to fill in first. */
int ep_address_make(struct ofi_resources *resources, struct ep_address *header,
                    struct endpoint_address *own, struct error *error);

/* Checks a peer's address, and returns its route. A new name is given to the provider, and stays
 * there: to remove it would close a connection that the peer may use for a new communicator. */
struct route *ep_address_read(struct queue *queue, const struct endpoint_address *address,
                              struct ep_address *header, struct error *error);

#endif
