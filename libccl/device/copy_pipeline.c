#include "device/copy_pipeline.h"

#include <poll.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"

static size_t chunk_end(const struct copy_pipeline *pipeline, size_t begin)
{
    return MIN(begin + pipeline->chunk_bytes, pipeline->shape.row_bytes);
}

static uint64_t *copy_id_of(struct copy_pipeline *pipeline, size_t begin)
{
    return &pipeline->copy_ids[begin / pipeline->chunk_bytes % COPY_PIPELINE_DEPTH];
}

static int query_copy(const struct copy_pipeline *pipeline, uint64_t copy_id, struct error *error)
{
    return pipeline->accel->runtime->query_copy(pipeline->accel, pipeline->direction, copy_id,
                                                error);
}

/* What a chunk covers of one row. */
struct piece {
    size_t row, row_end; /* of the next row to look at, and where the one before it ends */
    size_t at, bytes;    /* in the buffer */
    char *bounce;
};

/* Goes on to the next row that reaches into the chunk at `begin`. The piece starts as zeros. */
static bool next_piece(const struct copy_pipeline *pipeline, size_t begin, struct piece *piece)
{
    const struct shape *shape = &pipeline->shape;

    while (piece->row_end < shape->bytes) {
        size_t row = piece->row++;
        size_t bytes = shape->counts ? shape->counts[row] * shape->unit_bytes : shape->row_bytes;

        piece->at = piece->row_end + begin;
        piece->row_end = MIN(piece->row_end + bytes, shape->bytes);
        if (piece->at < piece->row_end) {
            piece->bytes = MIN(pipeline->chunk_bytes, piece->row_end - piece->at);
            piece->bounce = bounce_view_at(&pipeline->bounce, row, begin);
            return true;
        }
    }
    return false;
}

static int issue_chunk(struct copy_pipeline *pipeline, struct error *error)
{
    size_t begin = pipeline->issued;
    bool to_host = pipeline->direction == ACCEL_TO_HOST;

    for (struct piece piece = {0}; next_piece(pipeline, begin, &piece);) {
        char *host = piece.bounce, *device = pipeline->buffer + piece.at;
        uint64_t copy_id;

        if (pipeline->pageable && !to_host)
            memcpy(host, pipeline->pageable + piece.at, piece.bytes);
        if (pipeline->accel->runtime->copy(pipeline->accel, pipeline->direction,
                                           to_host ? host : device, to_host ? device : host,
                                           piece.bytes, &copy_id, error) < 0)
            return -1;
        pipeline->last_copy_id = copy_id;
        pipeline->is_busy = true;
    }
    *copy_id_of(pipeline, begin) = pipeline->last_copy_id;
    pipeline->issued = chunk_end(pipeline, begin);
    return 0;
}

static void retire_chunk(struct copy_pipeline *pipeline)
{
    if (pipeline->pageable && pipeline->direction == ACCEL_TO_HOST)
        for (struct piece piece = {0}; next_piece(pipeline, pipeline->completed, &piece);)
            memcpy(pipeline->pageable + piece.at, piece.bounce, piece.bytes);
    pipeline->completed = chunk_end(pipeline, pipeline->completed);
}

static bool can_issue_chunk(const struct copy_pipeline *pipeline, size_t limit)
{
    return pipeline->issued < pipeline->shape.row_bytes &&
           chunk_end(pipeline, pipeline->issued) <= limit &&
           pipeline->issued - pipeline->completed < COPY_PIPELINE_DEPTH * pipeline->chunk_bytes;
}

int copy_pipeline_advance(struct copy_pipeline *pipeline, size_t limit, struct error *error)
{
    int has_progressed = 0;

    if (pipeline->is_busy) {
        has_progressed = query_copy(pipeline, *copy_id_of(pipeline, pipeline->completed), error);
        if (has_progressed < 0)
            return -1;
        if (has_progressed)
            retire_chunk(pipeline);
        pipeline->is_busy = pipeline->completed < pipeline->issued;
    }
    for (; can_issue_chunk(pipeline, limit); has_progressed = 1)
        if (issue_chunk(pipeline, error) < 0)
            return -1;
    return has_progressed;
}

enum drain_result copy_pipeline_drain(struct copy_pipeline *pipeline, int64_t deadline_ns)
{
    struct error ignored;

    while (pipeline->is_busy) {
        int is_complete = query_copy(pipeline, pipeline->last_copy_id, &ignored);

        if (is_complete < 0)
            return DRAIN_FAILED;
        if (is_complete)
            pipeline->is_busy = false;
        else if (clock_now_ns() >= deadline_ns)
            return DRAIN_TIMED_OUT;
        else
            poll(NULL, 0, 1);
    }
    return DRAIN_DONE;
}
