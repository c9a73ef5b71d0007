#include "coll/inter/call_buffers.h"

#include "base/array.h"

/* The output is first, so that a call in place is registered once, and for writing. */
enum {
    OUTPUT,
    INPUT,
    FIRST_SCRATCH,
};

_Static_assert(FIRST_SCRATCH + SCRATCH_COUNT == HOST_MAP_BUFFERS, "each has a place");

static size_t blocks_bytes(const struct op *op, const size_t *counts)
{
    size_t count = 0;

    if (!counts)
        return op->block_bytes * (size_t)op->comm->size;
    for (int rank = 0; rank < op->comm->size; rank++)
        count += counts[rank];
    return count * element_bytes(op->call.type);
}

static size_t rings_bytes(const struct op *op, const struct bounce_view *view)
{
    return howmany(op->block_bytes, op->watermark->row_bytes) * view->ring_bytes;
}

static size_t input_bytes(const struct op *op)
{
    if (watermark_has_input_ring(op->watermark))
        return rings_bytes(op, &op->watermark->input);
    if (op->call.kind == CALL_ALLGATHERV)
        return op->call.recv_counts[op->comm->rank] * element_bytes(op->call.type);
    return op_traits(op)->scatters ? blocks_bytes(op, op->call.send_counts) : op->block_bytes;
}

static size_t output_bytes(const struct op *op)
{
    if (watermark_has_output_ring(op->watermark))
        return rings_bytes(op, &op->watermark->output);
    return op_traits(op)->gathers ? blocks_bytes(op, op->call.recv_counts) : op->block_bytes;
}

static void forget(struct host_map *host_map, struct call_buffer *buffer)
{
    if (buffer->region)
        endpoint_deregister(host_map->endpoint, buffer);
    *buffer = (struct call_buffer){0};
}

static void describe_buffers(const struct op *op)
{
    struct host_map *host_map = op->comm->host_map;
    struct call_buffer *buffers = host_map->buffers;

    if (!host_map->has_buffers && op_has_output(op))
        buffers[OUTPUT] = (struct call_buffer){op->call.recv, output_bytes(op), true};
    if (!host_map->has_buffers && op_has_input(op))
        buffers[INPUT] = (struct call_buffer){(char *)op->call.send, input_bytes(op), false};
    host_map->has_buffers = true;

    /* Scratch memory that has been allocated anew during the call has another size. */
    for (int kind = 0; kind < SCRATCH_COUNT; kind++) {
        const struct scratch *scratch = &op->comm->scratch[kind];
        struct call_buffer *buffer = &buffers[FIRST_SCRATCH + kind];

        if (buffer->bytes != scratch->bytes) {
            forget(host_map, buffer);
            *buffer = (struct call_buffer){scratch->memory, scratch->bytes, true};
        }
    }
}

static bool contains(const struct call_buffer *buffer, const char *data, size_t bytes)
{
    return bytes <= buffer->bytes &&
           (uintptr_t)data - (uintptr_t)buffer->data <= buffer->bytes - bytes;
}

struct call_buffer *call_buffers_find(const struct op *op, const char *data, size_t bytes)
{
    struct call_buffer *buffers = op->comm->host_map->buffers;

    describe_buffers(op);
    for (int i = 0; i < HOST_MAP_BUFFERS; i++)
        if (contains(&buffers[i], data, bytes))
            return &buffers[i];
    return NULL;
}

void call_buffers_release(struct host_map *host_map)
{
    for (int i = 0; i < HOST_MAP_BUFFERS; i++)
        forget(host_map, &host_map->buffers[i]);
    host_map->has_buffers = false;
}
