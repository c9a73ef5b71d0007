/* Algorithm selection, and the life cycle of a call: it is issued, which gives it its sequence
 * number; it begins, which chooses its algorithm from the table; it is advanced; and it ends. */
#ifndef COLL_DISPATCH_H
#define COLL_DISPATCH_H

#include "coll/core/algorithm.h"

/* In the thread that made the call. */
void op_issue(struct op *op, struct onecclComm *comm, const struct call *call);

/* The same for collective #0. Its count is a digest of CCL_TUNING, which the ranks so compare. */
void op_issue_init(struct op *op, struct onecclComm *comm);

/* The entry of CCL_TUNING that applies to the call, or NULL. */
const struct tuning_rule *op_find_rule(const struct op *op);

/* By CCL_TUNING, or else the default. Pure. */
enum algorithm_id op_choose_algorithm(const struct op *op);

/* In whichever thread holds the communicator. A call that has begun must be ended. */
void op_begin(struct op *op);
void op_end(struct op *op);

/* Gives the call to the next algorithm of the table, in place of one that may decline it. */
void op_fall_back(struct op *op);

static inline enum progress op_advance(struct op *op)
{
    enum progress progress = op->algorithm->advance(op);

    if (progress != OP_DECLINED)
        return progress;
    op_fall_back(op);
    return OP_MOVED;
}

/* All of that in the calling thread, on a communicator that has nothing else to do. */
onecclResult_t op_run(struct onecclComm *comm, const struct call *call);

#endif
