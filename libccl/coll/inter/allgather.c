/* Hierarchical allgather. A block crosses to each other host once, to one rank there, and the ranks
 * of a host then share what they have through the pipeline.
 *
 *     direct   the block's rank sends it to every other host: one step, H-1 peers
 *     ring     each host forwards it to the one before: H-1 steps, and neighbours only
 *
 * A host lists all ranks by host, beginning with its own. Its local ranks take them round-robin, a
 * pass at a time, so the first pass is the host's own blocks, and needs nothing from the fabric. */
#include "coll/core/blocks.h"
#include "coll/inter/cost_model.h"
#include "coll/inter/hier.h"

/* The transfers are the receives by pass, and then the sends. */
struct plan {
    size_t pass_count;
    uint64_t steps_per_pass;
    size_t forwarded; /* passes; only in the ring */
    int sent_count;   /* only if direct */
    const char *own_block;
};

static struct plan *plan_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

/* The rank whose block a local rank has in a pass, or -1 past the end of the list. */
static int origin_of(const struct op *op, size_t pass, int local_rank)
{
    const struct host_map *map = op->comm->host_map;
    size_t size = (size_t)op->comm->size;
    size_t place = pass * (size_t)op->comm->local_size + (size_t)local_rank;

    return place < size ? map->by_host[((size_t)map->hosts[map->host].first + place) % size] : -1;
}

static struct range block_of(const struct op *op, int origin)
{
    return origin < 0 ? (struct range){0, 0} : blocks_from(op, origin);
}

/* The rank that takes a block on the host that is `shift` hosts after ours. */
static int holder_of(const struct op *op, int origin, int shift)
{
    const struct host_map *map = op->comm->host_map;
    const struct member *member = &map->members[origin];
    int host = (map->host + map->host_count + shift) % map->host_count;
    int place = map->hosts[member->host].first + member->local_rank - map->hosts[host].first;

    return host_map_rank_at(
        map, host, (place + op->comm->size) % op->comm->size % map->hosts[host].local_size);
}

static struct range range_in_step(const struct step *step, int local_rank)
{
    uint64_t steps = plan_of(step->op)->steps_per_pass;

    return range_at(block_of(step->op, origin_of(step->op, step->number / steps, local_rank)),
                    step->number % steps, step->bytes);
}

static bool has_block(const struct op *op, uint64_t step)
{
    return transfers_are_done(&op->transfers.items[step / plan_of(op)->steps_per_pass], 1);
}

static void copy_in(const struct step *step)
{
    int local_rank = step->op->comm->local_rank;
    struct range range = range_in_step(step, local_rank);

    step_copy(step, step_chunk(step, local_rank), step->op->call.recv + range.begin,
              range_bytes(range), false);
}

static void copy_out(const struct step *step)
{
    const struct onecclComm *comm = step->op->comm;

    for (int shift = 1; shift < comm->local_size; shift++) {
        int local_rank = (comm->local_rank + shift) % comm->local_size;
        struct range range = range_in_step(step, local_rank);

        step_copy(step, step->op->call.recv + range.begin, step_chunk(step, local_rank),
                  range_bytes(range), step->nontemporal);
    }
}

static void prepare(struct op *op)
{
    const struct onecclComm *comm = op->comm;
    struct plan *plan = scratch_reserve(op, SCRATCH_STATE, sizeof *plan);
    size_t longest = 0;

    if (!plan || !blocks_build(op))
        return;
    for (int rank = 0; rank < comm->size; rank++)
        longest = MAX(longest, range_bytes(blocks_from(op, rank)));
    *plan = (struct plan){howmany((size_t)comm->size, (size_t)comm->local_size),
                          howmany(longest, comm->tuning.chunk_bytes), .own_block = op->call.send};
    hier_reserve_transfers(op, 2 * plan->pass_count + (size_t)comm->host_map->host_count);
}

static struct transfer *describe(const struct op *op, size_t index, int peer, int origin)
{
    struct range block = blocks_from(op, origin);
    const char *data =
        origin == op->comm->rank ? plan_of(op)->own_block : op->call.recv + block.begin;

    return transfers_describe(&op->transfers.items[index], op, peer, CHANNEL_BLOCK,
                              (uint64_t)origin, data, range_bytes(block));
}

static void start(struct op *op, bool is_ring)
{
    static const struct pipeline_ops ops = {{{copy_in, has_block}, [STAGE_COPY_OUT] = {copy_out}}};
    const struct onecclComm *comm = op->comm;
    const struct plan *plan = plan_of(op);
    struct endpoint *endpoint = comm->host_map->endpoint;
    struct range own = blocks_from(op, comm->rank);
    size_t chunk_bytes = comm->tuning.chunk_bytes;

    for (size_t pass = 1; pass < plan->pass_count; pass++) {
        int origin = origin_of(op, pass, comm->local_rank);

        if (range_bytes(block_of(op, origin)) > 0)
            endpoint_receive(
                endpoint, describe(op, pass, is_ring ? holder_of(op, origin, 1) : origin, origin));
    }

    copy_bytes(comm->kernels, op->call.recv + own.begin, op->call.send, range_bytes(own), false);
    if (comm->local_size > 1)
        pipeline_start(op, PIPELINE_MAIN, &ops,
                       plan->pass_count * plan->steps_per_pass * chunk_bytes, chunk_bytes);
}

static bool has_sent_all(const struct op *op)
{
    return plan_of(op)->sent_count == op->comm->host_map->host_count - 1 ||
           range_bytes(blocks_from(op, op->comm->rank)) == 0;
}

/* The host before ours has us first in its list. */
static bool send_own_block(struct op *op)
{
    struct plan *plan = plan_of(op);
    const struct transfer *sends = op->transfers.items + plan->pass_count;
    int rank = op->comm->rank, before = plan->sent_count;

    for (; !has_sent_all(op) && transfers_have_room(sends, plan->sent_count); plan->sent_count++)
        endpoint_send(op->comm->host_map->endpoint,
                      describe(op, plan->pass_count + (size_t)plan->sent_count,
                               holder_of(op, rank, -1 - plan->sent_count), rank));
    return plan->sent_count > before;
}

/* An eager block leaves while the signatures are compared, and so from a copy. */
static void prepare_direct(struct op *op)
{
    prepare(op);
    if (comm_state(op->comm) != onecclSuccess)
        return;

    size_t bytes = range_bytes(blocks_from(op, op->comm->rank));
    char *copy = bytes <= ENDPOINT_EAGER_BYTES ? scratch_reserve(op, SCRATCH_DATA, bytes) : NULL;
    if (!copy)
        return;
    copy_bytes(op->comm->kernels, copy, op->call.send, bytes, false);
    plan_of(op)->own_block = copy;
    send_own_block(op);
}

static void start_direct(struct op *op)
{
    send_own_block(op);
    start(op, false);
}

static enum progress advance_direct(struct op *op)
{
    return hier_advance(
        op, &(const struct hier_ops){prepare_direct, start_direct, send_own_block, has_sent_all});
}

static double cost_direct(const struct op *op)
{
    int hosts = op->comm->host_map->host_count;
    size_t bytes = op_larger_bytes(op), block_bytes = bytes / (size_t)op->comm->size;
    double cost =
        cost_of_direct_sends(op, hosts - 1, block_bytes, (double)bytes * (hosts - 1) / hosts);

    return block_bytes > ENDPOINT_EAGER_BYTES ? cost
                                              : cost - cost_of_traffic(op, (struct traffic){1});
}

/* A split has no ring. */
static bool suits_direct(const struct op *op)
{
    return op->comm->host_map->host_count <= DIRECT_MAX_HOSTS || op->call.kind == CALL_SPLIT;
}

const struct algorithm ALGORITHM_ALLGATHER_DIRECT = {advance_direct, .suits = suits_direct,
                                                     .cost = cost_direct};

static void start_ring(struct op *op)
{
    start(op, true);
}

static bool has_forwarded_all(const struct op *op)
{
    return plan_of(op)->forwarded == plan_of(op)->pass_count;
}

static bool forward(struct op *op)
{
    const struct host_map *map = op->comm->host_map;
    struct plan *plan = plan_of(op);

    if (has_forwarded_all(op) || !transfers_are_done(&op->transfers.items[plan->forwarded], 1))
        return false;

    size_t pass = plan->forwarded++;
    int origin = origin_of(op, pass, op->comm->local_rank);
    if (range_bytes(block_of(op, origin)) > 0 &&
        (map->members[origin].host + 1) % map->host_count != map->host)
        endpoint_send(map->endpoint,
                      describe(op, plan->pass_count + pass, holder_of(op, origin, -1), origin));
    return true;
}

static enum progress advance_ring(struct op *op)
{
    return hier_advance(op,
                        &(const struct hier_ops){prepare, start_ring, forward, has_forwarded_all});
}

static double cost_ring(const struct op *op)
{
    int hosts = op->comm->host_map->host_count;
    size_t bytes = op_larger_bytes(op);
    double steps = (hosts - 1) * (bytes / (size_t)op->comm->size > ENDPOINT_EAGER_BYTES ? 3 : 1);

    /* Each block is acknowledged. */
    return cost_of_traffic(op,
                           (struct traffic){steps, steps, (double)bytes * (hosts - 1) / hosts}) +
           cost_of_acks(op, hosts - 1);
}

const struct algorithm ALGORITHM_ALLGATHER_RING = {advance_ring, .cost = cost_ring};
