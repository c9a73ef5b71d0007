/* What the files behind protocol.h share: protocol.c moves transfers, and protocol_withdraw.c ends
 * them after a failure. A `void *context` is the protocol. */
#ifndef OFI_PROTOCOL_PRIVATE_H
#define OFI_PROTOCOL_PRIVATE_H

#include "ofi/protocol.h"

/* Releases the operation, and completes or breaks its transfer, if it has one. */
void protocol_finish(struct protocol *protocol, struct operation *operation, int failure);

/* Breaks the transfers that wait for a packet, for credit or for an acknowledgement. */
void protocol_on_lost(void *context, int failure);

/* Whether no tagged message is still to come from the rank. */
bool protocol_is_drained(const struct protocol *protocol, int rank);

void protocol_on_gap(void *context, int rank);
void protocol_cancel_needless_discards(void *context, int rank);

/* The provider has ended a tagged operation after the withdrawal. */
void protocol_end_withdrawn(struct protocol *protocol, struct operation *operation, int failure);

#endif
