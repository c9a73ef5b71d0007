"""A rank of bench/torch: one timing loop for both backends, which take turns in one job.

Its argument is the job, and rank 0 prints the report, both in JSON. A time is the median over
batches of the slowest rank's mean, in microseconds.
"""

import contextlib
import functools
import importlib.metadata
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from comparison import measure_alternately
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

BATCHES, BATCH_SECONDS = 3, 0.02
# From here up the caches matter, so the tensor is used between calls as a program would.
TOUCH_BYTES = 16 << 10
LAYERS, WIDTH, SAMPLES, STEPS = 8, 1024, 16, 5


@contextlib.contextmanager
def unpinned(cpus: Sequence[int]) -> Iterator[None]:
    """Lets every thread of this process run on `cpus`, if there are any."""
    masks = {}
    for thread in map(int, os.listdir("/proc/self/task") if cpus else []):
        with contextlib.suppress(ProcessLookupError):
            masks[thread] = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, cpus)
    yield
    for thread, mask in masks.items():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, mask)


@contextlib.contextmanager
def busy_loader() -> Iterator[None]:
    """Meanwhile a DataLoader's worker prepares a batch, on this rank's CPUs."""
    context = multiprocessing.get_context("fork")
    has_begun, is_over = context.Event(), context.Event()

    def collate(samples: object) -> None:
        has_begun.set()
        while not is_over.is_set():
            sum(range(10000))

    samples: Any = [0]
    batches = iter(
        DataLoader(samples, num_workers=1, collate_fn=collate, multiprocessing_context=context)
    )
    has_begun.wait()
    yield
    is_over.set()
    list(batches)


def slowest(seconds: float) -> float:
    value = torch.tensor(seconds, dtype=torch.float64)
    dist.all_reduce(value, dist.ReduceOp.MAX)
    return value.item()


Wrapper = Callable[[Any, Any], Any]  # of a model, for a group


def replicated(model: Any, group: Any) -> Any:
    return DistributedDataParallel(model, process_group=group)


def silent(model: Any, group: Any) -> Any:
    model = replicated(model, group)
    model.register_comm_hook(None, noop_hook)
    return model


def sharded(model: Any, group: Any, uses_own_buffers: bool = False) -> Any:
    mesh = DeviceMesh.from_group(group, model[0].weight.device.type)
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
        if uses_own_buffers:
            module.set_allocate_memory_from_process_group_for_comm(True)
    return model


class Contestant:
    """A process group, and a model that trains on it."""

    def __init__(
        self,
        backend: str,
        device: torch.device,
        sizes: Sequence[int],
        free_on: Sequence[int] = (),
        wrap: Wrapper = replicated,
    ) -> None:
        self.backend, self.device, self.sizes, self.free_on = backend, device, sizes, free_on
        self.group: Any = dist.new_group(backend=backend)
        self.version = 0  # of the input
        torch.manual_seed(0)
        layers = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
        self.model = wrap(layers.to(device), self.group)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        torch.manual_seed(1 + dist.get_rank())
        self.samples = torch.randn(SAMPLES, WIDTH, device=device)

    def __call__(self, is_short: bool) -> dict[str, float]:
        with unpinned(self.free_on):
            times = {str(size): self.time_all_reduce(size) for size in self.sizes}
            times["ddp"] = self.time_step()
            if not is_short:
                with busy_loader():
                    times["busy ddp"] = self.time_step()
        return times

    def time_step(self) -> float:
        # DDP rebuilds its buckets in the second step, and a forked worker has the pages copied.
        steps = [slowest(self.timed(self.step)) for _ in range(2 + STEPS)]
        return statistics.median(steps[2:]) * 1e6

    def now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed(self, call: Callable[[], object], calls: int = 1) -> float:
        """The barriers keep one rank's writing and reading out of the time of another."""
        self.now()
        dist.barrier(self.group)
        start = self.now()
        for _ in range(calls):
            call()
        seconds = self.now() - start
        dist.barrier(self.group)
        return seconds

    def step(self) -> None:
        self.optimizer.zero_grad()
        self.model(self.samples).square().sum().backward()
        self.optimizer.step()

    def time_batch(self, tensor: torch.Tensor, calls: int) -> float:
        def call() -> None:
            dist.all_reduce(tensor, group=self.group)

        if tensor.nbytes < TOUCH_BYTES:
            tensor.zero_()  # any other number would grow without bound
            return slowest(self.timed(call, calls) / calls)
        seconds = 0.0
        for _ in range(calls):
            self.version += 1
            tensor.fill_(self.version % 1024)
            seconds += self.timed(call)
            tensor.sum()
        return slowest(seconds / calls)

    def time_all_reduce(self, size: int) -> float:
        tensor = torch.empty(size // 4, device=self.device)
        # The search for a batch's length is also the warm-up.
        calls = 1
        while True:
            start = self.now()
            self.time_batch(tensor, calls)
            if slowest(self.now() - start) > BATCH_SECONDS:
                break
            calls *= 2
        seconds = statistics.median(self.time_batch(tensor, calls) for _ in range(BATCHES))
        self.verify(tensor)
        return seconds * 1e6

    def verify(self, tensor: torch.Tensor) -> None:
        """On new input, of small whole numbers so that sums are exact in any order."""
        self.version += 1
        ranks = dist.get_world_size()
        pattern = torch.arange(tensor.numel(), dtype=torch.int32, device=self.device)
        pattern.add_(self.version).remainder_(1021)
        tensor.copy_(pattern).add_(dist.get_rank())
        dist.all_reduce(tensor, group=self.group)
        if not torch.equal(tensor, pattern.mul_(ranks).add_(sum(range(ranks))).float()):
            sys.exit(f"{self.backend}: the sum of {tensor.nbytes} bytes is wrong")


def choose_device(kind: str) -> torch.device:
    if kind == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no CUDA device")
    torch.cuda.set_device(int(os.environ.get("CCLRUN_GPU", "0")))
    return torch.device("cuda", torch.cuda.current_device())


def main() -> None:
    job = json.loads(sys.argv[1])
    device = choose_device(job["device"])
    dist.init_process_group("gloo")
    candidates = {
        "Gloo": Contestant("gloo", device, job["sizes"]),
        "Gloo unpinned": Contestant("gloo", device, job["sizes"], job["cpus"]),
        "ccl": Contestant("cclrun", device, job["sizes"]),
    }
    others: dict[str, tuple[str, Wrapper]] = {
        "DDP, no communication": ("cclrun", silent),
        "FSDP2, Gloo": ("gloo", sharded),
        "FSDP2, ccl": ("cclrun", sharded),
        "FSDP2, ccl's buffers": ("cclrun", functools.partial(sharded, uses_own_buffers=True)),
    }
    steps = {
        name: Contestant(backend, device, [], wrap=wrap)
        for name, (backend, wrap) in others.items()
        if not job["short"]
    }
    contestants = {**candidates, **steps}
    times = measure_alternately(
        {name: functools.partial(each, job["short"]) for name, each in contestants.items()},
        job["rounds"],
    )
    report = {
        "times": {name: times[name] for name in candidates},
        "steps": {name: times[name] for name in steps},
        "has_backends": torch.__version__ >= "2.14",
        "torch": torch.__version__,
        "ccl": importlib.metadata.version("ccl-torch"),
        "gpus": [torch.cuda.get_device_name()] if device.type == "cuda" else [],
    }
    # They have taken the same steps on the same samples.
    ours, theirs = (candidates[name].model.state_dict() for name in ("ccl", "Gloo"))
    torch.testing.assert_close(ours, theirs)
    if dist.get_rank() == 0:
        print(json.dumps(report))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
