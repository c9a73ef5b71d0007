#include "wire/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 << 10
};

int channel_fill(struct channel *channel)
{
    char data[READ_BYTES];
    ssize_t bytes = recv(channel->socket, data, sizeof data, MSG_DONTWAIT);

    if (bytes > 0)
        return buffer_append(&channel->input, data, (size_t)bytes);
    if (bytes == 0)
        errno = ECONNRESET;
    return errno == EAGAIN || errno == EINTR ? 0 : -1;
}

void channel_share(struct channel *channel, const char *data, size_t bytes)
{
    channel->shared = data;
    channel->shared_bytes = bytes;
    channel->bytes_ahead = channel->output.bytes;
}

/* Returns how many bytes are done with. */
static size_t put(int socket, const char *data, size_t bytes)
{
    ssize_t sent = TEMP_FAILURE_RETRY(send(socket, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL));

    if (sent >= 0)
        return (size_t)sent;
    return errno == EAGAIN ? 0 : bytes;
}

void channel_flush(struct channel *channel)
{
    struct buffer *output = &channel->output;

    for (size_t done = 1; channel->socket >= 0 && done > 0 && channel_has_output(channel);) {
        if (channel->shared_bytes == 0) {
            done = put(channel->socket, output->data, output->bytes);
            buffer_consume(output, done);
        } else if (channel->bytes_ahead > 0) {
            done = put(channel->socket, output->data, channel->bytes_ahead);
            buffer_consume(output, done);
            channel->bytes_ahead -= done;
        } else {
            done = put(channel->socket, channel->shared, channel->shared_bytes);
            channel->shared += done;
            channel->shared_bytes -= done;
        }
    }
}

void channel_close(struct channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    buffer_free(&channel->input);
    buffer_free(&channel->output);
    *channel = (struct channel){.socket = -1};
}
