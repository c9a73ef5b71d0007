#include "coll/gpu/staging_plan.h"

#include "base/array.h"
#include "coll/core/algorithm.h"
#include "coll/core/extent.h"

static struct shape even_rows(size_t bytes, size_t row_bytes)
{
    return (struct shape){bytes, MIN(bytes, row_bytes), howmany(bytes, row_bytes)};
}

/* A row for each rank, or without counts just one. */
static struct shape uneven_rows(const struct op *op, size_t bytes, const size_t *counts)
{
    struct shape shape = {bytes, 0, (size_t)op->comm->size, counts, element_bytes(op->call.type)};

    if (!counts)
        return (struct shape){bytes, bytes, 1};
    for (size_t row = 0; row < shape.row_count; row++)
        shape.row_bytes = MAX(shape.row_bytes, counts[row] * shape.unit_bytes);
    return shape;
}

struct staging_plan staging_plan_make(const struct op *op)
{
    const struct call *call = &op->call;
    struct extent extent = extent_of(op->comm, call);
    size_t input = op_has_input(op) ? extent.input * element_bytes(call->type) : 0;
    size_t output = op_has_output(op) ? extent.output * element_bytes(call->type) : 0;
    size_t larger = MAX(input, output);
    size_t most = op->comm->tuning.staging_chunk_bytes;
    struct staging_plan whole = {false, {input, input, 1}, {output, output, 1}, most};

    if (larger <= STAGING_MIN_COPY_BYTES || !op->algorithm->access)
        return whole;

    struct access_pattern access = op->algorithm->access(op);
    if (access.row_bytes == 0)
        return whole;

    bool is_vcoll = op_traits(op)->is_vcoll;
    struct staging_plan plan = {
        true,
        is_vcoll ? uneven_rows(op, input, call->send_counts) : even_rows(input, access.row_bytes),
        is_vcoll ? uneven_rows(op, output, call->recv_counts) : even_rows(output, access.row_bytes),
    };
    size_t rows = MAX(plan.input.row_count, plan.output.row_count);
    size_t longest = MAX(plan.input.row_bytes, plan.output.row_bytes);
    size_t chunk = MAX(MIN(larger / STAGING_WANTED_CHUNKS, most) / rows, STAGING_MIN_COPY_BYTES);

    plan.chunk_bytes = roundup(chunk, access.step_bytes ?: LINE_BYTES);
    if (plan.chunk_bytes >= longest)
        return whole;
    /* A view of whole rows needs them to be of one length. */
    if (access.step_bytes && (is_vcoll || COPY_PIPELINE_DEPTH * plan.chunk_bytes < longest))
        plan.ring_bytes = COPY_PIPELINE_DEPTH * plan.chunk_bytes;
    return plan;
}
