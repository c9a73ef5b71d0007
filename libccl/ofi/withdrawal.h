/* Gets the callers' memory back from the provider, after protocol_withdraw().
 *
 * libfabric can cancel neither a send nor a receive that a message has matched. Those end by
 * themselves while the peer runs. For the others it takes the first of these that applies:
 *
 *   - No other communicator uses the libfabric endpoint: that is closed, at once.
 *   - The peer's process has ended: nothing will move, so the operation is left in the provider.
 *   - On TCP the silent connections to the peer's host are reset. The other communicators then
 *     verify that they have lost no message there, and fail if they have.
 *   - The libfabric endpoint is closed, which fails all its communicators. */
#ifndef OFI_WITHDRAWAL_H
#define OFI_WITHDRAWAL_H

#include "ofi/shared_endpoint.h"

/* The endpoint is closed after 20 of these. Only tests change it. */
extern int64_t withdrawal_round_ns;

/* With the lock, which it releases meanwhile. Afterwards no transfer is pending. */
void withdrawal_await(struct endpoint *endpoint);

#endif
