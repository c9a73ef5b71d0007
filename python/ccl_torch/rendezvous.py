"""Rendezvous: rank 0 publishes the communicator's unique id through PyTorch's store.

The store may still hold the id of an earlier attempt, which may have died at any point. So each
rank draws a number from a counter, and rank 0 publishes a record with the last number that it has
seen drawn. A record that covers a rank's number was written after that rank arrived.

An id for several hosts opens a listener, whose secret anyone can read in the store. So the record
has no id at first, and each rank answers whether it is on rank 0's host.
"""

from __future__ import annotations

import ctypes
import math
import os
import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from torch._C._distributed_c10d import Store

from . import native
from .init_thread import InitThread
from .native import lib

_COUNTER = "ccl/arrivals"
_RECORD = "ccl/id"
_REMOTE = "remote"
_LONGEST_PAUSE_S = 0.05
_WARN_AFTER_S = 60

# When a group is made again at once, rank 0 may still be answering for its predecessor.
_used_attempts: set[str] = set()


def _pauses(timeout_s: float, describe_wait: Callable[[], str]) -> Iterator[float]:
    """Growing pauses, and then the error. A store's own wait would ignore Ctrl-C."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < timeout_s:
        yield min(max(waited / 8, 0.0002), _LONGEST_PAUSE_S)
    raise native.error(f"{describe_wait()}: timed out after {timeout_s:g} s")


def _this_host() -> str:
    """To libccl, a host is a kernel and a network namespace."""
    kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{kernel}/{os.stat('/proc/thread-self/ns/net').st_ino}"


def _make_id(flags: int) -> bytes:
    identity = native.UniqueId()
    native.check(lib.cclGetUniqueIdWithFlags(ctypes.byref(identity), flags))
    return bytes(identity).rstrip(b"\0")


class _Publisher:
    """Rank 0's side of the record."""

    def __init__(self, store: Store, size: int) -> None:
        self._store = store
        self._attempt = secrets.token_hex(16)
        self._host = _this_host()
        self._local_keys = [f"ccl/{self._attempt}/{rank}" for rank in range(1, size)]
        self._record = ""
        self.identity = b""

    def publish(self) -> None:
        drawn = self._store.add(_COUNTER, 0)
        record = f"{drawn}:{self._attempt}:{self._host}:{self.identity.hex()}"
        if record != self._record:
            self._store.set(_RECORD, record)
            self._record = record

    def make_id(self, pauses: Iterator[float]) -> bytes:
        warn_at = time.monotonic() + _WARN_AFTER_S
        while not self.identity:
            if not self._local_keys:
                self.identity = _make_id(native.ID_ONE_HOST)
            elif self._store.check([f"ccl/{self._attempt}/{_REMOTE}"]):
                self.identity = _make_id(native.ID_SEVERAL_HOSTS)
            elif self._store.check(self._local_keys):
                self.identity = _make_id(native.ID_ONE_HOST)
            else:
                self.publish()
                time.sleep(next(pauses))
            if time.monotonic() > warn_at:
                warn_at = math.inf
                warnings.warn(
                    f"ccl: rank 0 waits for a group's ranks{self.missing()}", stacklevel=1
                )
        return self.identity

    def missing(self) -> str:
        """Once there is an id, libccl names them."""
        keys = () if self.identity else self._local_keys
        ranks = [str(rank) for rank, key in enumerate(keys, 1) if not self._store.check([key])]
        return f" (missing: {', '.join(ranks)})" if ranks else ""


def _fetch_id(store: Store, rank: int, pauses: Iterator[float]) -> bytes:
    number = store.add(_COUNTER, 1)
    answered = None
    while True:
        if store.check([_RECORD]):
            covered, attempt, host, identity = store.get(_RECORD).decode().split(":")
            is_current = int(covered) >= number and attempt not in _used_attempts
            if is_current and identity:
                _used_attempts.add(attempt)
                return bytes.fromhex(identity)
            if is_current and attempt != answered:
                store.set(f"ccl/{attempt}/{rank if host == _this_host() else _REMOTE}", "")
                answered = attempt
        time.sleep(next(pauses))


def init_communicator(store: Store, rank: int, size: int, timeout_s: float) -> int:
    """Returns a communicator's handle, which the caller owns."""
    publisher = _Publisher(store, size) if rank == 0 else None

    def describe_wait() -> str:
        missing = publisher.missing() if publisher else ""
        return f"rank {rank} waited for all {size} ranks to join the group{missing}"

    pauses = _pauses(timeout_s, describe_wait)
    identity = publisher.make_id(pauses) if publisher else _fetch_id(store, rank, pauses)
    unique_id = native.UniqueId.from_buffer_copy(identity.ljust(native.ID_BYTES, b"\0"))
    init_thread = InitThread(lambda handle: lib.onecclCommInitRank(handle, size, unique_id, rank))
    try:
        if publisher and size > 1:
            publisher.publish()  # first, since the init may fail at once
        init_thread.start()
        while not init_thread.ended.wait(next(pauses)):
            if publisher and size > 1:
                publisher.publish()
    except BaseException:
        init_thread.abandon()
        raise
    return init_thread.result()
