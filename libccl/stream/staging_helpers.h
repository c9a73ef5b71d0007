/* Threads on a rank's idle cores, which take parts of the copies and reductions of large staged
 * calls: one core is several times slower than a GPU's bus. The first such call starts them, and
 * they sleep between calls. Thread-safe. */
#ifndef STREAM_STAGING_HELPERS_H
#define STREAM_STAGING_HELPERS_H

#include "coll/core/op.h"

/* How many threads a rank should add to the one that runs the call, if it and its workers may use
 * that many cores. Pure. */
int staging_helpers_count(const struct place *place, const struct cpu_quota *quota, int core_count);

/* For a call on a device's stream, in the thread that made it. NULL if it is too small, or the rank
 * has no core to spare. */
op_sharer *staging_helpers_for(const struct op *op);

/* When the last stream is gone. */
void staging_helpers_join(void);

#endif
