/* One descriptor that stands for several sockets and a deadline. With it a door or a dial fits into
 * any event loop as a single descriptor, and can also be waited for with poll(). */
#ifndef WIRE_POLLER_H
#define WIRE_POLLER_H

#include <stdint.h>

#include "base/error.h"

enum {
    POLLER_PENDING = -2 /* from a step that has no socket to give yet */
};

struct poller {
    int fd;
    int timer_fd;
};

/* Close it after an error too. Closing changes nothing for a process that shares it by fork(). */
int poller_open(struct poller *poller, struct error *error);
void poller_close(struct poller *poller);

/* The poller is readable while the socket is. Remove a socket before closing it. */
int poller_add(const struct poller *poller, int socket);
void poller_remove(const struct poller *poller, int socket);

/* It is also readable from this time of clock_now_ns() on. 0 is never. */
void poller_set_deadline(const struct poller *poller, int64_t deadline_ns);

/* Fills `sockets` with some that are readable, without waiting, and returns how many. */
enum {
    POLLER_BATCH = 32
};
int poller_find_ready(const struct poller *poller, int sockets[POLLER_BATCH]);

#endif
