/* The libfabric tags of tagged messages. Pure.
 *
 * Receives name their source, so a tag need only be unique between two shared endpoints. It has the
 * `bits` that both providers match. An index is that of a communicator on its shared endpoint.
 * From the lowest bit up:
 *
 *     a fragment:  1, a count of the receiver's fragments
 *     a delivery:  0, 24 bits of the transfer's tag, the sender's index, the receiver's index
 *
 * With 48 bits there is room for 2,048 indices. All is combined with the receiver's random `key`,
 * so that another process that can connect to the provider has to guess that, as for a packet. */
#ifndef OFI_WIRE_TAG_H
#define OFI_WIRE_TAG_H

#include <stdbool.h>
#include <stdint.h>

enum {
    WIRE_TAG_INDEX_SHIFT = 1 + 24
};

static inline uint64_t wire_tag_seal(int bits, uint64_t key, uint64_t plain)
{
    return (plain ^ key) & UINT64_MAX >> (64 - bits);
}

static inline uint64_t wire_tag_of_fragment(int bits, uint64_t key, uint64_t count)
{
    return wire_tag_seal(bits, key, count << 1 | 1);
}

/* Replaces a transfer's tag, or returns false if the indices do not fit. */
static inline bool wire_tag_of_delivery(int bits, uint64_t key, uint64_t sender, uint64_t receiver,
                                        uint64_t *tag)
{
    int index_bits = (bits - WIRE_TAG_INDEX_SHIFT) / 2;

    if (index_bits <= 0 || (sender | receiver) >> index_bits)
        return false;

    uint64_t kept = (*tag >> 32 & 0xffff) << 8 | (*tag & 0xff);
    *tag = wire_tag_seal(bits, key,
                         (receiver << index_bits | sender) << WIRE_TAG_INDEX_SHIFT | kept << 1);
    return true;
}

#endif
