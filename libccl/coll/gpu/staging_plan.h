/* How a call's device buffers are cut into copies, and how much of them is on the host at a time.
 */
#ifndef COLL_GPU_STAGING_PLAN_H
#define COLL_GPU_STAGING_PLAN_H

#include "coll/core/op.h"
#include "device/copy_pipeline.h"

struct staging_plan {
    bool overlaps; /* the algorithm runs while the copies do; if not, it runs between them */
    struct shape input, output;
    size_t chunk_bytes;
    size_t ring_bytes; /* of each row, or 0 if the algorithm needs all of it on the host */
};

/* For a call that has begun. */
struct staging_plan staging_plan_make(const struct op *op);

#endif
