/* A non-blocking stream socket, with what has come from it and what is yet to go. */
#ifndef WIRE_CHANNEL_H
#define WIRE_CHANNEL_H

#include <stdbool.h>

#include "base/buffer.h"

struct channel {
    int socket; /* -1 until it is connected; output waits for that */
    struct buffer input, output;

    /* Borrowed bytes that go out after the first `bytes_ahead` of the output. */
    const char *shared;
    size_t shared_bytes, bytes_ahead;
};

/* Reads once. Returns -1 with errno at the end of the stream, which is ECONNRESET if the peer
 * closed it. */
int channel_fill(struct channel *channel);

/* Queues bytes without copying them, which many channels can do with the same. One lot at a time.
 */
void channel_share(struct channel *channel, const char *data, size_t bytes);

/* Writes what the socket takes. Output to a peer that has gone is dropped; reading tells of that,
 * after its last words. */
void channel_flush(struct channel *channel);

static inline bool channel_has_output(const struct channel *channel)
{
    return channel->output.bytes > 0 || channel->shared_bytes > 0;
}

void channel_close(struct channel *channel);

#endif
