/* Large broadcasts across hosts. Pieces flow from the root through one rank of each host, which
 * passes each on and hands it round its host. The hosts form a chain if there are pieces enough to
 * fill it, so that each sends the data once, and otherwise a binary tree. */
#ifndef COLL_FAR_BROADCAST_H
#define COLL_FAR_BROADCAST_H

#include "coll/far_call.h"

extern const struct far_method FAR_BROADCAST;

#endif
