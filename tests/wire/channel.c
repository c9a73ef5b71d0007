#include "wire/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/suite.h"

static struct reactor reactor;
static struct channel channel;

/* Returns the peer's end. */
static int open_pair(int type)
{
    struct error error;
    int ends[2];

    ck_assert_int_eq(reactor_open(&reactor, &error), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, type, 0, ends), 0);
    ck_assert_int_eq(channel_open(&channel, &reactor, ends[0], NULL, NULL), 0);
    return ends[1];
}

START_TEST(shared_bytes_are_sent_in_the_order_of_queueing)
{
    struct buffer shared = {0};
    char text[16] = "";

    buffer_append(&channel.output, "ab", 2);
    buffer_append(&shared, "-cd", 3);
    channel_share(&channel, &shared, 1);
    ck_assert_ptr_nonnull(buffer_reserve(&shared, 1 << 20)); /* which moves it */
    buffer_append(&shared, "ef", 2);
    channel_share(&channel, &shared, 3);
    ck_assert_uint_eq(channel.output.bytes, 2);
    buffer_append(&channel.output, "gh", 2);
    buffer_append(&shared, "ij", 2);
    channel_share(&channel, &shared, 5);
    channel_flush(&channel);
    ck_assert(channel_has_output(&channel));

    int peer = open_pair(SOCK_STREAM);
    channel_flush(&channel);
    ck_assert(!channel_has_output(&channel));
    ck_assert_int_eq(read(peer, text, sizeof text), 10);
    ck_assert_str_eq(text, "abcdefghij");
    channel_close(&channel);
    buffer_free(&shared);
}
END_TEST

/* A message larger than the socket's buffer makes the send fail with EMSGSIZE. */
START_TEST(a_send_error_is_reported_after_the_remaining_input)
{
    static char large[1 << 16];
    struct buffer shared = {large, sizeof large};
    int peer = open_pair(SOCK_SEQPACKET);

    setsockopt(channel.watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    ck_assert_int_eq(write(peer, "x", 1), 1);
    channel_share(&channel, &shared, 0);
    channel_flush(&channel);
    ck_assert_int_eq(channel_fill(&channel, 16), 0);
    ck_assert_uint_eq(channel.input.bytes, 1);

    int status = channel_fill(&channel, 16), cause = errno;
    ck_assert_int_eq(status, -1);
    ck_assert_int_eq(cause, EMSGSIZE);
    channel_close(&channel);
}
END_TEST

SUITE(channel, shared_bytes_are_sent_in_the_order_of_queueing,
      a_send_error_is_reported_after_the_remaining_input)
