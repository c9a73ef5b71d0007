#include "coll/gpu/cuda_ipc_plan.h"

#include <assert.h>

#include "base/array.h"

static_assert(sizeof(struct ipc_post) <= SLOT_BYTES, "a post fits in a slot");

static bool is_all_to_all(const struct op *op)
{
    return op_traits(op)->scatters && op_traits(op)->gathers;
}

int ipc_row_count(const struct op *op, enum ipc_side side)
{
    bool has_rows = side == SIDE_INPUT ? op_traits(op)->scatters : op_traits(op)->gathers;

    return has_rows ? op->comm->size : 1;
}

/* Of a V form. */
static size_t row_bytes_of(const struct op *op, int rank, enum ipc_side side, int row)
{
    size_t count = side == SIDE_INPUT ? ipc_post_of(op, rank)->send_counts[row]
                                      : ipc_post_of(op, row)->send_counts[rank];

    return count * element_bytes(op->call.type);
}

/* An alltoall in place would overwrite what it has yet to read, so it reads a copy. */
static bool overwrites_input(const struct op *op, const struct ipc_post *post)
{
    const struct ipc_buffer *buffers = post->buffers;

    return is_all_to_all(op) && op->comm->size > 1 && buffers[SIDE_INPUT].bytes > 0 &&
           buffers[SIDE_INPUT].address == buffers[SIDE_OUTPUT].address;
}

/* Returns the slower of the rank's two routes. */
static enum ipc_route choose_routes(const struct op *op, int rank, struct ipc_plan *plan)
{
    const struct ipc_post *post = ipc_post_of(op, rank);
    enum ipc_route slowest = ROUTE_ADDRESS;

    for (int side = 0; side < SIDE_COUNT; side++) {
        enum ipc_route route = ipc_route_of(&ipc_post_of(op, IPC_LEADER)->identity, &post->identity,
                                            &post->buffers[side]);

        if (side == SIDE_INPUT && overwrites_input(op, post))
            route = MAX(route, ROUTE_BOUNCE);
        plan->bounced[side] |= (uint64_t)(route == ROUTE_BOUNCE) << rank;
        slowest = MAX(slowest, route);
    }
    return slowest;
}

/* Input and output share the rows of a bounce buffer, as in a call in place, except in an alltoall.
 */
static size_t bounce_step_bytes(const struct op *op)
{
    int inputs = ipc_row_count(op, SIDE_INPUT), outputs = ipc_row_count(op, SIDE_OUTPUT);
    int rows = is_all_to_all(op) ? inputs + outputs : MAX(inputs, outputs);

    return op->comm->tuning.ipc_bounce_bytes / (size_t)rows / APART * APART;
}

bool ipc_plan_make(const struct op *op, struct ipc_plan *plan)
{
    enum ipc_route slowest = ROUTE_ADDRESS;
    size_t largest = 0, total = 0;
    bool is_in_place = false;

    *plan = (struct ipc_plan){op_traits(op)->is_vcoll ? 0 : op->block_bytes};
    for (int rank = 0; rank < op->comm->size; rank++) {
        const struct ipc_post *post = ipc_post_of(op, rank);
        size_t bytes = MAX(post->buffers[SIDE_INPUT].bytes, post->buffers[SIDE_OUTPUT].bytes);
        enum ipc_route route = choose_routes(op, rank, plan);

        slowest = MAX(slowest, route);
        largest = MAX(largest, bytes);
        total += bytes;
        is_in_place |= overwrites_input(op, post);
        for (int to = 0; op_traits(op)->is_vcoll && to < op->comm->size; to++)
            plan->row_bytes = MAX(plan->row_bytes, row_bytes_of(op, rank, SIDE_INPUT, to));
    }
    plan->step_bytes = slowest == ROUTE_BOUNCE ? bounce_step_bytes(op) : plan->row_bytes;
    /* The rows of the output lie elsewhere than those of the input, which later steps need. */
    if (is_in_place && op_traits(op)->is_vcoll && plan->step_bytes < plan->row_bytes)
        return false;
    /* Each rank adds to the cost of bounce buffers, however little it moves. */
    return plan->row_bytes > 0 &&
           ipc_beats_staging(op, slowest,
                             slowest < ROUTE_BOUNCE ? largest : total / (size_t)op->comm->size);
}

static size_t bounce_row(const struct op *op, int rank, enum ipc_side side, int row)
{
    if (is_all_to_all(op))
        return (size_t)(side == SIDE_INPUT ? row : op->comm->size + row);
    return (size_t)(ipc_row_count(op, side == SIDE_INPUT ? SIDE_OUTPUT : SIDE_INPUT) > 1 ? rank
                                                                                         : row);
}

struct ipc_piece ipc_piece_of(const struct op *op, const struct ipc_plan *plan, int rank,
                              enum ipc_side side, int row)
{
    size_t begin = (size_t)row * op->block_bytes, row_bytes = op->block_bytes;

    if (op_traits(op)->is_vcoll) {
        begin = 0;
        for (int before = 0; before < row; before++)
            begin += row_bytes_of(op, rank, side, before);
        row_bytes = row_bytes_of(op, rank, side, row);
    }
    return (struct ipc_piece){
        .offset = begin + op->moved_bytes,
        .bounce_offset = bounce_row(op, rank, side, row) * plan->step_bytes,
        .bytes = MIN(row_bytes - MIN(row_bytes, op->moved_bytes), plan->step_bytes),
    };
}
