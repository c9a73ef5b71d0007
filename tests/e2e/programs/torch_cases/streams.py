"""What only CUDA tensors have: streams, the caching allocator, graphs, and a mix of devices.

A long kernel holds a stream up, so that whatever is not ordered behind it reads the wrong data.
"""

import threading

import torch
import torch.distributed as dist
from common import (
    BACKEND,
    LARGE,
    NEXT,
    PREVIOUS,
    RANK,
    RANKS,
    SIZE,
    STORE,
    blank,
    blocking,
    by_future,
    data,
    gathered,
    raises,
    reduced,
    same,
    store_barrier,
    waited,
)
from groups import begin_again
from training import ddp, default_hooks, like_gloo, train

SHAPES = ((2,), (LARGE,))
CYCLES = 40_000_000  # some 20 ms


def hold_up():
    torch.cuda._sleep(CYCLES)


def late(value, is_dense=True):
    """A tensor that gets the value only after a long kernel on the current stream."""
    tensor = blank(value.shape) if is_dense else blank((*value.shape, 2))[..., 0]
    torch.cuda.synchronize()
    hold_up()
    return tensor.copy_(value)


def on_a_side_stream():
    torch.cuda.synchronize()
    return torch.cuda.stream(torch.cuda.Stream())


def case_a_call_follows_a_long_kernel():
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        for call in (blocking, waited, by_future):
            for shape in SHAPES:
                for is_dense in (True, False):
                    with torch.cuda.stream(stream):
                        tensor = late(data(RANK, shape), is_dense)
                        call(dist.all_reduce, tensor)
                        same(tensor, reduced(shape))


def case_an_output_is_not_written_before_earlier_kernels():
    for call in (blocking, waited):
        with on_a_side_stream():
            mine, zeros = data(RANK, (LARGE,)), blank((SIZE * LARGE,)).zero_()
            whole = late(zeros)
            call(dist.all_gather_into_tensor, whole, mine)
            same(whole, torch.cat(gathered((LARGE,))))


def case_a_result_may_be_awaited_on_another_stream():
    for shape in SHAPES:
        outputs, expected = [blank(shape) for _ in RANKS], gathered(shape)
        with on_a_side_stream():
            work = dist.all_gather(outputs, late(data(RANK, shape)), async_op=True)
            hold_up()
        work.wait()
        same(outputs, expected)


def case_the_allocator_does_not_reuse_a_pending_input():
    whole = blank((SIZE * LARGE,))
    if RANK != 0:
        store_barrier("the allocator has had its chance")
    work = dist.all_gather_into_tensor(whole, data(RANK, (LARGE,)), async_op=True)
    if RANK == 0:
        others = [blank((LARGE,)) for _ in range(8)]
        torch.cuda.synchronize()
        store_barrier("the allocator has had its chance")
        del others
    work.wait()
    same(whole, torch.cat(gathered((LARGE,))))


def case_a_future_orders_the_kernels_of_its_callbacks():
    def slowly_double(done):
        hold_up()
        return done.value()[0] * 2

    expected = reduced() * 2
    future = dist.all_reduce(data(RANK), async_op=True).get_future().then(slowly_double)
    with torch.cuda.stream(torch.cuda.Stream()):
        same(future.wait(), expected)


def case_messages_follow_a_long_kernel():
    for peers in ((NEXT, PREVIOUS), (RANK, RANK)):
        tensor = blank((LARGE,))
        with on_a_side_stream():
            sent = late(data(RANK, (LARGE,)))
            work = dist.group.WORLD.send([sent], peers[0], 0)
        dist.group.WORLD.recv([tensor], peers[1], 0).wait()
        same(tensor, data(peers[1], (LARGE,)))
        work.wait()


def case_messages_keep_their_order_across_devices():
    for devices in (("cpu", "cuda") * 2, ("cuda", "cpu") * 2):
        tensors = [blank((LARGE,)).to(device) for device in devices]
        works = [dist.irecv(tensor, PREVIOUS) for tensor in tensors]
        store_barrier(f"receives begin with {devices[0]}")
        for number, device in enumerate(reversed(devices)):
            works.append(dist.isend(late(data(RANK + number, (LARGE,))).to(device), NEXT))
        for work in works:
            work.wait()
        same([each.cuda() for each in tensors], [data(PREVIOUS + n, (LARGE,)) for n in range(4)])


def case_ranks_may_differ_in_device():
    for shape in SHAPES:
        tensor = data(RANK, shape).to("cpu" if RANK == 1 else "cuda")
        dist.all_reduce(tensor)
        same(tensor.cuda(), reduced(shape))


def case_a_barrier_on_a_device_waits_for_its_stream():
    with on_a_side_stream():
        hold_up()
        dist.barrier(device_ids=[torch.cuda.current_device()])
        assert torch.cuda.current_stream().query()


def case_a_mix_of_devices_and_a_capture_are_refused():
    with raises("one device"):
        dist.all_gather_into_tensor(torch.empty(6 * SIZE), data(RANK))
    tensor = data(RANK)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        tensor.neg_()
        with raises("CUDA graph"):
            dist.all_reduce(tensor)
    dist.all_reduce(tensor)
    same(tensor, reduced())


def case_a_call_that_is_under_way_does_not_invalidate_a_capture():
    """Only rank 0 captures. The others join the call after that has begun."""
    outputs, expected = [blank((LARGE,)) for _ in RANKS], gathered((LARGE,))
    mine, counter, graph = data(RANK, (LARGE,)), blank((1,)).zero_(), torch.cuda.CUDAGraph()
    if RANK == 0:
        has_ended = threading.Event()
        work = dist.all_gather(outputs, mine, async_op=True)
        work.get_future().then(lambda _: has_ended.set())
        with torch.cuda.graph(graph):
            counter.add_(1)
            store_barrier("the capture has begun")
            assert has_ended.wait(20)
        work.wait()
        graph.replay()
        assert counter.item() == 1
    else:
        store_barrier("the capture has begun")
        dist.all_gather(outputs, mine)
    same(outputs, expected)


@like_gloo(2e-3)
def case_ddp_on_a_side_stream(group):
    with on_a_side_stream():
        model = ddp(group)
        model.register_comm_hook(group, default_hooks.fp16_compress_hook)
        return train(model)


def case_init_with_a_device_id():
    device = torch.device("cuda", torch.cuda.current_device())
    begin_again(BACKEND, store=dist.PrefixStore("device_id", STORE), device_id=device)
    tensor = data(RANK)
    dist.all_reduce(tensor, group=dist.new_group(device_id=device))
    same(tensor, reduced())
    dist.destroy_process_group()
