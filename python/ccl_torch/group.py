"""The ProcessGroup for PyTorch 2.7 to 2.13, in which Python cannot be a Backend.

Its calls pass by the dispatcher. So it does itself what that would do, or refuses by name. PyTorch
calls it from Python by Python names and from C++ by C++ names, and both differ between versions.
"""

# PyTorch's stubs name a method's tensors differently in each overload, so no override fits them.
# mypy: disable-error-code="override, assignment"

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch._C._distributed_c10d import DebugLevel, PrefixStore, ProcessGroup, Store, get_debug_level
from torch._subclasses import FakeTensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from . import functional, native, options, shrink
from .calls import Calls, Survivors
from .dynamo import hide_from_dynamo
from .memory import Allocating
from .work import BaseWork

_FINISHED = BaseWork([])
_RECORDING_MODES = {"CommDebugMode": "CommDebugMode", "ProxyTorchDispatchMode": "make_fx"}


def _needs_newer(what: str) -> str:
    return f"{what} needs PyTorch 2.14 or later with this backend, and this is {torch.__version__}"


def _refuse_recording(name: str) -> None:
    if torch._C._is_tracing():
        raise native.error(f"{name}: torch.jit.trace cannot record a collective")
    for mode in _get_current_dispatch_mode_stack():
        if recorder := _RECORDING_MODES.get(type(mode).__name__):
            raise native.error(_needs_newer(f"{name} under {recorder}"))


def _has_no_data(arguments: Sequence[Any]) -> bool:
    for argument in arguments:
        if isinstance(argument, list):
            if argument:
                return _has_no_data(argument)
        else:
            return isinstance(argument, FakeTensor) or getattr(argument, "is_meta", False)
    return False


def _forward(call: Callable[..., BaseWork | None], count: int, *names: str) -> Any:
    """A collective with that many arguments before its options. See options.read() for `names`."""

    def method(self: Group, *args: Any, **kwargs: Any) -> BaseWork:
        if torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
            _refuse_recording(call.__name__)
        first = args[:count]
        if _has_no_data(first):
            return BaseWork(first[0] if isinstance(first[0], list) else [first[0]])
        return call(self.calls, *first, options.read(args[count:], kwargs, names)) or _FINISHED

    return method


def all_reduce(calls: Calls, tensors: Any, opts: Any) -> BaseWork | None:
    """The dispatcher would have resolved a negated view."""
    if type(tensors) is list and tensors and not tensors[0].is_neg():
        return calls.allreduce(tensors, opts)
    return calls.planned_allreduce(tensors, opts)


class _Capabilities(Allocating):
    """What PyTorch asks of a group's backend for a device."""

    supports_coalescing = supports_time_estimate = False
    supports_splitting = supports_shrinking = True

    def __init__(self, calls: Calls, store: Store) -> None:
        self._calls, self._store = calls, store

    def shrink(self, ranks_to_exclude: list[int], flags: int = 0, options: Any = None) -> Group:
        shrink.install()
        survivors, rank, size, timeout, name = self._calls.shrink_calls(
            ranks_to_exclude, aborts=flags != 0
        )
        return Group(self._store, rank, size, timeout, name, survivors)

    def eager_connect_single_device(self, device: torch.device) -> None:
        pass

    perform_nocolor_split = eager_connect_single_device


@hide_from_dynamo
class Group(ProcessGroup):
    def __init__(
        self,
        store: Store,
        rank: int,
        size: int,
        timeout: timedelta,
        name: str,
        survivors: Survivors | None = None,
    ) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg, arg-type]
        self.calls = Calls(survivors or store, rank, size, timeout, name)
        self._store, self._name, self._description = store, name, ""
        self._capabilities = _Capabilities(self.calls, store)
        self._split_count = 0

    allreduce = _forward(all_reduce, 1, "op")
    allreduce_coalesced = _forward(Calls.allreduce_coalesced, 1, "op")
    reduce = _forward(Calls.reduce, 1, "root", "op")
    reduce_scatter = _forward(Calls.reduce_scatter, 2, "op")
    reduce_scatter_single = _reduce_scatter_base = _forward(Calls.reduce_scatter_single, 2, "op")
    reduce_scatter_single_coalesced = _forward(Calls.reduce_scatter_single_coalesced, 2, "op")
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    broadcast = _forward(Calls.broadcast, 1, "root")
    allgather = _forward(Calls.allgather, 2)
    allgather_coalesced = _forward(Calls.allgather_coalesced, 2)
    all_gather_single = _allgather_base = _forward(Calls.all_gather_single, 2)
    all_gather_single_coalesced = _forward(Calls.all_gather_single_coalesced, 2)
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    gather = _forward(Calls.gather, 2, "root")
    scatter = _forward(Calls.scatter, 2, "root")
    alltoall = _forward(Calls.alltoall, 2)
    all_to_all_single = alltoall_base = _forward(Calls.all_to_all_single, 4)
    barrier = _forward(Calls.barrier, 0)

    def monitored_barrier(
        self, timeout: timedelta | None = None, wait_all_ranks: bool = False
    ) -> None:
        opts = SimpleNamespace(timeout=self.calls.timeout if timeout is None else timeout)
        self.calls.monitored_barrier(opts, wait_all_ranks)

    def send(self, tensors: list[Tensor], peer: int, tag: int = 0) -> BaseWork:
        _refuse_recording("send")
        return BaseWork(tensors) if _has_no_data(tensors) else self.calls.send(tensors, peer, tag)

    def recv(self, tensors: list[Tensor], peer: int, tag: int = 0) -> BaseWork:
        _refuse_recording("recv")
        return BaseWork(tensors) if _has_no_data(tensors) else self.calls.recv(tensors, peer, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> BaseWork:
        return self.recv(tensors, native.ANY_SOURCE, tag)

    def _start_coalescing(self, device: torch.device) -> None:
        self.calls.start_coalescing()

    def _end_coalescing(self, device: torch.device) -> BaseWork:
        return self.calls.end_coalescing()

    def split_group(
        self,
        ranks: list[int],
        timeout: timedelta | None = None,
        opts: object = None,
        group_name: str | None = None,
        group_desc: str | None = None,
        device_types: object = None,
    ) -> Group | None:
        self._split_count += 1
        if self.rank() not in ranks:
            return None
        name = group_name or f"{self._name}:split:{ranks}"
        store = PrefixStore(f"split/{self._split_count}/{ranks}/", self._store)
        rank = ranks.index(self.rank())
        part = Group(store, rank, len(ranks), timeout or self.calls.timeout, name)
        part.calls.backend_name = self.calls.backend_name
        part.setGroupDesc(group_desc or f"{self._description}:split")
        return part

    def shutdown(self) -> None:
        self.calls.shutdown()

    def abort(self) -> None:
        self.calls.abort()

    def set_timeout(self, timeout: timedelta) -> None:
        self.calls.set_timeout(timeout)

    def getBackendName(self) -> str:
        return self.calls.getBackendName()

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> Store:
        return self._store

    def _get_sequence_number_for_group(self) -> int:
        return self.calls._get_sequence_number_for_group()

    def _set_sequence_number_for_group(self) -> None:
        self.calls._set_sequence_number_for_group()

    def _get_backend(self, device: torch.device) -> Any:
        return self._capabilities

    @property
    def _device_types(self) -> list[torch.device]:
        """With the CPU among them, PyTorch keeps objects and plain barriers off the GPU."""
        return [torch.device("cpu"), torch.device("cuda")]


def create(given: Any, backends: dict[str, str]) -> Group:
    """`backends` are all that the program has asked for, by device."""
    if len(set(backends.values())) > 1:
        listed = ",".join(f"{device}:{backend}" for device, backend in backends.items())
        raise native.error(
            _needs_newer(f'a backend for each device ("{listed}")') + "\nmake a group for each"
        )
    if get_debug_level() == DebugLevel.DETAIL:
        message = _needs_newer("TORCH_DISTRIBUTED_DEBUG=DETAIL")
        warnings.warn(f"ccl: {message}; libccl still compares the ranks' calls", stacklevel=1)
    if os.environ.get("TORCH_FR_BUFFER_SIZE", "0") != "0":
        warnings.warn(f"ccl: {_needs_newer('the flight recorder')}; see CCL_TRACE", stacklevel=1)
    functional.install()
    return Group(given.store, given.group_rank, given.group_size, given.timeout, given.group_id)
