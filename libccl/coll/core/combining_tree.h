/* A software combining tree of two levels among the ranks of one host. The ranks of a leaf share an
 * L3 cache and a NUMA node (coll/core/tuning.h). Each counts itself at its leaf, the last of a leaf
 * counts that at the root, and the last there releases all through one cache line. So a round
 * costs a few lines for each leaf that cross between caches, and one futex wake.
 *
 * The last to arrive does a node's work, rather than a fixed leader, because it is the one rank
 * that is sure to be running. No rank waits for another to be scheduled.
 *
 * Each of the calls that can be in flight has counters of its own. A round is released from within
 * its call, and the next call cannot complete without that rank, so releases are in order. */
#ifndef COLL_CORE_COMBINING_TREE_H
#define COLL_CORE_COMBINING_TREE_H

#include "coll/core/sync.h"

/* Counts this rank, whose header is posted. Returns whether it is the last of its leaf, in which
 * case it has compared the leaf's calls, and must go on to the root. */
bool tree_arrive_at_leaf(const struct op *op, enum tree_round round);

/* The same for its leaf among all. The last must release the round. */
bool tree_arrive_at_root(const struct op *op, enum tree_round round);

/* Publishes all that any rank wrote before it arrived, and that this one has written since. */
void tree_release(const struct op *op, enum tree_round round);

#endif
