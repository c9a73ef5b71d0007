#include "wire/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

int channel_open(struct channel *channel, struct reactor *reactor, int socket,
                 void (*ready)(void *context), void *context)
{
    channel->reactor = reactor;
    channel->watch = (struct watch){socket, ready, context};
    return reactor_watch(reactor, &channel->watch, EPOLLIN);
}

int channel_fill(struct channel *channel, size_t bytes)
{
    char *room = buffer_reserve(&channel->input, bytes);
    ssize_t received = room ? recv(channel->watch.fd, room, bytes, MSG_DONTWAIT) : -1;

    if (received > 0) {
        channel->input.bytes += (size_t)received;
        return 0;
    }
    if (received == 0)
        errno = channel->send_errno ?: ECONNRESET;
    /* After a timeout the kernel reports the last routing error, if there was one. */
    if (errno == EHOSTUNREACH || errno == ENETUNREACH || errno == EHOSTDOWN)
        errno = ETIMEDOUT;
    return errno == EAGAIN || errno == EINTR ? 0 : -1;
}

int channel_share(struct channel *channel, const struct buffer *buffer, size_t start)
{
    if (!channel_is_sharing(channel)) {
        channel->shared = buffer;
        channel->shared_start = start;
        channel->bytes_ahead = channel->output.bytes;
    } else if (channel->shared != buffer || channel->shared_end != start ||
               channel->bytes_ahead != channel->output.bytes) {
        return buffer_append(&channel->output, buffer->data + start, buffer->bytes - start);
    }
    channel->shared_end = buffer->bytes;
    return 0;
}

/* Returns how many bytes were sent or dropped. */
static size_t send_some(struct channel *channel, const char *data, size_t bytes)
{
    ssize_t sent = send(channel->watch.fd, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent >= 0)
        return (size_t)sent;
    if (errno == EAGAIN)
        return 0;
    /* The kernel reports an error only once, so it is kept for the reader, whom this wakes. */
    if (errno != EPIPE && errno != ECONNRESET) {
        channel->send_errno = errno;
        shutdown(channel->watch.fd, SHUT_RDWR);
    }
    return bytes;
}

void channel_flush(struct channel *channel)
{
    struct buffer *output = &channel->output;

    if (!channel->watch.events)
        return;
    for (size_t wanted = 0, done = 0; done == wanted && channel_has_output(channel);) {
        if (channel_is_sharing(channel) && channel->bytes_ahead == 0) {
            wanted = channel->shared_end - channel->shared_start;
            done = send_some(channel, channel->shared->data + channel->shared_start, wanted);
            channel->shared_start += done;
        } else {
            wanted = channel->bytes_ahead ?: output->bytes;
            done = send_some(channel, output->data, wanted);
            buffer_consume(output, done);
            channel->bytes_ahead -= channel->bytes_ahead ? done : 0;
        }
    }
    reactor_watch(channel->reactor, &channel->watch,
                  EPOLLIN | (channel_has_output(channel) ? EPOLLOUT : 0));
}

void channel_stop(struct channel *channel)
{
    reactor_watch(channel->reactor, &channel->watch, 0);
}

void channel_close(struct channel *channel)
{
    if (channel->reactor) {
        channel_stop(channel);
        close(channel->watch.fd);
    }
    buffer_free(&channel->input);
    buffer_free(&channel->output);
}
