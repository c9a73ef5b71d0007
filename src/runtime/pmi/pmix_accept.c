#include "runtime/pmi/pmix_accept.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pmix.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/pmi/pmix_group_format.h"

enum {
    /* For a connection that the kernel has not held back, as when it sends SYN cookies. */
    SILENCE_MS = 2000,
};

static char namespace[PMIX_MAX_NSLEN + 1];

void pmix_accept_only(const char *job_name)
{
    snprintf(namespace, sizeof namespace, "%s", job_name);
}

/* The library does not expose which descriptor it listens on, but it uses select(). The user's are
 * not close-on-exec. */
void pmix_accept_defer(void)
{
    for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++) {
        int listens = 0;

        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) ==
                0 &&
            listens && fcntl(fd, F_GETFD) == FD_CLOEXEC &&
            setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){INT_MAX}, sizeof(int)) == 0)
            return;
    }
}

/* In a handshake, the namespace is followed by its null, the rank and the library's version. */
static void report_version(const char *from_namespace, size_t bytes)
{
    size_t offset = strlen(namespace) + 1 + sizeof(pmix_rank_t);
    pmix_rank_t rank;
    char version[16];

    if (offset >= bytes)
        return;
    memcpy(&rank, from_namespace + offset - sizeof rank, sizeof rank);
    snprintf(version, sizeof version, "%.*s", (int)(bytes - offset), from_namespace + offset);
    pmix_group_format_set_client(ntohl(rank), version);
}

/* The silence counts from the connection's start, so many silent ones cost no more than one. */
static bool is_client(int fd)
{
    struct tcp_info info = {0};
    char handshake[4096];

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_last_data_recv < SILENCE_MS)
        poll(&(struct pollfd){fd, POLLIN}, 1, SILENCE_MS - (int)info.tcpi_last_data_recv);

    ssize_t bytes = recv(fd, handshake, sizeof handshake, MSG_PEEK | MSG_DONTWAIT);
    const char *found =
        bytes > 0 ? memmem(handshake, (size_t)bytes, namespace, strlen(namespace)) : NULL;

    if (found)
        report_version(found, (size_t)(handshake + bytes - found));
    return found;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int accept(int listener, __SOCKADDR_ARG address,
                                                  socklen_t *restrict length)
{
    int fd = accept4(listener, address, length, 0);

    if (fd < 0 || !namespace[0] || is_client(fd))
        return fd;
    close(fd);
    errno = EAGAIN;
    return -1;
}
