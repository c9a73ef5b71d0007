"""Groups and meshes, and the ways to begin and end."""

import os
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from common import (
    BACKEND,
    DEVICE,
    HAS_DISPATCHER,
    LARGE,
    NEXT,
    PREVIOUS,
    RANK,
    RANKS,
    SIZE,
    STORE,
    WAIT_LIMIT,
    blank,
    data,
    gathered,
    init,
    raises,
    reduced,
    same,
    store_barrier,
    until,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor


def check_sum(group=None, ranks=RANKS):
    tensors = [data(RANK), data(RANK)]
    dist.all_reduce(tensors[0], group=group)
    dist.all_reduce(tensors[1], group=group, async_op=True).get_future().wait()
    same(tensors, [reduced(ranks=ranks)] * 2)


def case_the_world_describes_itself():
    assert (dist.get_backend(), dist.get_rank(), dist.get_world_size()) == (BACKEND, RANK, SIZE)
    group = dist.new_group(group_desc="mine")
    assert (group.rank(), group.size(), group.group_desc) == (RANK, SIZE, "mine")
    assert (group._get_backend(torch.device(DEVICE)) if HAS_DISPATCHER else group).name() == BACKEND
    assert group.group_name != dist.group.WORLD.group_name


def case_new_group_with_non_members():
    last = SIZE - 1
    group = dist.new_group([1, last])
    if RANK not in (1, last):
        assert group == dist.GroupMember.NON_GROUP_MEMBER
        return
    check_sum(group, [1, last])
    tensor = data(RANK)
    dist.broadcast(tensor, last, group)
    same(tensor, data(last))
    if RANK == 1:
        dist.send(data(1), last, group)
    else:
        assert dist.recv(tensor, 1, group) == 1
        same(tensor, data(1))
    dist.destroy_process_group(group)


def case_only_the_members_make_a_group():
    members = list(RANKS[1:])
    if RANK in members:
        group = dist.new_group(members, use_local_synchronization=True)
        check_sum(group, members)
        dist.destroy_process_group(group)
    # PyTorch has counted this group only on its members, so later ones would differ in name.
    dist.destroy_process_group()


def case_overlapping_groups_work_at_once():
    pairs = [sorted([rank, (rank + 1) % SIZE]) for rank in RANKS]
    mine = [(pair, dist.new_group(pair)) for pair in pairs]
    mine = [(pair, group, data(RANK, (LARGE,))) for pair, group in mine if RANK in pair]
    order = mine[:: -1 if RANK == 0 else 1]  # Each rank begins with a peer that does not.
    for work in [dist.all_reduce(tensor, group=group, async_op=True) for _, group, tensor in order]:
        work.wait()
    for pair, _, tensor in mine:
        same(tensor, reduced((LARGE,), ranks=pair))


def case_groups_of_one():
    group, _ = dist.new_subgroups(1)
    check_sum(group, [RANK])


def case_split_group():
    for ranks in ([0, 2], [2, 1], [0, 2]):
        group = dist.group.WORLD.split_group(ranks)
        assert (group is None) == (RANK not in ranks)
        if group is not None:
            assert (group.rank(), group.size()) == (ranks.index(RANK), 2)
            tensor = data(RANK)
            group.allreduce([tensor]).wait()
            same(tensor, reduced(ranks=ranks))
            group.shutdown()


def case_a_backend_for_each_device():
    for backends in (f"cpu:{BACKEND},cuda:gloo", f"cpu:gloo,cuda:{BACKEND}"):
        if not HAS_DISPATCHER:
            with raises("a backend for each device.*2.14"):
                try:
                    dist.new_group(backend=backends)
                finally:
                    # Gloo's sockets close with the exception, while others may still be connecting.
                    dist.barrier()
            continue
        group = dist.new_group(backend=backends)
        for pair in backends.split(","):
            device, name = pair.split(":")
            assert group._get_backend(torch.device(device)).name() == name
        check_sum(group)


def case_a_sharded_tensor_is_gathered():
    from torch.distributed._shard import sharded_tensor, sharding_spec

    places = [f"rank:{rank}/{blank().device}" for rank in RANKS]
    tensor = sharded_tensor.empty(sharding_spec.ChunkShardingSpec(0, places), 2 * SIZE, 3)
    tensor.local_tensor().copy_(data(RANK, (2, 3)))
    whole = blank((2 * SIZE, 3)) if RANK == 0 else None
    tensor.gather(0, whole)
    if RANK == 0:
        same(whole, torch.cat(gathered((2, 3))))


def case_beside_gloo():
    gloo = dist.new_group(backend="gloo")
    check_sum(gloo)
    dist.monitored_barrier(gloo)
    check_sum()


def case_functional_collectives():
    world, shape = dist.group.WORLD, (2 * SIZE,)
    mine, total = data(RANK, shape), reduced(shape)
    same(functional.all_reduce(mine, "sum", world) + 0, total)
    same(functional.broadcast(mine, 1, world) + 0, data(1, shape))
    same(functional.all_gather_tensor(mine, 0, world) + 0, torch.cat(gathered(shape)))
    same(functional.reduce_scatter_tensor(mine, "sum", 0, world) + 0, total.chunk(SIZE)[RANK])
    expected = torch.cat([each.chunk(SIZE)[RANK] for each in gathered(shape)])
    same(functional.all_to_all_single(mine, None, None, world) + 0, expected)
    sums = functional.all_reduce_coalesced([mine, data(RANK, (5,))], "sum", world)
    same([each + 0 for each in sums], [total, reduced((5,))])
    assert torch._C._distributed_c10d._get_work_registry_size() == 0


def case_device_mesh_and_dtensor():
    mesh = init_device_mesh(DEVICE, (SIZE,))
    whole = data(0, (7, 5))
    rows = distribute_tensor(data(RANK, (7, 5)), mesh, [Shard(0)])
    same(rows.to_local(), whole.chunk(SIZE)[RANK])
    same(rows.full_tensor(), whole)
    same(rows.redistribute(mesh, [Shard(1)]).full_tensor(), whole)
    same((rows.t() @ rows).full_tensor(), whole.t() @ whole)
    same(distribute_tensor(data(RANK), mesh, [Replicate()]).to_local(), data(0))
    partial = DTensor.from_local(data(RANK), mesh, [Partial()])
    same(partial.redistribute(mesh, [Shard(0)]).full_tensor(), reduced())


def case_a_mesh_of_two_dimensions():
    mesh = init_device_mesh(DEVICE, (1, SIZE), mesh_dim_names=("outer", "inner"))
    assert dist.get_backend(mesh.get_group("inner")) == BACKEND
    check_sum(mesh["inner"].get_group())
    check_sum(mesh["outer"].get_group(), [RANK])


def case_destroy_finishes_pending_work():
    tensor = data(RANK, (LARGE,))
    future = dist.all_reduce(tensor, async_op=True).get_future()
    dist.destroy_process_group()
    assert not dist.is_initialized()
    same(future.wait(), [reduced((LARGE,))])


def case_destroy_does_not_wait_for_messages_that_nobody_sends():
    group = dist.new_group(timeout=10 * WAIT_LIMIT)
    work = dist.irecv(blank(), PREVIOUS, group)
    store_barrier("all receive")
    dist.destroy_process_group(group)
    with raises("destroyed|abort"):
        work.wait()


def case_destroy_waits_for_a_send_whose_receiver_is_late():
    """The delay is the fault: it outlasts the second that a pending receive is given."""
    group, tensor = dist.new_group(timeout=WAIT_LIMIT), blank((LARGE,))
    if RANK == 0:
        dist.isend(data(0, (LARGE,)), 1, group)
    store_barrier("the send is pending")
    if RANK == 1:
        time.sleep(1.3)
        dist.recv(tensor, 0, group)
        same(tensor, data(0, (LARGE,)))
    dist.destroy_process_group(group)


def case_destroy_frees_threads_and_descriptors():
    def cycle():
        dist.destroy_process_group()
        counts = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]
        init()
        check_sum(dist.new_group())
        for work in [dist.isend(data(RANK), NEXT), dist.irecv(blank(), PREVIOUS)]:
            work.wait()
        return counts

    cycle()
    before = cycle()
    cycle()
    dist.destroy_process_group()
    for kind, count in zip(("task", "fd"), before):
        until(lambda kind=kind, count=count: len(os.listdir(f"/proc/self/{kind}")) <= count)


def begin_again(backend=BACKEND, **options):
    dist.destroy_process_group()
    dist.init_process_group(backend, rank=RANK, world_size=SIZE, timeout=WAIT_LIMIT, **options)
    check_sum()
    dist.barrier()


def case_init_again_with_the_same_store():
    for _ in range(3):
        begin_again(store=dist.PrefixStore("same", STORE))
    dist.destroy_process_group()


def case_groups_within_a_host_open_no_listener():
    check_sum(dist.new_group())
    sockets = {os.readlink(path) for path in Path("/proc/self/fd").iterdir() if path.exists()}
    rows = [
        line.split()
        for table in Path("/proc/self/net").glob("tcp*")
        for line in table.read_text().splitlines()
    ]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    ports = {int(address.split(":")[1], 16) for address in listening}
    assert BACKEND != "ccl" or ports <= {int(os.environ["MASTER_PORT"])}, ports


def case_init_by_file():
    begin_again(init_method=Path("rendezvous").resolve().as_uri())
    dist.destroy_process_group()


def case_init_by_tcp():
    # The bound socket keeps the port from others, and does not hinder the store's own.
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if RANK == 0:
            holder.bind(("127.0.0.1", 0))
            STORE.set("port", str(holder.getsockname()[1]))
        begin_again(init_method=f"tcp://127.0.0.1:{int(STORE.get('port'))}")
    store_barrier("tcp")
    dist.destroy_process_group()


def case_init_with_a_device_in_the_name():
    begin_again(f"{DEVICE}:{BACKEND}", store=dist.PrefixStore("device", STORE))
    dist.destroy_process_group()


def case_ranks_need_not_be_the_launchers():
    dist.destroy_process_group()
    store = dist.PrefixStore("reversed", STORE)
    dist.init_process_group(BACKEND, store=store, rank=SIZE - 1 - RANK, world_size=SIZE)
    outputs = [blank() for _ in RANKS]
    dist.all_gather(outputs, data(RANK))
    same(outputs, gathered()[::-1])
    dist.destroy_process_group()
