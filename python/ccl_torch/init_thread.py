"""A call that makes a communicator cannot be interrupted, so it gets a thread that can be left."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable

from . import native
from .native import lib


class InitThread(threading.Thread):
    def __init__(self, call: Callable[[object], int]) -> None:
        """`call` gets the pointer for the handle, and returns libccl's result."""
        super().__init__(name="ccl-init", daemon=True)
        self._call = call
        self._lock = threading.Lock()
        self._is_abandoned = False
        self._handle: int | None = None
        self._error: RuntimeError | None = None
        self.ended = threading.Event()

    def run(self) -> None:
        handle = ctypes.c_void_p()
        if self._call(ctypes.byref(handle)):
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
