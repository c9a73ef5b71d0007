/* The worker threads. The first runs the queued calls, and the others form the helper pool. One
 * thread at a time may call these. */
#ifndef STREAM_WORKERS_H
#define STREAM_WORKERS_H

#include "coll/core/op.h"
#include "stream/worker_plan.h"

/* Returns how many have started, each pinned by the time that this returns. It is an error only if
 * none has, and the plan has some. */
int workers_start(const struct worker_plan *plan, int rank, void (*run_first_worker)(void),
                  struct error *error);

/* `run_first_worker` must have been made to return. */
void workers_join(void);

/* For the thread that runs the queued calls. The workers after the first take parts. */
op_sharer workers_share;

#endif
