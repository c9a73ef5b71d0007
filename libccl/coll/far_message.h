/* Send and receive between hosts: one transfer, which is matched by the message's number and
 * carries the send's signature. */
#ifndef COLL_FAR_MESSAGE_H
#define COLL_FAR_MESSAGE_H

#include "coll/op.h"

enum progress far_message_advance(struct op *op);

/* The communicator has failed: the transfer may not touch the caller's buffer any more. */
void far_message_withdraw(struct op *op);

#endif
