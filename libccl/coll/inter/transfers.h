/* Describes the transfers of a call across hosts to the endpoint, and tags them. */
#ifndef COLL_INTER_TRANSFERS_H
#define COLL_INTER_TRANSFERS_H

#include "coll/inter/call_buffers.h"

/* What a transfer is for. With the call's number and an index, it makes a tag. */
enum channel {
    CHANNEL_P2P,
    CHANNEL_TAGGED,
    CHANNEL_DOUBLING,
    CHANNEL_BLOCK,
    CHANNEL_PARTIAL,
    CHANNEL_RESULT,
};

static inline uint64_t transfers_tag(const struct op *op, enum channel channel, uint64_t index)
{
    return (uint64_t)channel << 44 | (index & 0xfff) << 32 | (uint32_t)op->sequence;
}

/* Whether a transfer's tag is that of a tagged message. It is then in the low 32 bits. */
static inline bool transfers_is_tagged(uint64_t tag)
{
    return tag >> 44 == CHANNEL_TAGGED;
}

/* Fills the transfer in, for one of the endpoint's functions. */
static inline struct transfer *transfers_describe(struct transfer *transfer, const struct op *op,
                                                  int peer, enum channel channel, uint64_t index,
                                                  const char *data, size_t bytes)
{
    *transfer = (struct transfer){peer, transfers_tag(op, channel, index), (char *)data, bytes};
    transfer->wants_ack = op->wants_acks;
    if (bytes > ENDPOINT_EAGER_BYTES && !op_traits(op)->is_p2p)
        transfer->buffer = call_buffers_find(op, data, bytes);
    return transfer;
}

static inline bool transfers_are_done(const struct transfer *transfers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (transfer_state(&transfers[i]) != TRANSFER_DONE)
            return false;
    return true;
}

/* Whether one more of these sends may begin, after `begun_count` of them. */
static inline bool transfers_have_room(const struct transfer *sends, int begun_count)
{
    return begun_count < MAX_PEERS_AT_ONCE ||
           transfers_are_done(&sends[begun_count - MAX_PEERS_AT_ONCE], 1);
}

#endif
