/* Finds a provider's sockets, which libfabric does not expose. A provider that has sockets watches
 * them with epoll, and /proc lists what an epoll descriptor watches. Where that finds nothing, the
 * sockets stay open across exec, and the probe (ofi/probe.h) cannot count their bytes. */
#ifndef OFI_PROVIDER_FDS_H
#define OFI_PROVIDER_FDS_H

#include "wire/address.h"

/* Visits `wait_fd`, unless it is -1, and all that it watches at any depth. */
void provider_fds_visit(int wait_fd, void (*visit)(int fd, void *context), void *context);

/* Has the kernel hold back connections to the provider's listener at that address until they have
 * sent something. Providers accept any, and never close a silent one. */
void provider_fds_defer_accept(const struct address *address);

#endif
