/* Allgather and alltoall by Bruck's algorithms, and gather and scatter in a binomial tree, for
 * blocks that are too small to be worth a message each. All take log2(H) steps, for any H. Alltoall
 * sends log2(H)/2 times its bytes; the others send no byte twice.
 *
 *     main pipeline      a host's leader, local rank 0, copies its ranks' inputs into one buffer
 *     between hosts      the leaders follow the schedule
 *     results pipeline   the leader copies each rank's output from the buffer
 *
 * The buffer holds the schedule's units: a host's blocks, or for alltoall a square of blocks for a
 * pair of hosts, padded to the largest host. The receives are posted before the signatures are
 * compared, so none needs a rendezvous. */
#include <string.h>

#include "coll/inter/cost_model.h"
#include "coll/inter/hier.h"

enum {
    LEADER = 0
};

enum direction {
    INPUT,
    OUTPUT,
};

/* An exchange has two transfers: the receive, then the send. */
struct plan {
    int exchange_count; /* 0 but on the leader */
    int begun, ended;
    char *buffer;
    char *packed; /* for alltoall, the room for each transfer */
};

static struct plan *plan_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

static bool is_alltoall(const struct op *op)
{
    return op->call.kind == CALL_ALLTOALL;
}

static const struct schedule *schedule_of(const struct op *op)
{
    if (op_traits(op)->from_root || op_traits(op)->to_root)
        return op_traits(op)->to_root ? &SCHEDULE_GATHER : &SCHEDULE_SCATTER;
    return is_alltoall(op) ? &SCHEDULE_BRUCK_ALLTOALL : &SCHEDULE_BRUCK_ALLGATHER;
}

static int hosts_between(const struct op *op, int first, int last)
{
    int count = op->comm->host_map->host_count;

    return (last - first + count) % count;
}

/* A call without a root has rank 0 in its place. */
static int root_host(const struct op *op)
{
    return op->comm->host_map->members[op->call.root].host;
}

static size_t square_bytes(const struct op *op)
{
    size_t most = (size_t)op->comm->host_map->most_local_size;

    return most * most * op->block_bytes;
}

static size_t unit_offset(const struct op *op, int unit)
{
    const struct host_map *map = op->comm->host_map;
    int host = map->host + unit;

    if (is_alltoall(op))
        return (size_t)unit * square_bytes(op);

    int ranks = host < map->host_count ? map->hosts[host].first
                                       : map->hosts[host - map->host_count].first + op->comm->size;
    return (size_t)(ranks - map->hosts[map->host].first) * op->block_bytes;
}

static size_t buffer_bytes(const struct op *op)
{
    return unit_offset(op, op->comm->host_map->host_count);
}

static bool has_block_for_each_rank(const struct op *op, enum direction direction)
{
    return direction == INPUT ? op_traits(op)->scatters : op_traits(op)->gathers;
}

/* Where a block of a local rank's input or output is in the buffer. */
static char *block_at(const struct op *op, enum direction direction, int local_rank, size_t block)
{
    const struct host_map *map = op->comm->host_map;
    struct member other = map->members[block];
    int unit = hosts_between(op, map->host, other.host), index = other.local_rank;

    if (!has_block_for_each_rank(op, direction)) {
        unit = 0;
        index = local_rank;
    } else if (is_alltoall(op) && direction == INPUT) {
        index += local_rank * map->most_local_size;
    } else if (is_alltoall(op)) {
        unit = hosts_between(op, other.host, map->host);
        index = index * map->most_local_size + local_rank;
    }
    return plan_of(op)->buffer + unit_offset(op, unit) + (size_t)index * op->block_bytes;
}

static bool takes_part(const struct op *op, enum direction direction, int local_rank)
{
    bool is_roots = direction == INPUT ? op_traits(op)->from_root : op_traits(op)->to_root;

    return !is_roots || comm_rank_at(op->comm, local_rank) == op->call.root;
}

/* Between the buffer and `data`, which holds the step's part of a local rank's input or output. */
static void copy_blocks(const struct step *step, enum direction direction, int local_rank,
                        char *data)
{
    const struct op *op = step->op;

    for (size_t done = 0, bytes; done < step->bytes; done += bytes) {
        size_t at = step->offset + done, within = at % op->block_bytes;
        char *block = block_at(op, direction, local_rank, at / op->block_bytes) + within;

        bytes = MIN(op->block_bytes - within, step->bytes - done);
        if (direction == INPUT)
            step_copy(step, block, data + done, bytes, false);
        else
            step_copy(step, data + done, block, bytes, false);
    }
}

static void copy_in_input(const struct step *step)
{
    const struct op *op = step->op;

    step_copy(step, step_chunk(step, op->comm->local_rank), op->call.send + step->offset,
              step->bytes, false);
}

static void collect_inputs(const struct step *step)
{
    const struct op *op = step->op;

    for (int local_rank = 0; local_rank < op->comm->local_size; local_rank++)
        if (takes_part(op, INPUT, local_rank))
            copy_blocks(step, INPUT, local_rank,
                        local_rank == LEADER ? (char *)op->call.send + step->offset
                                             : step_chunk(step, local_rank));
}

/* The ranks of an allgather all read one chunk. */
static int output_chunk_of(const struct op *op, int local_rank)
{
    return schedule_of(op) == &SCHEDULE_BRUCK_ALLGATHER ? MIN(local_rank, LEADER + 1) : local_rank;
}

static void distribute_outputs(const struct step *step)
{
    const struct op *op = step->op;

    for (int local_rank = 0; local_rank < op->comm->local_size; local_rank++)
        if (takes_part(op, OUTPUT, local_rank) && output_chunk_of(op, local_rank) == local_rank)
            copy_blocks(step, OUTPUT, local_rank,
                        local_rank == LEADER ? op->call.recv + step->offset
                                             : step_chunk(step, local_rank));
}

static void copy_out_output(const struct step *step)
{
    const struct op *op = step->op;

    step_copy(step, op->call.recv + step->offset,
              step_chunk(step, output_chunk_of(op, op->comm->local_rank)), step->bytes,
              step->nontemporal);
}

static struct exchange exchange_at(const struct op *op, int index)
{
    const struct host_map *map = op->comm->host_map;
    struct exchange exchange;

    schedule_of(op)->exchange(hosts_between(op, root_host(op), map->host), map->host_count, index,
                              &exchange);
    return exchange;
}

/* No exchange of an alltoall moves more than half of the units. */
static char *packed_at(const struct op *op, int transfer)
{
    return plan_of(op)->packed +
           (size_t)transfer * unit_offset(op, op->comm->host_map->host_count / 2);
}

static void pack_or_unpack(const struct op *op, int index, bool packs)
{
    char *packed = packed_at(op, 2 * index + packs);

    for (int unit = 0; unit < op->comm->host_map->host_count; unit++) {
        char *square = plan_of(op)->buffer + unit_offset(op, unit);

        if (unit >> index & 1) {
            memcpy(packs ? packed : square, packs ? square : packed, square_bytes(op));
            packed += square_bytes(op);
        }
    }
}

static void begin_transfer(const struct op *op, int index, bool sends)
{
    const struct host_map *map = op->comm->host_map;
    struct exchange exchange = exchange_at(op, index);
    int place = sends ? exchange.to : exchange.from, number = 2 * index + sends;
    struct span units = sends ? exchange.sent : exchange.received;
    size_t begin = unit_offset(op, units.first);

    if (place < 0)
        return;
    (sends ? endpoint_deliver : endpoint_expect)(
        map->endpoint,
        transfers_describe(&op->transfers.items[number], op,
                           host_map_rank_at(map, (root_host(op) + place) % map->host_count, LEADER),
                           CHANNEL_BLOCK, 0,
                           is_alltoall(op) ? packed_at(op, number) : plan_of(op)->buffer + begin,
                           unit_offset(op, units.end) - begin));
}

static bool advance_transfers(struct op *op)
{
    struct plan *plan = plan_of(op);
    int before = plan->begun + plan->ended;

    while (plan->ended < plan->exchange_count && pipeline_is_done(&op->pipelines[PIPELINE_MAIN])) {
        if (plan->begun == plan->ended) {
            if (is_alltoall(op))
                pack_or_unpack(op, plan->begun, true);
            begin_transfer(op, plan->begun++, true);
        }
        if (!transfers_are_done(&op->transfers.items[2 * (size_t)plan->ended], 1))
            break;
        if (is_alltoall(op))
            pack_or_unpack(op, plan->ended, false);
        plan->ended++;
    }
    return plan->begun + plan->ended > before;
}

static bool has_ended_all(const struct op *op)
{
    return plan_of(op)->ended == plan_of(op)->exchange_count;
}

static bool has_outputs(const struct op *op, uint64_t step)
{
    (void)step;
    return has_ended_all(op);
}

static void prepare(struct op *op)
{
    const struct host_map *map = op->comm->host_map;
    struct plan *plan = scratch_reserve(op, SCRATCH_STATE, sizeof *plan);

    if (!plan)
        return;
    *plan = (struct plan){0};
    if (op->comm->local_rank != LEADER)
        return;
    plan->exchange_count =
        (int)schedule_traffic(schedule_of(op), hosts_between(op, root_host(op), map->host),
                              map->host_count, 0)
            .messages;

    size_t count = (size_t)plan->exchange_count, bytes = buffer_bytes(op);
    plan->buffer = scratch_reserve(op, SCRATCH_DATA, bytes * (is_alltoall(op) ? 1 + count : 1));
    if (!plan->buffer || !hier_reserve_transfers(op, 2 * count))
        return;
    plan->packed = plan->buffer + bytes;
    if (is_alltoall(op) && map->fewest_local_size < map->most_local_size)
        memset(plan->buffer, 0, bytes);
    for (int index = 0; index < plan->exchange_count; index++)
        begin_transfer(op, index, false);
}

static struct pipeline *start_pipeline(struct op *op, enum direction direction,
                                       const struct pipeline_ops *ops)
{
    int root = comm_local_rank_of(op->comm, op->call.root);
    size_t blocks = has_block_for_each_rank(op, direction) ? (size_t)op->comm->size : 1;

    return pipeline_start(op, direction == INPUT ? PIPELINE_MAIN : PIPELINE_RESULTS, ops,
                          takes_part(op, direction, MAX(root, 0)) ? blocks * op->block_bytes : 0,
                          op->comm->tuning.chunk_bytes);
}

static void start(struct op *op)
{
    static const struct pipeline_ops input_ops = {
        {{copy_in_input}, [STAGE_COPY_OUT] = {collect_inputs}}};
    static const struct pipeline_ops output_ops = {
        {{distribute_outputs, has_outputs}, [STAGE_COPY_OUT] = {copy_out_output}}};
    bool is_leader = op->comm->local_rank == LEADER;
    struct pipeline *inputs = start_pipeline(op, INPUT, &input_ops);
    struct pipeline *outputs = start_pipeline(op, OUTPUT, &output_ops);

    inputs->writes = !is_leader && op_has_input(op);
    inputs->reads = outputs->writes = is_leader;
    outputs->reads = !is_leader && op_has_output(op);
    outputs->source = LEADER;
}

static enum progress advance(struct op *op)
{
    return hier_advance(op,
                        &(const struct hier_ops){prepare, start, advance_transfers, has_ended_all});
}

static bool can_serve(const struct op *op)
{
    return op_has_data(op) && op->block_bytes <= AGGREGATE_MAX_BYTES &&
           buffer_bytes(op) <= AGGREGATE_MAX_BYTES;
}

static double cost(const struct op *op)
{
    double bytes = (double)buffer_bytes(op);
    struct traffic traffic =
        schedule_traffic(schedule_of(op), 0, op->comm->host_map->host_count, bytes);

    return cost_of_traffic(op, traffic) + cost_of_acks(op, traffic.messages) +
           cost_of_copy(is_alltoall(op) ? 2 * (bytes + traffic.bytes) : bytes);
}

const struct algorithm ALGORITHM_BRUCK = {advance, can_serve, .cost = cost};
const struct algorithm ALGORITHM_BINOMIAL_TREE = {advance, can_serve, .cost = cost};
