/* Pipelined copy of one buffer between a device and a pinned bounce buffer, with several chunks
 * in flight.
 *
 * As in a 2D copy, the buffer consists of rows. A chunk covers the same range of every row,
 * because that is the order in which collectives process their blocks, so all offsets here are
 * within a row. A zeroed pipeline has nothing to copy.
 *
 * The bounce buffer of a row may be a ring. Its owner then either works on the ring, or has the
 * pipeline copy each chunk between the ring and a whole buffer in pageable memory. */
#ifndef DEVICE_COPY_PIPELINE_H
#define DEVICE_COPY_PIPELINE_H

#include "device/bounce_view.h"
#include "driver/accel.h"

enum {
    COPY_PIPELINE_DEPTH = 4 /* chunks in flight */
};

/* The rows lie one after another. A buffer that is not used has no bytes. */
struct shape {
    size_t bytes;
    size_t row_bytes; /* of the longest row */
    size_t row_count;
    /* The length of each row in units, or NULL if only the last may be shorter. */
    const size_t *counts;
    size_t unit_bytes;
};

struct copy_pipeline {
    /* Set by the owner. A ring holds a whole number of chunks. */
    struct accel *accel;
    enum accel_direction direction;
    char *buffer; /* on the device */
    struct shape shape;
    size_t chunk_bytes;
    struct bounce_view bounce;
    char *pageable; /* laid out as `buffer`, or NULL */

    size_t issued, completed;
    uint64_t copy_ids[COPY_PIPELINE_DEPTH]; /* of each chunk's last copy */
    uint64_t last_copy_id;
    bool is_busy; /* that copy has not been seen to complete */
};

/* Retires completed chunks, and issues those that end at or before `limit`. Returns 1 if
 * there were any, 0 if not, or -1. It does not wait. */
int copy_pipeline_advance(struct copy_pipeline *pipeline, size_t limit, struct error *error);

static inline bool copy_pipeline_is_done(const struct copy_pipeline *pipeline)
{
    return pipeline->completed == pipeline->shape.row_bytes;
}

enum drain_result {
    DRAIN_DONE,
    DRAIN_FAILED, /* the device cannot report its state */
    DRAIN_TIMED_OUT,
};

/* Waits for the copies in flight, when a call fails. */
enum drain_result copy_pipeline_drain(struct copy_pipeline *pipeline, int64_t deadline_ns);

#endif
