/* cclCommShrink: a split (split.h) whose allgather is the agreement protocol (agreement.h), so that
 * it needs no collective of the parent. It is repeated until the survivors decide on one. */
#ifndef BOOTSTRAP_SHRINK_H
#define BOOTSTRAP_SHRINK_H

#include "coll/core/comm.h"

/* `exclude` has valid ranks, and not our own. A failure has been logged. */
onecclResult_t shrink_run(struct onecclComm *parent, const int *exclude, int exclude_count,
                          struct onecclComm **survivors, struct error *error);

/* Returns false unless the last shrink of the communicator has succeeded. */
bool shrink_list_survivors(const struct onecclComm *parent, int *ranks);

#endif
