/* Chooses the algorithm for a collective, and runs it. */
#ifndef COLL_COLLECTIVE_H
#define COLL_COLLECTIVE_H

#include "coll/op.h"

/* Prepares `op`, as the communicator's next collective. */
void collective_prepare(struct op *op, struct onecclComm *comm, const struct call *call);

/* Runs a collective to its end in the calling thread. */
onecclResult_t collective_run(struct onecclComm *comm, const struct call *call);

#endif
