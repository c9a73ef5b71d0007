#include "coll/gpu/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/clock.h"
#include "coll/dispatch.h"
#include "coll/gpu/cuda_ipc.h"
#include "coll/gpu/device_error.h"

/* For copies of some MiB, on a bus that other processes keep busy. */
static const int64_t DRAIN_TIMEOUT_NS = NS_PER_SECOND;

void staging_record_event(struct staging *staging, const struct staging *earlier)
{
    struct accel *accel = staging->device->accel;

    if (earlier && earlier->device == staging->device && !earlier->lacks_event)
        staging->event = earlier->event;
    else
        staging->lacks_event =
            accel->runtime->record_event(accel, &staging->event, &staging->error) < 0;
}

/* The factor may be the result of the stream's earlier work, so it is not read yet. */
void staging_begin(struct staging *staging, struct op *op)
{
    struct accel *accel = staging->device->accel;
    const void *factor = op->call.factor_source;

    staging->factor_source = factor;
    op->call.factor_source = NULL;
    /* A factor that is on the device must be copied down. */
    if (!staging->lacks_event &&
        (!factor || accel->runtime->is_device_memory(accel, factor, &staging->error) == 0))
        op->accel = accel;
    op_begin(op);
    staging->phase =
        op->accel && op->algorithm->takes_device_buffers ? STAGING_ON_DEVICE : STAGING_PREPARING;
}

static enum progress block(struct op *op, enum device_wait what)
{
    op->await = (struct await){AWAIT_DEVICE, what, op->comm->local_rank};
    return OP_BLOCKED;
}

/* Sets up a copy pipeline for each buffer that is on the device. Each query is a driver call. */
static int find_device_buffers(struct staging *staging, const struct op *op)
{
    struct accel *accel = staging->device->accel;
    size_t factor_bytes = staging->factor_source ? element_bytes(op->call.type) : 0;
    const void *buffers[BUFFER_COUNT] = {staging->factor_source, op->call.send, op->call.recv};
    struct shape shapes[BUFFER_COUNT] = {
        {factor_bytes, factor_bytes, 1}, staging->plan.input, staging->plan.output};
    const void *asked = NULL;
    int is_on_device = 0;

    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        if (shapes[buffer].bytes == 0)
            continue;
        if (buffers[buffer] != asked)
            is_on_device =
                accel->runtime->is_device_memory(accel, buffers[buffer], &staging->error);
        asked = buffers[buffer];
        if (is_on_device < 0)
            return -1;
        if (is_on_device)
            staging->copies[buffer] = (struct copy_pipeline){
                .accel = accel,
                .direction = buffer == BUFFER_OUTPUT ? ACCEL_TO_DEVICE : ACCEL_TO_HOST,
                .buffer = (char *)buffers[buffer],
                .shape = shapes[buffer],
                .chunk_bytes = staging->plan.chunk_bytes,
                .bounce.ring_bytes = buffer == BUFFER_FACTOR ? 0 : staging->plan.ring_bytes,
            };
    }
    return 0;
}

static size_t bounce_bytes(const struct copy_pipeline *copy)
{
    size_t ring_bytes = copy->bounce.ring_bytes;

    return ring_bytes ? copy->shape.row_count * ring_bytes : roundup(copy->shape.bytes, LINE_BYTES);
}

static size_t all_bounce_bytes(const struct staging *staging)
{
    size_t bytes = 0;

    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        bytes += bounce_bytes(&staging->copies[buffer]);
    return bytes;
}

/* Whole buffers that are too large to pin go into pageable memory, by way of pinned rings. */
static int allocate_pageable_buffers(struct staging *staging, size_t most_pinned_bytes)
{
    if (staging->plan.ring_bytes || all_bounce_bytes(staging) <= most_pinned_bytes)
        return 0;
    for (int buffer = BUFFER_INPUT; buffer <= BUFFER_OUTPUT; buffer++) {
        struct copy_pipeline *copy = &staging->copies[buffer];
        size_t bytes = copy->shape.bytes, ring_bytes = COPY_PIPELINE_DEPTH * copy->chunk_bytes;

        if (copy->shape.row_bytes <= ring_bytes)
            continue;

        void *memory =
            mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return error_errno(&staging->error, "cannot allocate %zu bytes of host memory", bytes);
        madvise(memory, bytes, MADV_HUGEPAGE);
        copy->pageable = memory;
        copy->bounce.ring_bytes = ring_bytes;
    }
    return 0;
}

static int allocate_bounce_buffers(struct staging *staging)
{
    size_t bytes = all_bounce_bytes(staging);

    if (bytes == 0)
        return 0;
    staging->pinned = device_acquire_pinned(staging->device, bytes, &staging->error);
    if (!staging->pinned)
        return -1;

    char *next = staging->pinned->memory;
    for (struct copy_pipeline *copy = staging->copies; copy < staging->copies + BUFFER_COUNT;
         copy++) {
        copy->bounce.base = next;
        copy->bounce.stride = copy->bounce.ring_bytes ?: copy->shape.row_bytes;
        next += bounce_bytes(copy);
    }
    return 0;
}

/* Where the algorithm finds a buffer. */
static struct bounce_view view_of(const struct copy_pipeline *copy, const char *buffer,
                                  struct shape shape)
{
    if (copy->shape.bytes && !copy->pageable)
        return copy->bounce;
    return (struct bounce_view){copy->pageable ?: (char *)buffer, shape.row_bytes};
}

/* Points the call at the bounce buffers. */
static enum progress prepare(struct staging *staging, struct op *op)
{
    struct copy_pipeline *copies = staging->copies;
    struct watermark *watermark = &staging->watermark;
    bool keeps_input =
        op->call.kind == CALL_BROADCAST && op_has_input(op) && op->call.send == op->call.recv;

    while (op->algorithm->may_decline)
        op_fall_back(op);
    staging->plan = staging_plan_make(op);
    if (keeps_input)
        staging->plan.output = (struct shape){0};
    if (staging->lacks_event || find_device_buffers(staging, op) < 0)
        return device_call_fail(op, onecclFailureGPU, &staging->error);
    if (allocate_pageable_buffers(staging, op->comm->tuning.pinned_bytes) < 0)
        return device_call_fail(op, onecclAllocFailureCPU, &staging->error);
    /* A device that is lost also refuses to allocate. */
    if (allocate_bounce_buffers(staging) < 0)
        return device_call_fail(op,
                                staging->error.kind == ERROR_GPU_OUT_OF_MEMORY
                                    ? onecclAllocFailureGPU
                                    : onecclFailureGPU,
                                &staging->error);

    watermark->input = view_of(&copies[BUFFER_INPUT], op->call.send, staging->plan.input);
    watermark->output = keeps_input
                            ? watermark->input
                            : view_of(&copies[BUFFER_OUTPUT], op->call.recv, staging->plan.output);
    watermark->row_bytes = MAX(staging->plan.input.row_bytes, staging->plan.output.row_bytes);
    op->call.send = watermark->input.base;
    op->call.recv = watermark->output.base;
    if (staging->plan.overlaps &&
        (copies[BUFFER_INPUT].shape.bytes || copies[BUFFER_OUTPUT].shape.bytes))
        op->watermark = watermark;
    if (copies[BUFFER_FACTOR].shape.bytes)
        staging->factor_source = copies[BUFFER_FACTOR].bounce.base;
    staging->phase = STAGING_AWAITING_STREAM;
    return OP_MOVED;
}

static enum progress await_stream(struct staging *staging, struct op *op, enum staging_phase next)
{
    struct accel *accel = staging->device->accel;
    int is_complete = accel->runtime->query_event(accel, staging->event, &staging->error);

    if (is_complete < 0)
        return device_call_fail(op, onecclFailureGPU, &staging->error);
    if (!is_complete)
        return block(op, DEVICE_WAIT_STREAM);
    staging->phase = next;
    return OP_MOVED;
}

static void read_factor(const struct staging *staging, struct op *op)
{
    if (staging->factor_source)
        memcpy(&op->call.factor, staging->factor_source, element_bytes(op->call.type));
}

/* How far a buffer may be filled, when it has been emptied up to `emptied`. In a V form the
 * algorithm may go on past the end of our rows. */
static size_t room_in(const struct copy_pipeline *copy, size_t emptied)
{
    size_t end = emptied + copy->bounce.ring_bytes;

    return copy->bounce.ring_bytes && !copy->pageable && end < copy->shape.row_bytes ? end
                                                                                     : SIZE_MAX;
}

/* Returns as copy_pipeline_advance() does. */
static int fetch(struct staging *staging, struct op *op)
{
    struct copy_pipeline *factor = &staging->copies[BUFFER_FACTOR],
                         *input = &staging->copies[BUFFER_INPUT];
    const struct copy_pipeline *output = &staging->copies[BUFFER_OUTPUT];
    int has_moved = copy_pipeline_advance(factor, SIZE_MAX, &staging->error);

    if (has_moved >= 0)
        has_moved |=
            copy_pipeline_advance(input, room_in(input, staging->watermark.done), &staging->error);
    if (has_moved < 0)
        return -1;
    staging->watermark.open = MIN(copy_pipeline_is_done(input) ? SIZE_MAX : input->completed,
                                  room_in(output, output->completed));
    if (staging->phase == STAGING_FETCHING && copy_pipeline_is_done(factor) &&
        (op->watermark || copy_pipeline_is_done(input))) {
        read_factor(staging, op);
        staging->phase = STAGING_RUNNING;
    }
    return has_moved;
}

static bool is_copying(const struct staging *staging)
{
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        if (staging->copies[buffer].is_busy)
            return true;
    return false;
}

/* If the watermark holds the algorithm up, a copy is in flight; so without one, op->await is right.
 */
static enum progress move(struct staging *staging, struct op *op)
{
    struct copy_pipeline *output = &staging->copies[BUFFER_OUTPUT];
    int has_moved = fetch(staging, op);

    if (has_moved >= 0 && staging->phase == STAGING_RUNNING) {
        size_t done = staging->watermark.done;
        enum progress progress = op_advance(op);

        if (comm_state(op->comm) != onecclSuccess)
            return OP_ENDED;
        if (progress == OP_ENDED)
            staging->phase = STAGING_DELIVERING;
        has_moved |= progress != OP_BLOCKED || staging->watermark.done != done;
    }

    bool has_ended = staging->phase == STAGING_DELIVERING;
    if (has_moved >= 0)
        has_moved |= copy_pipeline_advance(output, has_ended ? SIZE_MAX : staging->watermark.done,
                                           &staging->error);
    if (has_moved < 0)
        return device_call_fail(op, onecclFailureGPU, &staging->error);
    if (has_ended && copy_pipeline_is_done(output))
        return OP_ENDED;
    if (has_moved)
        return OP_MOVED;
    return is_copying(staging) ? block(op, DEVICE_WAIT_COPY) : OP_BLOCKED;
}

static enum progress run_on_device(struct staging *staging, struct op *op)
{
    if (!op->is_posted) {
        enum progress progress = await_stream(staging, op, STAGING_ON_DEVICE);

        if (progress != OP_MOVED)
            return progress;
        read_factor(staging, op);
    }

    enum progress progress = op_advance(op);
    if (!op->algorithm->takes_device_buffers)
        staging->phase = STAGING_PREPARING;
    return progress;
}

enum progress staging_advance(struct staging *staging, struct op *op)
{
    switch (staging->phase) {
    case STAGING_ON_DEVICE:
        return run_on_device(staging, op);
    case STAGING_PREPARING:
        return prepare(staging, op);
    case STAGING_AWAITING_STREAM:
        return await_stream(staging, op, STAGING_FETCHING);
    default:
        return move(staging, op);
    }
}

static enum drain_result drain(struct staging *staging)
{
    int64_t deadline_ns = clock_now_ns() + DRAIN_TIMEOUT_NS;
    enum drain_result worst = DRAIN_DONE;

    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        enum drain_result drained = copy_pipeline_drain(&staging->copies[buffer], deadline_ns);

        worst = MAX(worst, drained);
    }
    return worst;
}

static void release_host_buffers(struct staging *staging, const struct op *op)
{
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        if (staging->copies[buffer].pageable)
            munmap(staging->copies[buffer].pageable, staging->copies[buffer].shape.bytes);
    if (!staging->pinned)
        return;

    enum drain_result drained = is_copying(staging) ? drain(staging) : DRAIN_DONE;
    if (drained == DRAIN_DONE) {
        device_release_pinned(staging->device, staging->pinned);
    } else if (drained == DRAIN_FAILED) {
        op->comm->state = onecclFailureGPU; /* the device cannot tell what it still copies */
        device_free_pinned(staging->device, staging->pinned);
    } else {
        device_call_abandon(op, "a copy");
        device_leak_pinned(staging->device, staging->pinned);
    }
}

/* The host's buffers are released last, since only op_end() takes them away from the fabric. */
bool staging_end(struct staging *staging, struct op *op)
{
    if (staging->phase == STAGING_ON_DEVICE && !ipc_end(op)) {
        block(op, DEVICE_WAIT_KERNEL);
        return false;
    }
    op_end(op);
    release_host_buffers(staging, op);
    return true;
}
