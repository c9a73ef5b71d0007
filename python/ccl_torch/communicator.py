"""A libccl communicator with its streams: queues plans on them, waits, and ends it all.

libccl uses a plan's memory until its calls have ended. So whoever gives up on a wait, at a timeout
or an interrupt, aborts the communicator first.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
import time
from collections.abc import Hashable

from . import cuda, native
from .cuda import HOST
from .native import lib
from .plan import Plan
from .stream import Stream
from .work import Lane, QueuedWork

COLLECTIVES = "collectives"
TO, FROM = "to", "from"  # each with a peer
_BLOCKING = "blocking"

# For work that may never end: receives that nobody has waited for, and all that is left when the
# program ends, perhaps because it has failed.
_GRACE_S = 1.0

_open: dict[Communicator, None] = {}


def _receives(purpose: Hashable) -> bool:
    return isinstance(purpose, tuple) and purpose[0] == FROM


class Communicator:
    def __init__(self, handle: int, label: str, timeout_s: float) -> None:
        self.label = label
        self.timeout_s = timeout_s
        self.issued = 0
        self._handle: int | None = handle
        self._ending = ""  # why there is no handle
        self._lock = threading.RLock()  # around every use of the handle, and never around a wait
        self._lanes: dict[tuple[int, Hashable], Lane] = {}  # by GPU and purpose
        self._latest: dict[Hashable, Lane] = {}  # by purpose
        _open[self] = None

    def _blocking_lane(self, gpu: int) -> Lane:
        """One for each CUDA stream, which spares a small call the detour through a follower."""
        cuda_stream = 0 if gpu == HOST else cuda.current_stream(gpu)
        key = (gpu, (_BLOCKING, cuda_stream))
        lane = self._lanes.get(key)
        if lane is None:
            lane = self._lanes[key] = Lane(Stream(native.STREAM_LAZY, gpu, cuda_stream), gpu)
        return lane

    def busy_lane(self, purpose: Hashable) -> Lane | None:
        """The lane that a message must take, so as not to pass those before it."""
        lane = self._latest.get(purpose)
        return lane if lane and lane.unfinished else None

    def _queued_lane(self, gpu: int, purpose: Hashable) -> Lane:
        """Collectives keep their order across streams, but messages only within one."""
        lane = None if purpose is COLLECTIVES else self.busy_lane(purpose)
        lane = lane or self._lanes.get((gpu, purpose))
        if lane is None:
            follower = None if gpu == HOST else cuda.Follower(gpu)
            stream = Stream(0, gpu, follower.handle if follower else 0)
            lane = self._lanes[gpu, purpose] = Lane(stream, gpu, follower)
        self._latest[purpose] = lane
        if lane.follower and lane.gpu == gpu:
            lane.follower.follow()
        return lane

    def check_open(self, name: str) -> None:
        if self._handle is None:
            raise native.error(f"{name}: {self._ending}")

    def _queue(self, plan: Plan, purpose: Hashable) -> Lane:
        if self._handle is None:
            self.check_open(plan.name)
        gpu = plan.gpu
        if gpu != HOST and cuda.is_capturing():
            raise plan.refusal("it cannot be captured in a CUDA graph")
        lane = self._blocking_lane(gpu) if purpose is _BLOCKING else self._queued_lane(gpu, purpose)
        for call in plan.calls:
            function, arguments = call
            if function(*arguments, self._handle, lane.stream.handle):
                failure = native.last_error()
                if call is not plan.calls[0]:
                    self.abort(str(failure))
                raise failure
        self.issued += 1
        return lane

    def run(self, plan: Plan, timeout_s: float) -> None:
        """Returns when the plan has been carried out, as a rule by this thread itself."""
        try:
            with self._lock:
                stream = self._queue(plan, _BLOCKING).stream
            result = stream.wait(native.TICKET_ALL, timeout_s)
        except native.Error:
            raise
        except BaseException:
            self.interrupt(plan.name)
            raise
        if result:
            raise self.failure(plan.name, result, timeout_s)
        plan.finish()
        earlier = self._latest.get(COLLECTIVES)
        if earlier and earlier.unfinished:
            earlier.release_ended(spared=0)

    def start(self, plan: Plan, purpose: Hashable, timeout_s: float) -> QueuedWork:
        """Leaves the plan to the workers. Plans of one purpose run in order."""
        try:
            with self._lock:
                lane = self._queue(plan, purpose)
                work = QueuedWork(self, lane, plan, timeout_s, is_collective=purpose is COLLECTIVES)
        except native.Error:
            raise
        except BaseException:
            self.interrupt(plan.name)
            raise
        lane.release_ended(spared=1)
        return work

    def failure(self, name: str, result: int, timeout_s: float) -> RuntimeError:
        """The exception for this thread's wait, which has just failed or timed out."""
        if result == native.IN_PROGRESS:
            self.abort(
                f"{name} timed out after {timeout_s:g} s on {self.label}, which was aborted\n"
                "`cclrun --status` shows, while a job waits, which ranks it waits for"
            )
        return native.error(self._ending) if self._ending else native.last_error()

    def interrupt(self, name: str) -> None:
        self.abort(f"{self.label} was aborted, because {name} was interrupted")

    def abort(self, reason: str) -> None:
        """When this returns, libccl has let go of all tensors."""
        with self._lock:
            handle, self._handle = self._handle, None
            if handle is not None:
                self._ending = reason
                lib.onecclCommAbort(handle)

    def _drain(self, timeout_s: float) -> bool:
        start = time.monotonic()
        ended = [
            lane.drain(start + (min(timeout_s, _GRACE_S) if _receives(purpose) else timeout_s))
            for (_, purpose), lane in list(self._lanes.items())
        ]
        return all(ended)

    def close(self, timeout_s: float) -> None:
        """Gives queued work that long to end. Raises a failure that only now comes to light."""
        reason = f"{self.label} has been destroyed"
        lanes = list(self._lanes.values())
        try:
            if self._drain(timeout_s):
                with self._lock:
                    handle, self._handle = self._handle, None
                    if handle is not None:
                        self._ending = reason
                        native.check(lib.onecclCommDestroy(handle))
        finally:
            self.abort(reason)
            self._lanes, self._latest = {}, {}
            _open.pop(self, None)
            for lane in lanes:
                lane.close()

    def disown(self) -> None:
        """In a forked child, where the threads are gone and the communicator is the parent's."""
        self._lock = threading.RLock()
        self._handle = None
        self._ending = f"{self.label} belongs to the process that forked this one"
        self._lanes, self._latest = {}, {}


@atexit.register
def _close_all() -> None:
    deadline = time.monotonic() + _GRACE_S
    for communicator in reversed(list(_open)):
        # libccl has logged the cause, and the exit status is no longer ours to change.
        with contextlib.suppress(native.Error):
            communicator.close(deadline - time.monotonic())


def _disown_all() -> None:
    for communicator in _open:
        communicator.disown()
    _open.clear()


os.register_at_fork(after_in_child=_disown_all)
