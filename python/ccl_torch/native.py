"""libccl's functions and constants as ctypes sees them. Every call releases the GIL."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from torch.distributed import DistBackendError

from . import _library

Error = DistBackendError

IN_PROGRESS = 6
INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16 = range(10)
INT16, UINT16 = 14, 15
ANY_SOURCE = -1
SUM, PROD, MAX, MIN, AVG = range(5)
STREAM_LAZY, STREAM_DETACHED = 1, 2
TICKET_ALL = 2**64 - 1
ID_BYTES = 4096
ID_ONE_HOST, ID_SEVERAL_HOSTS = 1, 2


class UniqueId(ctypes.Structure):
    _fields_ = (("data", ctypes.c_ubyte * ID_BYTES),)


_BUFFERS = (c_void_p, c_void_p, c_size_t, c_int)
_QUEUE = (c_void_p, c_void_p)
_PROTOTYPES = {
    "cclGetUniqueIdWithFlags": (c_void_p, c_uint),
    "onecclCommInitRank": (c_void_p, c_size_t, UniqueId, c_int),
    "cclCommShrink": (c_void_p, c_void_p, c_int, c_void_p),
    "cclCommListSurvivors": (c_void_p, c_void_p),
    "onecclCommFinalize": (c_void_p,),
    "onecclCommDestroy": (c_void_p,),
    "onecclCommAbort": (c_void_p,),
    "onecclGetLastError": (c_void_p,),
    "onecclAllReduce": (*_BUFFERS, c_int, *_QUEUE),
    "onecclReduce": (*_BUFFERS, c_int, c_int, *_QUEUE),
    "onecclReduceScatter": (*_BUFFERS, c_int, *_QUEUE),
    "onecclBroadcast": (*_BUFFERS, c_int, *_QUEUE),
    "onecclAllGather": (*_BUFFERS, *_QUEUE),
    "cclAllGatherV": (c_void_p, c_void_p, c_void_p, c_int, *_QUEUE),
    "onecclAllToAll": (*_BUFFERS, *_QUEUE),
    "onecclAllToAllV": (c_void_p, c_void_p, c_void_p, c_void_p, c_int, *_QUEUE),
    "cclGather": (*_BUFFERS, c_int, *_QUEUE),
    "onecclScatter": (*_BUFFERS, c_int, *_QUEUE),
    "cclBarrier": _QUEUE,
    "cclSendTagged": (c_void_p, c_size_t, c_int, c_int, c_int, *_QUEUE),
    "cclRecvTagged": (c_void_p, c_size_t, c_int, c_int, c_int, c_void_p, *_QUEUE),
    "onecclMemAlloc": (c_void_p, c_size_t),
    "onecclMemFree": (c_void_p,),
    "cclStreamCreateWithFlags": (c_void_p, c_uint),
    "cclStreamCreateCuda": (c_void_p, c_void_p, c_uint),
    "cclStreamRecord": (c_void_p, c_void_p),
    "cclStreamWait": (c_void_p, c_uint64, c_int),
    "cclStreamSetCallWait": (c_void_p, c_uint),
    "cclStreamExpire": (c_void_p,),
    "cclStreamDestroy": (c_void_p,),
}

lib = _library.load()
for _name, _arguments in _PROTOTYPES.items():
    getattr(lib, _name).argtypes = _arguments
lib.onecclGetLastError.restype = ctypes.c_char_p


# A pointer or size in the form that ctypes passes fastest, with or without a prototype.
as_pointer = c_void_p.from_param


def error(message: str) -> RuntimeError:
    failure: RuntimeError = Error(f"ccl: {message}")
    return failure


def last_message() -> str:
    """Why this thread's last call into libccl failed."""
    return str(lib.onecclGetLastError(None), errors="replace")


def last_error() -> RuntimeError:
    return error(last_message())


def check(result: int) -> None:
    if result:
        raise last_error()


def finalize_before_exit(owner: object, release: Callable[..., object], *arguments: object) -> None:
    """Calls `release` when the owner is freed, but not for one that is alive at exit."""
    finalizer: Any = weakref.finalize(owner, release, *arguments)
    finalizer.atexit = False


def counts(values: list[int]) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(values))(*values)
