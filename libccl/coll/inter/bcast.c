/* Hierarchical broadcast. Segments are pipelined from the root through one leader on each host,
 * which forwards each and shares it within its host.
 *
 *     chain         each host sends the data once, and the last gets it after H-1 segment times
 *     binary-tree   each sends it twice, and the last gets it after log2(H) */
#include "coll/inter/cost_model.h"
#include "coll/inter/hier.h"

enum {
    MAX_CHILDREN = 2,
    SEGMENT_TRANSFERS = 1 + MAX_CHILDREN, /* the receive, then the sends */
};

struct plan {
    int leader; /* a local rank */
    int parent; /* -1 for none */
    int children[MAX_CHILDREN], child_count;
    uint64_t segment_count; /* 0 on the other local ranks */
    uint64_t posted, forwarded, ended;
};

static struct plan *plan_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

static struct range range_of(const struct op *op, uint64_t index, size_t bytes)
{
    return range_at((struct range){0, op->block_bytes}, index, bytes);
}

static const char *leader_data(const struct op *op, size_t at)
{
    return op_has_input(op) ? op_input_at(op, at) : op_output_at(op, at);
}

static struct transfer *transfers_of(const struct op *op, uint64_t segment)
{
    return op->transfers.items + segment % BCAST_WINDOW * SEGMENT_TRANSFERS;
}

static struct transfer *describe(const struct op *op, uint64_t segment, int index, int peer)
{
    struct range range = range_of(op, segment, BCAST_SEGMENT_BYTES);

    return transfers_describe(&transfers_of(op, segment)[index], op, peer, CHANNEL_BLOCK, segment,
                              leader_data(op, range.begin), range_bytes(range));
}

static bool advance_transfers(struct op *op)
{
    struct endpoint *endpoint = op->comm->host_map->endpoint;
    struct plan *plan = plan_of(op);
    size_t ended_bytes = plan->segment_count ? plan->ended * BCAST_SEGMENT_BYTES : SIZE_MAX;

    watermark_report(op->watermark,
                     MIN(pipeline_done_bytes(&op->pipelines[PIPELINE_MAIN]), ended_bytes));
    if (plan->forwarded < plan->posted &&
        transfers_are_done(transfers_of(op, plan->forwarded), 1)) {
        for (int i = 0; i < plan->child_count; i++)
            endpoint_send(endpoint, describe(op, plan->forwarded, 1 + i, plan->children[i]));
        plan->forwarded++;
    } else if (plan->ended < plan->forwarded &&
               transfers_are_done(transfers_of(op, plan->ended), SEGMENT_TRANSFERS)) {
        plan->ended++;
    } else if (plan->posted < MIN(plan->segment_count, plan->ended + BCAST_WINDOW) &&
               watermark_admits(op->watermark,
                                range_of(op, plan->posted, BCAST_SEGMENT_BYTES).end)) {
        if (plan->parent >= 0)
            endpoint_receive(endpoint, describe(op, plan->posted, 0, plan->parent));
        plan->posted++;
    } else {
        return false;
    }
    return true;
}

static bool has_begun_all(const struct op *op)
{
    return plan_of(op)->forwarded == plan_of(op)->segment_count;
}

static bool has_data(const struct op *op, uint64_t step)
{
    const struct plan *plan = plan_of(op);
    size_t end = range_of(op, step, op->comm->tuning.chunk_bytes).end;

    return plan->parent < 0 ? watermark_admits(op->watermark, end)
                            : end <= plan->forwarded * BCAST_SEGMENT_BYTES;
}

/* From `at` to the end of the step or of the segment, where a ring buffer may wrap around. */
static size_t contiguous_bytes(const struct step *step, size_t at)
{
    return MIN(step->bytes - at, BCAST_SEGMENT_BYTES - (step->offset + at) % BCAST_SEGMENT_BYTES);
}

static void copy_in(const struct step *step)
{
    for (size_t at = 0; at < step->bytes; at += contiguous_bytes(step, at))
        step_copy(step, step->chunks + at, leader_data(step->op, step->offset + at),
                  contiguous_bytes(step, at), step->nontemporal_chunks);
}

static void copy_out(const struct step *step)
{
    const struct op *op = step->op;
    bool is_leader = op->comm->local_rank == plan_of(op)->leader;

    for (size_t at = 0; at < step->bytes; at += contiguous_bytes(step, at))
        step_copy(step, op_output_at(op, step->offset + at),
                  is_leader ? leader_data(op, step->offset + at) : step->chunks + at,
                  contiguous_bytes(step, at), step->nontemporal);
}

/* `place` counts hosts from the root's. */
static int leader_at(const struct op *op, int place)
{
    const struct host_map *map = op->comm->host_map;
    int host = (map->members[op->call.root].host + place) % map->host_count;

    return place == 0 ? op->call.root : host_map_rank_at(map, host, 0);
}

static void prepare(struct op *op, int radix)
{
    const struct host_map *map = op->comm->host_map;
    int hosts = map->host_count;
    int place = (map->host - map->members[op->call.root].host + hosts) % hosts;
    struct plan *plan = scratch_reserve(op, SCRATCH_STATE, sizeof *plan);

    if (!plan)
        return;
    *plan = (struct plan){map->members[leader_at(op, place)].local_rank, -1};
    if (op->comm->local_rank != plan->leader)
        return;
    plan->segment_count = howmany(op->block_bytes, BCAST_SEGMENT_BYTES);
    if (place > 0)
        plan->parent = leader_at(op, (place - 1) / radix);
    for (int child = place * radix + 1; child <= (place + 1) * radix && child < hosts; child++)
        plan->children[plan->child_count++] = leader_at(op, child);
    hier_reserve_transfers(op, (size_t)BCAST_WINDOW * SEGMENT_TRANSFERS);
}

static void start(struct op *op)
{
    static const struct pipeline_ops ops = {{{copy_in, has_data}, [STAGE_COPY_OUT] = {copy_out}}};
    const struct onecclComm *comm = op->comm;
    struct pipeline *pipeline =
        pipeline_start(op, PIPELINE_MAIN, &ops, op->block_bytes, comm->tuning.chunk_bytes);

    pipeline->source = plan_of(op)->leader;
    pipeline->writes = comm->local_rank == pipeline->source && comm->local_size > 1;
}

static struct access_pattern access_pattern(const struct op *op)
{
    return (struct access_pattern){op->block_bytes, BCAST_SEGMENT_BYTES};
}

static void prepare_chain(struct op *op)
{
    prepare(op, 1);
}

static enum progress advance_chain(struct op *op)
{
    return hier_advance(
        op, &(const struct hier_ops){prepare_chain, start, advance_transfers, has_begun_all});
}

/* The first segment goes down `depth` hosts, and the others follow it. */
static double cost(const struct op *op, int depth, int children)
{
    double segments = (double)howmany(op->block_bytes, BCAST_SEGMENT_BYTES);
    size_t bytes = MIN(op->block_bytes, (size_t)BCAST_SEGMENT_BYTES);

    return (depth - 1 + MAX(segments, 1)) *
           cost_of_direct_sends(op, children, bytes, children * (double)bytes);
}

static double cost_chain(const struct op *op)
{
    return cost(op, op->comm->host_map->host_count - 1, 1);
}

const struct algorithm ALGORITHM_BCAST_CHAIN = {advance_chain, .access = access_pattern,
                                                .cost = cost_chain};

static void prepare_tree(struct op *op)
{
    prepare(op, MAX_CHILDREN);
}

static enum progress advance_tree(struct op *op)
{
    return hier_advance(
        op, &(const struct hier_ops){prepare_tree, start, advance_transfers, has_begun_all});
}

static double cost_tree(const struct op *op)
{
    int hosts = op->comm->host_map->host_count;

    return cost(op, 31 - __builtin_clz((unsigned)hosts), MIN(hosts - 1, MAX_CHILDREN));
}

const struct algorithm ALGORITHM_BCAST_TREE = {advance_tree, .access = access_pattern,
                                               .cost = cost_tree};
