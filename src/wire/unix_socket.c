#include "wire/unix_socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/limits.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static socklen_t abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}

static int close_and_fail(int fd)
{
    int saved_errno = errno;

    close(fd);
    errno = saved_errno;
    return -1;
}

static int require_same_user(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
        return close_and_fail(fd);
    if (peer.uid != geteuid()) {
        errno = EACCES;
        return close_and_fail(fd);
    }
    return fd;
}

int unix_socket_reserve(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, length) < 0)
        return close_and_fail(fd);
    return fd;
}

int unix_socket_listen(const char *name)
{
    int fd = unix_socket_reserve(name);

    if (fd >= 0 && listen(fd, LIMIT_LOCAL_RANKS) < 0)
        return close_and_fail(fd);
    return fd;
}

static int connect_with(const char *name, int flags)
{
    struct sockaddr_un address;
    socklen_t length = abstract_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);

    if (fd < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, length)) < 0)
        return close_and_fail(fd);
    return require_same_user(fd);
}

int unix_socket_connect(const char *name)
{
    return connect_with(name, 0);
}

int unix_socket_try_connect(const char *name)
{
    return connect_with(name, SOCK_NONBLOCK);
}

int unix_socket_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    return fd < 0 ? -1 : require_same_user(fd);
}

int unix_socket_send(int socket, const void *message, size_t bytes, int passed)
{
    struct iovec data = {(void *)message, bytes};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union control control = {.space = {0}};

    if (passed >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof passed);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), &passed, sizeof passed);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t unix_socket_receive(int socket, void *message, size_t capacity, int *passed)
{
    struct iovec data = {message, capacity};
    union control control = {.space = {0}};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control};

    if (passed) {
        *passed = -1;
        packet.msg_controllen = CMSG_LEN(sizeof *passed);
    }
    ssize_t bytes = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    if (bytes <= 0 || !passed)
        return bytes;
    if (CMSG_FIRSTHDR(&packet) && control.header.cmsg_type == SCM_RIGHTS) {
        memcpy(passed, control.space + CMSG_LEN(0), sizeof *passed);
    } else if (packet.msg_flags & MSG_CTRUNC) {
        errno = EMFILE; /* the kernel drops a descriptor for which we have no room */
        return -1;
    }
    return bytes;
}
