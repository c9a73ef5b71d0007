"""The c10d Backend, for PyTorch 2.14 and later. PyTorch's own ProcessGroup dispatches to it."""

# PyTorch's stubs name a method's tensors differently in each overload, so no override fits them.
# mypy: disable-error-code="override, misc, assignment"

from __future__ import annotations

import functools
import os
from datetime import timedelta
from typing import Any

import torch
from torch._C._distributed_c10d import Store

from . import shrink, work_holder
from .calls import Calls, Survivors
from .memory import Allocating

_c10d: Any = torch._C._distributed_c10d

# The debug wrapper holds only the C++ half of a backend.
_alive: set[Backend] = set()


# PyTorch crashes if split() returns None. So it gets this, and the group around it is dropped.
_NO_PART = _c10d.Backend(0, 1)


@functools.cache
def _let_splits_leave_ranks_out() -> None:
    original = _c10d.ProcessGroup.split_group

    def split_group(parent: Any, ranks: list[int], *args: Any, **kwargs: Any) -> Any:
        part = original(parent, ranks, *args, **kwargs)
        return part if parent.rank() in ranks else None

    split_group.__doc__ = original.__doc__
    _c10d.ProcessGroup.split_group = split_group


class Backend(Calls, Allocating, torch._C._distributed_c10d.Backend):
    # Each must be given, since PyTorch's own property would call itself without end.
    supports_splitting = supports_shrinking = True
    supports_coalescing = supports_reconfigure = False
    supports_time_estimate = supports_window = False

    def __init__(
        self, source: Store | Survivors, rank: int, size: int, timeout: timedelta, name: str
    ) -> None:
        _c10d.Backend.__init__(self, rank, size)
        Calls.__init__(self, source, rank, size, timeout, name)
        self.group_to_record: Any = None
        self._flight_recorder: Any = None
        _alive.add(self)

    allreduce_sparse = Calls.planned_allreduce

    @property
    def options(self) -> Any:
        return _c10d.Backend.Options("ccl", self.timeout)

    def split(self, store: Store, ranks: list[int], opts: Any) -> Any:
        if self._rank not in ranks:
            return _NO_PART
        part = Backend(store, ranks.index(self._rank), len(ranks), opts._timeout, opts.group_name)
        part.backend_name = self.backend_name
        return part

    def shrink(self, ranks_to_exclude: list[int], flags: int = 0, options: Any = None) -> Backend:
        shrink.install()
        return Backend(*self.shrink_calls(ranks_to_exclude, aborts=flags != 0))

    # PyTorch calls these on a backend that can split. Ours needs only a part's members for that.

    def eager_connect_single_device(self, device: torch.device) -> None:
        pass

    def perform_nocolor_split(self, device: torch.device) -> None:
        pass

    def _set_group_uid(self, name: str) -> None:
        """PyTorch calls it when the group has all its backends, which the recorder needs."""
        _c10d.Backend._set_group_uid(self, name)
        if self.group_to_record is not None:
            self._flight_recorder = _c10d.FlightRecorderHook.attach(self.group_to_record)

    def _release(self) -> None:
        self._flight_recorder = self.group_to_record = None
        _alive.discard(self)

    def shutdown(self) -> None:
        self._release()
        super().shutdown()

    def abort(self) -> None:
        self._release()
        super().abort()


def create(given: Any, name: str) -> Backend:
    work_holder.install()
    _let_splits_leave_ranks_out()
    backend = Backend(
        given.store, given.group_rank, given.group_size, given.timeout, given.group_id
    )
    backend.backend_name = name
    # Only on request, since recording takes longer than a small call.
    if os.environ.get("TORCH_FR_BUFFER_SIZE", "0") != "0":
        backend.group_to_record = given.process_group
    return backend
