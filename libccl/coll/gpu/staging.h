/* Host staging for a call on a device's stream. It waits for the stream's earlier work, and then
 * runs the ordinary algorithm on pinned bounce buffers for whichever buffers are on the device. So
 * the other ranks cannot tell, and the result has the same bits as on the host.
 *
 * These take the place of op_begin(), op_advance() and op_end(). */
#ifndef COLL_GPU_STAGING_H
#define COLL_GPU_STAGING_H

#include "coll/gpu/staging_plan.h"
#include "device/copy_pipeline.h"
#include "device/device.h"

enum staged_buffer {
    BUFFER_FACTOR,
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_COUNT,
};

enum staging_phase {
    STAGING_ON_DEVICE, /* the algorithm takes device buffers, unless it declines */
    STAGING_PREPARING,
    STAGING_AWAITING_STREAM,
    STAGING_FETCHING, /* what the algorithm needs before it starts */
    STAGING_RUNNING,
    STAGING_DELIVERING, /* the algorithm has ended */
};

/* Its owner sets `device`, and zeros the rest. */
struct staging {
    struct device *device;
    uint64_t event;
    bool lacks_event; /* `error` says why */
    enum staging_phase phase;
    const void *factor_source;
    struct staging_plan plan;
    struct copy_pipeline copies[BUFFER_COUNT];
    struct pinned *pinned; /* holds all bounce buffers */
    struct watermark watermark;
    struct error error;
};

/* In the thread that made the call, which is to begin after what is on the stream by now. `earlier`
 * is NULL, or has just recorded its event, which may then serve both. A failure shows later. */
void staging_record_event(struct staging *staging, const struct staging *earlier);

void staging_begin(struct staging *staging, struct op *op);
enum progress staging_advance(struct staging *staging, struct op *op);

/* After a failure it waits for the copies that are under way, unless they hang. Returns false,
 * to be called again, if the call is blocked until a peer has finished with its buffers. */
bool staging_end(struct staging *staging, struct op *op);

#endif
