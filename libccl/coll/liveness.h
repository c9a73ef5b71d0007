/* Whether another rank of a communicator can still do its part. A stopped rank can. */
#ifndef COLL_LIVENESS_H
#define COLL_LIVENESS_H

#include "coll/comm.h"

/* Its rank in cclrun's job, or -1 if that is not known. */
int liveness_world_rank(const struct onecclComm *comm, int rank);

/* Whether it has left, or ended, or ended before it came. Costs a system call. */
bool liveness_is_gone(const struct onecclComm *comm, int rank);

/* Says that a rank which is gone is needed for `call`. */
void liveness_explain(const struct onecclComm *comm, int rank, const char *call,
                      struct error *cause);

#endif
