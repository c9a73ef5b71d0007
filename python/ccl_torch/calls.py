"""The calls of one group, as a c10d Backend has them. Each makes a plan and hands it on.

A blocking call returns None. backend.py and group.py put these behind PyTorch's two interfaces.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Optional

import torch
from torch import Tensor
from torch._C._distributed_c10d import Store

from . import (
    backward,
    data_movement,
    direct_allreduce,
    native,
    p2p,
    profiler,
    reductions,
    rendezvous,
    sparse,
    stacks,
)
from .communicator import COLLECTIVES, Communicator
from .dynamo import hide_from_dynamo
from .native import lib
from .plan import Plan
from .work import BaseWork, JointWork

Tensors = list[Tensor]
Options = Any  # PyTorch's classes of options share no base
Result = Optional[BaseWork]

_NO_TIMEOUT = timedelta(0)


class Survivors(NamedTuple):
    """What a shrink has made, for a new group to own."""

    handle: int
    old_ranks: list[int]
    has_lost_rank_0: bool
    backend_name: str


def _only(tensors: Tensor | Tensors, name: str) -> Tensor:
    # The test for a Tensor is the slow one, as its class has a metaclass.
    if type(tensors) is not list and isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise native.error(f"{name}: takes one tensor for each process, not {len(tensors)}")
    return tensors[0]


def _only_list(lists: Any) -> Tensors:
    tensors: Tensors = lists[0] if len(lists) == 1 and not isinstance(lists[0], Tensor) else lists
    return tensors


def _pairs(plan: Plan, outputs: Tensors, inputs: Tensors) -> list[tuple[Tensor, Tensor]]:
    if len(outputs) != len(inputs):
        raise plan.error(f"there are {len(outputs)} outputs for {len(inputs)} inputs")
    return list(zip(outputs, inputs))


@hide_from_dynamo
class Calls:
    def __init__(
        self, source: Store | Survivors, rank: int, size: int, timeout: timedelta, name: str
    ) -> None:
        self.backend_name = "ccl"  # as get_backend() has it, for the profiler
        self._rank, self._size = rank, size
        timeout_s = timeout.total_seconds()
        self._name = name
        self.old_ranks: list[int] = []  # after a shrink
        self.has_lost_rank_0 = False  # in that or an earlier one
        if isinstance(source, Survivors):
            handle, self.old_ranks, self.has_lost_rank_0, self.backend_name = source
        else:
            stacks.serve()
            handle = rendezvous.init_communicator(source, rank, size, timeout_s)
        self._communicator = Communicator(handle, f"rank {rank} of group {name}", timeout_s)
        self._coalesced: list[BaseWork] | None = None
        self.allreduce = direct_allreduce.make(
            self._communicator, self.planned_allreduce, self._follow_up
        )

    def _plan(self, name: str, results: Tensors) -> Plan:
        backward.await_callbacks()
        return Plan(name, results, self._communicator.unfinished_collectives())

    def _timeout_s(self, opts: Options) -> float:
        timeout: timedelta = opts.timeout
        return timeout.total_seconds() if timeout > _NO_TIMEOUT else self._communicator.timeout_s

    def _issue(self, plan: Plan, opts: Options, event: str, inputs: Sequence[Tensor]) -> Result:
        communicator, timeout_s = self._communicator, self._timeout_s(opts)
        with profiler.Event(self.backend_name, event, inputs) as span:
            if not opts.asyncOp:
                communicator.run(plan, timeout_s)
                return None
            span.work = communicator.start(plan, COLLECTIVES, timeout_s)
        return self._note(span.work)

    def _note(self, work: BaseWork) -> BaseWork:
        if self._coalesced is not None:
            self._coalesced.append(work)
        return work

    # Reductions

    def _follow_up(self, plan: Plan, opts: Options) -> Result:
        work = self._communicator.follow_up(plan, opts.asyncOp, self._timeout_s(opts))
        return work and self._note(work)

    def planned_allreduce(self, tensors: Any, opts: Options) -> Result:
        tensor = _only(tensors, "all_reduce")
        plan = self._plan("all_reduce", [tensor])
        if tensor.is_sparse:
            sparse.all_reduce(plan, tensor, opts.reduceOp, self._gather_now)
            return self._issue(plan, opts, "sparse_all_reduce", [])
        reductions.all_reduce(plan, tensor, opts.reduceOp, self._rank, self._size)
        return self._issue(plan, opts, "all_reduce", [tensor])

    def _gather_now(self, numbers: list[int]) -> list[list[int]]:
        whole = torch.empty(self._size, len(numbers), dtype=torch.int64, device="cpu")
        plan = Plan("all_reduce", [whole])
        own = torch.tensor(numbers, device="cpu")
        data_movement.all_gather(plan, whole, own, self._rank, self._size)
        self._communicator.run(plan, self._communicator.timeout_s)
        return whole.tolist()

    def allreduce_coalesced(self, tensors: Tensors, opts: Options) -> Result:
        plan = self._plan("all_reduce_coalesced", list(tensors))
        for tensor in tensors:
            reductions.all_reduce(plan, tensor, opts.reduceOp, self._rank, self._size)
        return self._issue(plan, opts, "all_reduce", tensors)

    def reduce(self, tensors: Any, opts: Options) -> Result:
        tensor = _only(tensors, "reduce")
        plan = self._plan("reduce", [tensor])
        reductions.reduce(plan, tensor, opts.reduceOp, opts.rootRank, self._rank, self._size)
        return self._issue(plan, opts, "reduce", [tensor])

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Options) -> Result:
        output, blocks = _only(outputs, "reduce_scatter"), _only_list(inputs)
        plan = self._plan("reduce_scatter", [output])
        reductions.reduce_scatter_list(plan, output, blocks, opts.reduceOp, self._rank, self._size)
        return self._issue(plan, opts, "reduce_scatter", blocks)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Options) -> Result:
        return self.reduce_scatter_single_coalesced([output], [whole], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Options
    ) -> Result:
        plan = self._plan("reduce_scatter_tensor", list(outputs))
        for output, whole in _pairs(plan, outputs, inputs):
            reductions.reduce_scatter(plan, output, whole, opts.reduceOp, self._rank, self._size)
        return self._issue(plan, opts, "reduce_scatter", inputs)

    # Data movement

    def broadcast(self, tensors: Any, opts: Options) -> Result:
        tensor = _only(tensors, "broadcast")
        plan = self._plan("broadcast", [tensor])
        data_movement.broadcast(plan, tensor, opts.rootRank, self._rank)
        return self._issue(plan, opts, "broadcast", [tensor])

    def allgather(self, outputs: Any, inputs: Any, opts: Options) -> Result:
        plan = self._plan("all_gather", list(_only_list(outputs)))
        tensor = _only(inputs, plan.name)
        data_movement.all_gather_list(plan, plan.results, tensor, self._rank, self._size)
        return self._issue(plan, opts, "all_gather", [tensor])

    def allgather_coalesced(
        self, output_lists: list[Tensors], inputs: Tensors, opts: Options
    ) -> Result:
        plan = self._plan("all_gather_coalesced", [x for each in output_lists for x in each])
        if len(output_lists) != self._size or any(len(x) != len(inputs) for x in output_lists):
            raise plan.error(f"the output needs {self._size} lists of {len(inputs)} tensors")
        for index, tensor in enumerate(inputs):
            outputs = [each[index] for each in output_lists]
            data_movement.all_gather_list(plan, outputs, tensor, self._rank, self._size)
        return self._issue(plan, opts, "all_gather", inputs)

    def all_gather_single(self, whole: Tensor, tensor: Tensor, opts: Options) -> Result:
        return self.all_gather_single_coalesced([whole], [tensor], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Options
    ) -> Result:
        plan = self._plan("all_gather_into_tensor", list(outputs))
        for whole, tensor in _pairs(plan, outputs, inputs):
            data_movement.all_gather(plan, whole, tensor, self._rank, self._size)
        return self._issue(plan, opts, "all_gather", inputs)

    def gather(self, outputs: Any, inputs: Any, opts: Options) -> Result:
        plan = self._plan("gather", list(_only_list(outputs)))
        tensor = _only(inputs, plan.name)
        data_movement.gather(plan, plan.results, tensor, opts.rootRank, self._rank, self._size)
        return self._issue(plan, opts, "gather", [tensor])

    def scatter(self, outputs: Any, inputs: Any, opts: Options) -> Result:
        tensor, blocks = _only(outputs, "scatter"), _only_list(inputs)
        plan = self._plan("scatter", [tensor])
        data_movement.scatter(plan, tensor, blocks, opts.rootRank, self._rank, self._size)
        return self._issue(plan, opts, "scatter", blocks)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Options) -> Result:
        plan = self._plan("all_to_all", list(outputs))
        data_movement.all_to_all_list(plan, outputs, inputs, self._size)
        return self._issue(plan, opts, "all_to_all", inputs)

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_splits: list[int],
        input_splits: list[int],
        opts: Options,
    ) -> Result:
        plan = self._plan("all_to_all_single", [output])
        splits = list(output_splits), list(input_splits)
        data_movement.all_to_all(plan, output, tensor, splits, self._size)
        return self._issue(plan, opts, "all_to_all", [tensor])

    def barrier(self, opts: Options) -> Result:
        """Like Gloo's, it ends after all earlier collectives, and what they copy back."""
        plan = self._plan("barrier", [])
        device = getattr(opts, "device", None)
        if device is not None and device.type == "cuda":
            current = torch.cuda.current_device()  # which also starts CUDA
            plan.gpu = current if device.index is None else device.index
        plan.call(lib.cclBarrier)
        for work in self._communicator.unfinished_collectives():
            plan.afterwards(work.wait)
        return self._issue(plan, opts, "barrier", [])

    def monitored_barrier(self, opts: Options, wait_all_ranks: bool = False) -> None:
        timeout_s = opts.timeout.total_seconds()
        timeout_s = self._communicator.timeout_s if timeout_s < 0 else timeout_s
        p2p.monitored_barrier(self._communicator, self._rank, self._size, timeout_s, wait_all_ranks)

    # Point-to-point

    def send(self, tensors: Tensors, peer: int, tag: int = 0) -> BaseWork:
        with profiler.Event(self.backend_name, "send", tensors) as span:
            span.work = p2p.send(self._communicator, _only(tensors, "send"), peer, tag)
        return self._note(span.work)

    def recv(self, tensors: Tensors, peer: int, tag: int = 0) -> BaseWork:
        event = "recvAnySource" if peer == native.ANY_SOURCE else "recv"
        with profiler.Event(self.backend_name, event, tensors) as span:
            span.work = p2p.receive(self._communicator, _only(tensors, "recv"), peer, tag)
        return self._note(span.work)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> BaseWork:
        return self.recv(tensors, native.ANY_SOURCE, tag)

    # Queued calls advance together anyway, so coalescing only collects their work.

    def start_coalescing(self) -> None:
        self._coalesced = []

    def end_coalescing(self) -> BaseWork:
        parts, self._coalesced = self._coalesced, None
        return JointWork(parts or [])

    # The group itself

    def shrink_calls(
        self, exclude: list[int], aborts: bool
    ) -> tuple[Survivors, int, int, timedelta, str]:
        """Returns the arguments for the survivors' Calls, and ends these."""
        handle, ranks = self._communicator.shrink(exclude, self._size)
        with contextlib.suppress(native.Error):
            if aborts:
                Calls.abort(self)
            else:
                Calls.shutdown(self)
        survivors = Survivors(
            handle, ranks, self.has_lost_rank_0 or ranks[0] > 0, self.backend_name
        )
        return survivors, ranks.index(self._rank), len(ranks), self.timeout, f"{self._name}:shrunk"

    def broadcast_bytes(self, own: bytes) -> bytes:
        """Rank 0's. All must be of one length."""
        tensor = torch.tensor(list(own), dtype=torch.uint8, device="cpu")
        plan = Plan("broadcast", [tensor])
        data_movement.broadcast(plan, tensor, 0, self._rank)
        self._communicator.run(plan, self._communicator.timeout_s)
        return bytes(tensor.tolist())

    def shutdown(self) -> None:
        self._communicator.close(self._communicator.timeout_s)

    def abort(self) -> None:
        self._communicator.abort(f"{self._communicator.label} was aborted")
        self._communicator.close(0)

    @property
    def timeout(self) -> timedelta:
        return timedelta(seconds=self._communicator.timeout_s)

    def set_timeout(self, timeout: timedelta) -> None:
        self._communicator.timeout_s = timeout.total_seconds()

    def getBackendName(self) -> str:
        return "ccl"

    def _get_sequence_number_for_group(self) -> int:
        return self._communicator.issued

    def _set_sequence_number_for_group(self) -> None:
        """It counts from 0 on every rank."""
