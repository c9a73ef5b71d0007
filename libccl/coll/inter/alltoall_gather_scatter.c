/* Linear alltoall, gather and scatter across hosts, where each block has one receiver. A block for
 * another host goes straight there, and one for this host through the pipeline (intra/vcoll.h). In
 * alltoallv each receiver checks what is sent to it, so empty blocks are sent too. */
#include "coll/core/blocks.h"
#include "coll/inter/cost_model.h"
#include "coll/inter/hier.h"
#include "coll/intra/vcoll.h"

/* The transfers are the receives by rank, and then the sends as they begin. */
struct plan {
    int shift; /* from this rank to the next receiver */
    int sent_count;
};

static struct plan *plan_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

static void prepare(struct op *op)
{
    struct plan *plan = scratch_reserve(op, SCRATCH_STATE, sizeof *plan);

    if (!plan || !blocks_build(op) || !hier_reserve_transfers(op, 2 * (size_t)op->comm->size))
        return;
    *plan = (struct plan){.shift = 1};
    if (op_traits(op)->is_vcoll)
        vcoll_write_counts(op);
}

static struct transfer *describe(const struct op *op, int index, int peer, const char *buffer,
                                 struct range block)
{
    return transfers_describe(&op->transfers.items[index], op, peer, CHANNEL_BLOCK, 0,
                              range_bytes(block) ? buffer + block.begin : NULL, range_bytes(block));
}

static void start(struct op *op)
{
    const struct onecclComm *comm = op->comm;

    if (!vcoll_start(op))
        return;
    for (int from = 0; from < comm->size; from++)
        if (comm_local_rank_of(comm, from) < 0 && blocks_exist(op, from, comm->rank))
            endpoint_receive(comm->host_map->endpoint,
                             describe(op, from, from, op->call.recv, blocks_from(op, from)));
}

static bool has_sent_all(const struct op *op)
{
    return plan_of(op)->shift == op->comm->size;
}

/* Each rank starts at its neighbour, so that they do not all send to one at once. */
static bool send_blocks(struct op *op)
{
    const struct onecclComm *comm = op->comm;
    struct plan *plan = plan_of(op);
    int before = plan->shift;

    while (!has_sent_all(op) &&
           transfers_have_room(op->transfers.items + comm->size, plan->sent_count)) {
        int to = (comm->rank + plan->shift++) % comm->size;

        if (comm_local_rank_of(comm, to) < 0 && blocks_exist(op, comm->rank, to))
            endpoint_send(comm->host_map->endpoint,
                          describe(op, comm->size + plan->sent_count++, to, blocks_of(op)->input,
                                   blocks_to(op, to)));
    }
    return plan->shift > before;
}

static void check_remote_counts(struct op *op)
{
    const struct transfer *receives = op->transfers.items;

    for (int from = 0; op_traits(op)->is_vcoll && from < op->comm->size; from++)
        if (comm_local_rank_of(op->comm, from) < 0 &&
            !vcoll_count_agrees(op, from, receives[from].bytes / element_bytes(op->call.type)))
            return;
}

static enum progress advance(struct op *op)
{
    return hier_advance(op, &(const struct hier_ops){prepare, start, send_blocks, has_sent_all,
                                                     check_remote_counts});
}

static double cost(const struct op *op)
{
    const struct host_map *map = op->comm->host_map;
    double peers = op->comm->size - map->fewest_local_size;
    double senders = op->call.kind == CALL_ALLTOALL ? map->most_local_size : 1;

    return cost_of_direct_sends(op, peers, op->block_bytes,
                                senders * peers * (double)op->block_bytes);
}

const struct algorithm ALGORITHM_LINEAR = {advance, .cost = cost};
