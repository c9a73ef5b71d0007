#include "ofi/provider_fds.h"

#include <dirent.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel allows no cycle of epoll descriptors, and only a few levels. */
// NOLINTNEXTLINE(misc-no-recursion)
void provider_fds_visit(int wait_fd, void (*visit)(int fd, void *context), void *context)
{
    char line[256];
    struct stat status;

    if (wait_fd < 0 || fstat(wait_fd, &status) < 0)
        return;
    visit(wait_fd, context);
    snprintf(line, sizeof line, "/proc/thread-self/fdinfo/%d", wait_fd);

    FILE *file = S_ISSOCK(status.st_mode) ? NULL : fopen(line, "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        const char *inode = strstr(line, " ino:");

        if (strncmp(line, "tfd:", 4) != 0 || !inode)
            continue;

        /* An epoll entry outlives its number if a copy of the file is open elsewhere, so the number
         * counts only while it names the same inode. */
        int watched = (int)strtol(line + 4, NULL, 10);
        if (watched != wait_fd && fstat(watched, &status) == 0 &&
            status.st_ino == strtoull(inode + 5, NULL, 16))
            provider_fds_visit(watched, visit, context);
    }
    fclose(file);
}

static bool listens_at(int fd, const struct address *address)
{
    struct address own;
    int listens = 0;

    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    return listens && address_of_socket(fd, &own) == 0 && address_equal(&own, address) &&
           address_port(&own) == address_port(address);
}

/* The listener of a layered provider is not among what its CQ's descriptor watches. The kernel
 * shortens the time to several hours. */
void provider_fds_defer_accept(const struct address *address)
{
    DIR *directory = opendir("/proc/thread-self/fd");

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (listens_at(fd, address))
            setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){INT_MAX}, sizeof(int));
    }
    closedir(directory);
}
