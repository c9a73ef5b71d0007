"""How a group's ranks make a communicator: rank 0's id travels through PyTorch's store.

The store may still hold the id of an earlier attempt, which may have died at any point. So each
rank draws a number from a counter, and rank 0 publishes its id along with the last number that it
has seen drawn. A record that covers a rank's number was written after that rank arrived.
"""

from __future__ import annotations

import ctypes
import hashlib
import threading
import time
from collections.abc import Iterator

from torch._C._distributed_c10d import Store

from . import native
from .native import lib

_COUNTER = "ccl/arrivals"
_RECORD = "ccl/id"
_LONGEST_PAUSE_S = 0.05

# When a group is made again at once, rank 0 may still be answering for its predecessor.
_used_ids: set[bytes] = set()


class _Joining(threading.Thread):
    """onecclCommInitRank cannot be interrupted, so it gets a thread that can be left behind."""

    def __init__(self, identity: bytes, rank: int, size: int) -> None:
        super().__init__(name="ccl-init", daemon=True)
        padded = identity.ljust(native.ID_BYTES, b"\0")
        self._arguments = (size, native.UniqueId.from_buffer_copy(padded), rank)
        self._lock = threading.Lock()
        self._is_abandoned = False
        self._handle: int | None = None
        self._error: RuntimeError | None = None
        self.ended = threading.Event()

    def run(self) -> None:
        handle = ctypes.c_void_p()
        if lib.onecclCommInitRank(ctypes.byref(handle), *self._arguments):
            self._error = native.last_error()
        with self._lock:
            self._handle = handle.value
        if self._is_abandoned:
            self.abandon()
        self.ended.set()

    def abandon(self) -> None:
        with self._lock:
            self._is_abandoned = True
            handle, self._handle = self._handle, None
        if handle:
            lib.onecclCommAbort(handle)

    def result(self) -> int:
        if self._error:
            raise self._error
        assert self._handle
        return self._handle


def _pauses(timeout_s: float, complaint: str) -> Iterator[float]:
    """Growing pauses, and then the error. A store's own wait would be deaf to Ctrl-C."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < timeout_s:
        yield min(max(waited / 8, 0.0002), _LONGEST_PAUSE_S)
    raise native.error(f"{complaint}: timed out after {timeout_s:g} s")


def _make_id() -> bytes:
    identity = native.UniqueId()
    native.check(lib.onecclGetUniqueId(ctypes.byref(identity)))
    return bytes(identity).rstrip(b"\0")


def _fetch_id(store: Store, pauses: Iterator[float]) -> bytes:
    number = store.add(_COUNTER, 1)
    while True:
        if store.check([_RECORD]):
            covered, text = store.get(_RECORD).decode().split(":")
            identity = bytes.fromhex(text)
            digest = hashlib.sha256(identity).digest()
            if int(covered) >= number and digest not in _used_ids:
                _used_ids.add(digest)
                return identity
        time.sleep(next(pauses))


def _publish_id(store: Store, identity: bytes, joining: _Joining, pauses: Iterator[float]) -> None:
    covered = None
    store.add(_COUNTER, 0)
    while not joining.ended.is_set():
        drawn = int(store.get(_COUNTER))
        if drawn != covered:
            store.set(_RECORD, f"{drawn}:{identity.hex()}")
            covered = drawn
        joining.ended.wait(next(pauses))


def meet(store: Store, rank: int, size: int, timeout_s: float) -> int:
    """Returns a communicator's handle, which the caller owns."""
    pauses = _pauses(timeout_s, f"rank {rank} waited for all {size} ranks to join the group")
    identity = _make_id() if rank == 0 else _fetch_id(store, pauses)
    joining = _Joining(identity, rank, size)
    try:
        joining.start()
        if rank == 0 and size > 1:
            _publish_id(store, identity, joining, pauses)
        while not joining.ended.is_set():
            joining.ended.wait(next(pauses))
    except BaseException:
        joining.abandon()
        raise
    return joining.result()
