#include "bench/collective.h"

#include "base/array.h"

static onecclResult_t run_allreduce(const struct call *call)
{
    return onecclAllReduce(call->send, call->recv, call->count, call->type, call->op,
                           call->world.comm, call->stream);
}

static onecclResult_t run_reduce(const struct call *call)
{
    return onecclReduce(call->send, call->recv, call->count, call->type, call->op, call->root,
                        call->world.comm, call->stream);
}

static onecclResult_t run_broadcast(const struct call *call)
{
    return onecclBroadcast(call->send, call->recv, call->count, call->type, call->root,
                           call->world.comm, call->stream);
}

static onecclResult_t run_allgather(const struct call *call)
{
    return onecclAllGather(call->send, call->recv, call->count, call->type, call->world.comm,
                           call->stream);
}

static onecclResult_t run_reduce_scatter(const struct call *call)
{
    return onecclReduceScatter(call->send, call->recv, call->count, call->type, call->op,
                               call->world.comm, call->stream);
}

static onecclResult_t run_alltoall(const struct call *call)
{
    return onecclAllToAll(call->send, call->recv, call->count, call->type, call->world.comm,
                          call->stream);
}

static onecclResult_t run_gather(const struct call *call)
{
    return cclGather(call->send, call->recv, call->count, call->type, call->root, call->world.comm,
                     call->stream);
}

static onecclResult_t run_scatter(const struct call *call)
{
    return onecclScatter(call->send, call->recv, call->count, call->type, call->root,
                         call->world.comm, call->stream);
}

static int rank_in_ring(const struct world *world, int step)
{
    return (world->rank + world->ranks + step) % world->ranks;
}

static onecclResult_t run_sendrecv(const struct call *call)
{
    const struct world *world = &call->world;
    onecclResult_t result = onecclGroupStart();

    if (result != onecclSuccess)
        return result;
    result = onecclSend(call->send, call->count, call->type, rank_in_ring(world, 1), world->comm,
                        call->stream)
                 ?: onecclRecv(call->recv, call->count, call->type, rank_in_ring(world, -1),
                               world->comm, call->stream);

    onecclResult_t ended = onecclGroupEnd();
    return result ?: ended;
}

static onecclResult_t run_barrier(const struct call *call)
{
    return cclBarrier(call->world.comm, call->stream);
}

static struct source from_all(const struct call *call, int block)
{
    (void)call;
    return (struct source){ALL_RANKS, block};
}

static struct source from_all_to_root(const struct call *call, int block)
{
    return (struct source){call->world.rank == call->root ? ALL_RANKS : NO_RANK, block};
}

static struct source from_root(const struct call *call, int block)
{
    return (struct source){call->root, block};
}

static struct source from_each(const struct call *call, int block)
{
    (void)call;
    return (struct source){.rank = block, .block = 0};
}

static struct source from_each_to_root(const struct call *call, int block)
{
    return (struct source){.rank = call->world.rank == call->root ? block : NO_RANK, .block = 0};
}

static struct source from_previous(const struct call *call, int block)
{
    return (struct source){rank_in_ring(&call->world, -1), block};
}

static struct source own_block_from_root(const struct call *call, int block)
{
    (void)block;
    return (struct source){call->root, call->world.rank};
}

static struct source own_block_from_all(const struct call *call, int block)
{
    (void)block;
    return (struct source){ALL_RANKS, call->world.rank};
}

static struct source own_block_from_each(const struct call *call, int block)
{
    return (struct source){.rank = block, .block = call->world.rank};
}

static double whole(int ranks)
{
    (void)ranks;
    return 1;
}

static double all_but_own(int ranks)
{
    return (double)(ranks - 1) / ranks;
}

static double all_but_own_twice(int ranks)
{
    return 2 * all_but_own(ranks);
}

const struct collective COLLECTIVES[COLLECTIVE_COUNT] = {
    {"allreduce", .reduces = true, .send = ONE_BLOCK, .recv = ONE_BLOCK, .run = run_allreduce,
     .source = from_all, .bus_factor = all_but_own_twice},
    {"reduce", .reduces = true, .rooted = true, .send = ONE_BLOCK, .recv = ONE_BLOCK,
     .run = run_reduce, .source = from_all_to_root, .bus_factor = whole},
    {"broadcast", .rooted = true, .send = ONE_BLOCK, .recv = ONE_BLOCK, .run = run_broadcast,
     .source = from_root, .bus_factor = whole},
    {"allgather", .send = ONE_BLOCK, .recv = BLOCK_PER_RANK, .run = run_allgather,
     .source = from_each, .bus_factor = all_but_own},
    {"reduce-scatter", .reduces = true, .send = BLOCK_PER_RANK, .recv = ONE_BLOCK,
     .run = run_reduce_scatter, .source = own_block_from_all, .bus_factor = all_but_own},
    {"alltoall", .send = BLOCK_PER_RANK, .recv = BLOCK_PER_RANK, .run = run_alltoall,
     .source = own_block_from_each, .bus_factor = all_but_own},
    {"gather", .rooted = true, .send = ONE_BLOCK, .recv = BLOCK_PER_RANK, .run = run_gather,
     .source = from_each_to_root, .bus_factor = all_but_own},
    {"scatter", .rooted = true, .send = BLOCK_PER_RANK, .recv = ONE_BLOCK, .run = run_scatter,
     .source = own_block_from_root, .bus_factor = all_but_own},
    {"sendrecv", .never_in_place = true, .send = ONE_BLOCK, .recv = ONE_BLOCK, .run = run_sendrecv,
     .source = from_previous, .bus_factor = whole},
    {"barrier", .send = NO_BLOCK, .recv = NO_BLOCK, .run = run_barrier, .bus_factor = whole},
};

int layout_blocks(enum layout layout, int ranks)
{
    return layout == BLOCK_PER_RANK ? ranks : layout == ONE_BLOCK;
}

int collective_blocks(const struct collective *collective, int ranks)
{
    return MAX(layout_blocks(collective->send, ranks), layout_blocks(collective->recv, ranks));
}

size_t collective_count(const struct collective *collective, int ranks, onecclDataType_t type,
                        size_t bytes)
{
    size_t blocks = (size_t)collective_blocks(collective, ranks);

    if (blocks == 0 || bytes == 0)
        return 0;
    return MAX(bytes / blocks / type_bytes(type), 1);
}
