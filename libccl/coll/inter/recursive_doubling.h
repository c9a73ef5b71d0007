/* Recursive doubling between hosts: how every collective across hosts compares its signatures, and
 * the whole algorithm of a small one. It takes about log2(H) steps, and the same steps whatever the
 * call, so ranks that disagree still exchange packets and find that out.
 *
 * The ranks of a host post their call headers, and their leader, local rank 0, reads them. The
 * leaders combine the signatures, and a small call's data, in the fixed tree
 * (coll/core/reduce_tree.h). Each leader then posts the result. If two ranks disagree, every leader
 * learns of the same two.
 *
 * The data of a reduction is its partial result. That of another call is the inputs of a run of
 * hosts, host by host; the result is an image of all inputs in rank order. */
#ifndef COLL_INTER_RECURSIVE_DOUBLING_H
#define COLL_INTER_RECURSIVE_DOUBLING_H

#include "coll/core/op.h"

/* Without data, a rank's slot is the algorithm's, and so is the factor of its call header in
 * alltoallv. The communicator may have failed. */
void doubling_begin(struct op *op, bool with_data);
enum progress doubling_advance(struct op *op);

#endif
