/* The worker threads. The first runs the queued calls, and the others are its crew. One thread at a
 * time may call these. */
#ifndef STREAM_WORKERS_H
#define STREAM_WORKERS_H

#include "stream/worker_plan.h"

/* `lead` is the first worker's life. Returns how many have started, each pinned by the time that
 * this returns. It is an error only if none has, and the plan has some. */
int workers_start(const struct worker_plan *plan, int rank, void (*lead)(void),
                  struct error *error);

/* `lead` must have been told to return. */
void workers_join(void);

#endif
