"""Lets cclrun ask for Python's frames. src/launcher/stack/python_frames.h has the protocol."""

from __future__ import annotations

import _thread
import ctypes
import faulthandler
import functools
import os
import signal
from queue import SimpleQueue

_MFD_CLOEXEC = 1


def _take_free_signal() -> int:
    """A real-time signal that nothing uses, or 0.

    It is ignored from now on, which faulthandler restores at the end, so a late one kills nobody.
    """
    with open("/proc/self/status", encoding="utf-8", errors="replace") as status:
        used = 0
        for line in status:
            if line.startswith(("SigBlk:", "SigIgn:", "SigCgt:")):
                used |= int(line.split()[1], 16)
    # Programs count from either end.
    for number in range(signal.SIGRTMAX - 8, signal.SIGRTMIN + 8, -1):
        if not used >> (number - 1) & 1:
            ctypes.CDLL(None).signal(number, ctypes.c_void_p(signal.SIG_IGN))
            return number
    return 0


def _open_frames(name: str) -> int:
    """Not every build of Python has os.memfd_create()."""
    memory = ctypes.CDLL(None).memfd_create(name.encode(), _MFD_CLOEXEC)
    try:
        return os.open(f"/proc/self/fd/{memory}", os.O_WRONLY | os.O_APPEND)
    finally:
        os.close(memory)


def _answer(number: int, opened: SimpleQueue[int]) -> None:
    try:
        requests, _ = os.pipe()  # the other end stays open, so that a read blocks
        frames = _open_frames(f"ccl-python-frames:{requests}:{number}:{_thread.get_native_id()}")
    except OSError:
        opened.put(-1)
        return
    opened.put(frames)
    while os.read(requests, 1):
        faulthandler.dump_traceback(frames, all_threads=True)


@functools.cache
def serve() -> None:
    if "CCLRUN_AGENT" not in os.environ:
        return
    number = _take_free_signal()
    opened: SimpleQueue[int] = SimpleQueue()
    # Unlike one of threading's, this thread is in no list of the program's.
    _thread.start_new_thread(_answer, (number, opened))
    if (frames := opened.get()) >= 0 and number:
        faulthandler.register(number, frames, all_threads=True)
