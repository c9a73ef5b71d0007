/* A buffered, non-blocking stream socket on a reactor. A zeroed channel is not connected yet, and
 * can already queue output. */
#ifndef WIRE_CHANNEL_H
#define WIRE_CHANNEL_H

#include <stdbool.h>

#include "base/buffer.h"
#include "base/reactor.h"

struct channel {
    struct reactor *reactor; /* NULL until it is connected */
    struct watch watch;
    struct buffer input, output;
    int send_errno;

    /* A range of a borrowed buffer, which is sent after the first `bytes_ahead` of the output. */
    const struct buffer *shared;
    size_t shared_start, shared_end, bytes_ahead;
};

/* Takes over the socket, also on failure. `ready` is called when it is readable, or writable while
 * output is queued. */
int channel_open(struct channel *channel, struct reactor *reactor, int socket,
                 void (*ready)(void *context), void *context);

/* Reads once, up to `bytes`. Returns -1 with errno at the end of the stream: ECONNRESET if the peer
 * closed it, and ETIMEDOUT if its host is unreachable. */
int channel_fill(struct channel *channel, size_t bytes);

/* Queues a buffer's bytes from `start` on, so that many channels can send them without a copy.
 * While channel_is_sharing(), the buffer may only be appended to. Bytes that do not continue those
 * that are still being shared are copied after all. Returns -1 without memory for that. */
int channel_share(struct channel *channel, const struct buffer *buffer, size_t start);

static inline bool channel_is_sharing(const struct channel *channel)
{
    return channel->shared_start < channel->shared_end;
}

/* Writes what the socket takes. After an error output is dropped, and channel_fill() reports the
 * error once all that the peer sent has been read. */
void channel_flush(struct channel *channel);

static inline bool channel_has_output(const struct channel *channel)
{
    return channel->output.bytes > 0 || channel_is_sharing(channel);
}

/* Ends callbacks and writes. The socket and the input stay. */
void channel_stop(struct channel *channel);
void channel_close(struct channel *channel);

#endif
