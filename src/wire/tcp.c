#include "wire/tcp.h"

#include <errno.h>
#include <linux/tcp.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/settings.h"

enum {
    PROBES_PER_TIMEOUT = 5,
    LONGEST_TIMEOUT_SECONDS = 24 * 60 * 60, /* so that the kernel takes the probes' interval */
};

int tcp_settings_read(struct tcp_settings *settings, struct error *error)
{
    struct setting_value interface;
    struct setting_value ports;
    struct setting_value timeout;

    if (setting_read(SETTING_KVS_IFACE, &interface, error) < 0 ||
        setting_read(SETTING_PORT_RANGE, &ports, error) < 0 ||
        setting_read(SETTING_HOST_TIMEOUT, &timeout, error) < 0)
        return -1;
    *settings =
        (struct tcp_settings){interface.text, (int)ports.number, (int)ports.last, timeout.seconds};
    return 0;
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

/* Probes are whole seconds apart, and one must go unanswered. */
static int whole_seconds(double host_timeout)
{
    return host_timeout > 0 ? (int)MIN(MAX(host_timeout, 2), LONGEST_TIMEOUT_SECONDS) : 0;
}

void tcp_tune(int socket, double host_timeout)
{
    int seconds = whole_seconds(host_timeout);
    int interval = MAX(seconds / PROBES_PER_TIMEOUT, 1);

    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (seconds == 0)
        return;
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, seconds / interval - 1);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void tcp_vigil_begin(struct tcp_vigil *vigil, int socket, double host_timeout)
{
    int64_t timeout_ns = whole_seconds(host_timeout) * NS_PER_SECOND;

    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    *vigil = (struct tcp_vigil){timeout_ns, timeout_ns / PROBES_PER_TIMEOUT / 2, clock_now_ns()};
}

/* A live host is heard even while its buffer is full, since it sends probes of its own. */
bool tcp_vigil_finds_silence(struct tcp_vigil *vigil, int socket)
{
    struct tcp_info info = {0};
    socklen_t bytes = sizeof info;

    /* A kernel that does not count packets leaves us with the probes alone. */
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &bytes) < 0 || info.tcpi_segs_in == 0)
        return false;
    if (info.tcpi_segs_in != vigil->packet_count) {
        vigil->packet_count = info.tcpi_segs_in;
        vigil->heard_ns = clock_now_ns();
    }
    return vigil->timeout_ns > 0 && clock_now_ns() - vigil->heard_ns >= vigil->timeout_ns;
}

/* The few bytes always fit a new socket's buffer. */
static int send_output(int socket, struct handshake *handshake)
{
    size_t bytes = handshake->output_bytes;

    handshake->output_bytes = 0;
    return bytes > 0 && send(socket, handshake->output, bytes, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1
                                                                                                : 0;
}

int tcp_handshake_begin(int socket, struct handshake *handshake, enum handshake_role role,
                        const struct handshake_key *key)
{
    uint8_t nonce[HANDSHAKE_NONCE_BYTES];

    if (getentropy(nonce, sizeof nonce) < 0)
        return -1;
    handshake_begin(handshake, role, key, nonce);
    return send_output(socket, handshake);
}

int tcp_handshake_step(int socket, struct handshake *handshake)
{
    uint8_t data[HANDSHAKE_MAX_BYTES];
    ssize_t bytes = recv(socket, data, handshake_wanted_bytes(handshake), MSG_DONTWAIT);

    if (bytes == 0)
        errno = ECONNRESET;
    if (bytes <= 0)
        return errno == EAGAIN ? 0 : -1;
    handshake_feed(handshake, data, (size_t)bytes);
    return send_output(socket, handshake);
}
