/* The one way to wait for other ranks: spin, then yield, then sleep and look for peers that are
 * gone. A rank that shares its CPU does not spin, since the peer that it waits for may need it. */
#ifndef COLL_WAIT_H
#define COLL_WAIT_H

#include "coll/op.h"

/* Advances `op` until it ends or its communicator fails. */
void wait_for(struct op *op);

#endif
