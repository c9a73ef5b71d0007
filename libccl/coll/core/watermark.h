/* Flow control between an algorithm and GPU staging, whose buffers are still being copied from the
 * device or back to it. Both sides count bytes of each row: a block, or across hosts a slice. One
 * thread runs both, so nothing here is atomic. */
#ifndef COLL_CORE_WATERMARK_H
#define COLL_CORE_WATERMARK_H

#include <stdbool.h>

#include "device/bounce_view.h"

struct watermark {
    size_t open; /* up to here the input has arrived, and the output has room */
    size_t done; /* up to here the algorithm needs the input no more, and the output is final */
    size_t row_bytes;                 /* of the longest row */
    struct bounce_view input, output; /* the pipeline's view of the buffers, which may be rings */
};

/* A call on host memory has no watermark. */
static inline bool watermark_admits(const struct watermark *watermark, size_t end)
{
    return !watermark || end <= watermark->open;
}

static inline bool watermark_has_input_ring(const struct watermark *watermark)
{
    return watermark && watermark->input.ring_bytes;
}

static inline bool watermark_has_output_ring(const struct watermark *watermark)
{
    return watermark && watermark->output.ring_bytes;
}

static inline char *watermark_locate(const struct watermark *watermark,
                                     const struct bounce_view *view, size_t at)
{
    return bounce_view_at(view, at / watermark->row_bytes, at % watermark->row_bytes);
}

static inline void watermark_report(struct watermark *watermark, size_t done)
{
    if (watermark)
        watermark->done = done;
}

#endif
