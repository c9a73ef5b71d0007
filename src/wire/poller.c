#include "wire/poller.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

int poller_open(struct poller *poller, struct error *error)
{
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    poller->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (poller->fd < 0 || poller->timer_fd < 0 || poller_add(poller, poller->timer_fd) < 0)
        return error_errno(error, "cannot watch sockets");
    return 0;
}

void poller_close(struct poller *poller)
{
    if (poller->fd >= 0)
        close(poller->fd);
    if (poller->timer_fd >= 0)
        close(poller->timer_fd);
}

int poller_add(const struct poller *poller, int socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};

    return epoll_ctl(poller->fd, EPOLL_CTL_ADD, socket, &event);
}

void poller_remove(const struct poller *poller, int socket)
{
    epoll_ctl(poller->fd, EPOLL_CTL_DEL, socket, NULL);
}

void poller_set_deadline(const struct poller *poller, int64_t deadline_ns)
{
    struct itimerspec time = {.it_value = clock_timespec(deadline_ns)};

    timerfd_settime(poller->timer_fd, TFD_TIMER_ABSTIME, &time, NULL);
}

int poller_find_ready(const struct poller *poller, int sockets[POLLER_BATCH])
{
    struct epoll_event events[POLLER_BATCH];
    int event_count = epoll_wait(poller->fd, events, POLLER_BATCH, 0);
    int count = 0;

    for (int i = 0; i < event_count; i++)
        if (events[i].data.fd != poller->timer_fd)
            sockets[count++] = events[i].data.fd;
    return count;
}
