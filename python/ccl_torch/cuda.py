"""The order between libccl's calls and PyTorch's CUDA streams.

A call begins after what the current stream holds when it is issued. The host sees it end, so its
result is then in place for every stream. And a plan keeps its tensors until then, so the caching
allocator needs to be told nothing.

A GPU is named by PyTorch's index. Nothing here touches CUDA for tensors on the host.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.futures import Future

HOST = -1  # in place of a GPU, as Tensor.get_device() has it
_CAPTURE_MODE_RELAXED = 2

# PyTorch's stubs leave the constructors of streams and events untyped.
_cuda: Any = torch.cuda


def current_stream(gpu: int) -> int:
    """The CUstream, without the microseconds that a torch.cuda.Stream takes to make."""
    return torch._C._cuda_getCurrentRawStream(gpu)


def is_capturing() -> bool:
    return torch._C._cuda_isCurrentStreamCapturing()


def synchronize(gpu: int) -> None:
    if gpu != HOST:
        _cuda.current_stream(gpu).synchronize()


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@contextlib.contextmanager
def relaxed_capture_mode(gpu: int) -> Iterator[None]:
    """In any other mode, a query or a wait invalidates a graph capture, even another thread's."""
    if gpu == HOST:
        yield
        return
    mode = ctypes.byref(ctypes.c_int(_CAPTURE_MODE_RELAXED))
    _driver().cuThreadExchangeStreamCaptureMode(mode)
    try:
        yield
    finally:
        _driver().cuThreadExchangeStreamCaptureMode(mode)


@contextlib.contextmanager
def context_of(gpu: int) -> Iterator[None]:
    """Makes the GPU's context current. PyTorch leaves that to a thread's first use of CUDA."""
    if gpu == HOST:
        yield
        return
    with _cuda.device(gpu):
        _cuda.current_stream().query()
        yield


def _side_stream(gpu: int) -> Any:
    """PyTorch takes streams round-robin from two small pools; programs seldom use this one."""
    return _cuda.Stream(gpu, priority=-1)


_finishing_stream = functools.cache(_side_stream)


@contextlib.contextmanager
def on_finishing_stream(gpu: int) -> Iterator[None]:
    """What is launched within waits for none of the program's streams, and has ended afterwards."""
    stream = _finishing_stream(gpu)
    with relaxed_capture_mode(gpu), _cuda.stream(stream):
        try:
            yield
        finally:
            stream.synchronize()


class SideStream:
    """A stream that waits for whichever is current, so that one cclStream serves them all."""

    def __init__(self, gpu: int) -> None:
        self._gpu = gpu
        self._stream = _side_stream(gpu)
        self._event = _cuda.Event()
        self.handle: int = self._stream.cuda_stream

    def wait_for_current(self) -> None:
        current = _cuda.current_stream(self._gpu)
        if not current.query():
            self._event.record(current)
            self._event.wait(self._stream)


def future_for(tensors: list[Tensor]) -> Future[Any]:
    """PyTorch orders the kernels of its callbacks with whoever waits, if it knows their GPUs."""
    if not tensors or not tensors[0].is_cuda:
        return Future()
    return Future(devices=list({tensor.device for tensor in tensors if tensor.is_cuda}))
