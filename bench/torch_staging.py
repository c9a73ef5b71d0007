"""Times a staged all_reduce of CUDA tensors against the copies that it cannot do without.

    cclrun -n 2 python bench/torch_staging.py [SIZE...]

The yardstick is every rank's copying its tensor to pinned memory and then back, all at once. The
two take turns, and a call's time is that of its slowest rank. Rank 0 prints Markdown.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import machine
import torch
import torch.distributed as dist
from comparison import format_size, format_time, markdown_table, parse_size
from torch_loop import choose_device

CALLS, WARM_UP_CALLS = 20, 3
HEADING = ["size", "down and up", "all_reduce", "ratio", "slowest call", "slowest / median"]


def timed(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    dist.barrier()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    microseconds = torch.tensor((time.perf_counter() - start) * 1e6, dtype=torch.float64)
    dist.all_reduce(microseconds, dist.ReduceOp.MAX)
    return microseconds.item()


def measure(size: int, device: torch.device) -> list[str]:
    """Each call has a new input, of small whole numbers so that its sum is exact in any order."""
    ranks = dist.get_world_size()
    pattern = torch.arange(size // 4, device=device).remainder_(1021).float()
    tensor, pinned = torch.empty_like(pattern), torch.empty(size // 4, pin_memory=True)

    def copy_down_and_up() -> None:
        pinned.copy_(tensor, non_blocking=True)
        tensor.copy_(pinned, non_blocking=True)

    copies, calls = [], []
    for turn in range(WARM_UP_CALLS + CALLS):
        torch.add(pattern, turn + dist.get_rank(), out=tensor)
        copies.append(timed(copy_down_and_up))
        calls.append(timed(lambda: dist.all_reduce(tensor)))
        if not torch.equal(tensor, (pattern + turn) * ranks + sum(range(ranks))):
            sys.exit(f"the sum of {size} bytes is wrong")
    copy, call = (statistics.median(times[WARM_UP_CALLS:]) for times in (copies, calls))
    slowest = max(calls[WARM_UP_CALLS:])
    return [
        format_size(size),
        format_time(copy),
        format_time(call),
        f"{call / copy:.2f}",
        format_time(slowest),
        f"{slowest / call:.2f}",
    ]


def main() -> None:
    sizes = [parse_size(text) for text in sys.argv[1:] or ["64M"]]
    os.environ["CCL_CUDA_IPC_BYTES"] = "0"
    device = choose_device("cuda")
    dist.init_process_group("cclrun")
    rows = [measure(size, device) for size in sizes]
    if dist.get_rank() == 0:
        print(f"### Staged all_reduce, {dist.get_world_size()} ranks\n")
        print(markdown_table([HEADING, *rows]))
        print(f"\nTimes are in µs: the median of {CALLS} calls, on float32.")
        print(f"\n- Rank 0 has: {machine.describe()}, {torch.cuda.get_device_name()}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
