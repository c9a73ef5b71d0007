"""A libccl communicator with its streams: queues plans on them, waits, and ends it all.

libccl uses a plan's memory until its calls have ended. So whoever gives up on a wait, at a timeout
or an interrupt, aborts the communicator first, or lets its failure end them.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from . import cuda, native
from .cuda import HOST
from .init_thread import InitThread
from .native import lib
from .plan import Plan
from .stream import Stream
from .work import Backlog, BaseWork, QueuedWork, WorkQueue


class Channel(NamedTuple):
    """Messages that keep their order."""

    receives: bool
    peer: int
    tag: int


COLLECTIVES = None  # in place of a channel

# A small call first runs in its caller, for about as long as a worker and a future would delay it.
_CALL_WAIT_US = 200
SMALL_BYTES = 64 << 10

# For work that may never end: receives that nobody has waited for, and all that is left when the
# program ends, perhaps because it has failed.
_GRACE_S = 1.0

# Whatever the group's timeout, a shrink needs the time to find that a host is silent.
_LEAST_SHRINK_S = 120.0

_open: dict[Communicator, None] = {}
_inherited: list[object] = []  # never freed, since freeing a CUDA event aborts a forked child


def _make_queue(gpu: int, backlog: Backlog) -> WorkQueue:
    side_stream = None if gpu == HOST else cuda.SideStream(gpu)
    stream = Stream(0, gpu, side_stream.handle if side_stream else 0)
    return WorkQueue(stream, gpu, backlog, side_stream)


def _set_call_wait(stream: Stream, is_small: bool) -> None:
    if is_small != (stream.call_wait_us > 0):
        stream.set_call_wait(_CALL_WAIT_US if is_small else 0)


class Communicator:
    def __init__(self, handle: int, label: str, timeout_s: float) -> None:
        self.label = label
        self.timeout_s = timeout_s
        self.issued = 0
        self.backlog = Backlog()  # of the collectives
        self.handle: object = native.as_pointer(handle)
        self._closed_reason = ""  # why there is no handle
        self._failed_handle: object = None  # after a timeout, for a shrink
        self._last_shrink: InitThread | None = None
        self.lock = threading.RLock()  # around every use of the handle, but no long wait
        self._blocking: dict[tuple[int, int], Stream] = {}  # by GPU and CUDA stream
        self._collective_queues: dict[int, WorkQueue] = {}  # by GPU
        self._message_queues: dict[Channel, WorkQueue] = {}  # the least recently used first
        self.host_streams: tuple[Stream, ...] = (  # by whether the call is asynchronous
            self._blocking_stream(HOST),
            self._collective_queue(HOST).stream,
        )
        self.host_threads = self._collective_queue(HOST).threads
        _open[self] = None

    def _blocking_stream(self, gpu: int) -> Stream:
        """One for each CUDA stream, so that a small call needs no side stream."""
        key = (gpu, 0 if gpu == HOST else cuda.current_stream(gpu))
        stream = self._blocking.get(key)
        if stream is None:
            stream = self._blocking[key] = Stream(native.STREAM_LAZY, *key)
            if gpu == HOST:
                stream.set_call_wait(_CALL_WAIT_US)
        return stream

    def _collective_queue(self, gpu: int) -> WorkQueue:
        """Collectives keep their order across streams."""
        if gpu not in self._collective_queues:
            self._collective_queues[gpu] = _make_queue(gpu, self.backlog)
        return self._collective_queues[gpu]

    def busy_queue(self, channel: Channel) -> WorkQueue | None:
        """The queue that a message must take, so as not to pass those before it."""
        work_queue = self._message_queues.get(channel)
        return work_queue if work_queue and work_queue.backlog.works else None

    def _message_queue(self, gpu: int, channel: Channel) -> WorkQueue:
        """An idle queue is taken over, so their number follows the messages in flight."""
        queues = self._message_queues
        work_queue = queues.pop(channel, None)
        if work_queue and work_queue.gpu != gpu and not work_queue.backlog.works:
            work_queue.close()
            work_queue = None
        if work_queue is None and queues:
            oldest, candidate = next(iter(queues.items()))
            del queues[oldest]
            candidate.backlog.release_ended(skip_newest=0)
            if candidate.gpu == gpu and not candidate.backlog.works:
                work_queue = candidate
            else:
                queues[oldest] = candidate
        queues[channel] = work_queue or _make_queue(gpu, Backlog())
        return queues[channel]

    def unfinished_collectives(self) -> Sequence[QueuedWork]:
        return tuple(self.backlog.works)

    def check_open(self, name: str) -> None:
        if self.handle is None:
            raise native.error(f"{name}: {self._closed_reason}")

    def _check_plan(self, plan: Plan) -> None:
        plan.forget_earlier()
        self.check_open(plan.name)
        if plan.gpu != HOST and cuda.is_capturing():
            raise plan.error("it cannot be captured in a CUDA graph")

    def _enqueue(self, plan: Plan, stream: Stream) -> bool:
        """Returns whether its calls have ended already."""
        result = native.IN_PROGRESS
        for call in plan.calls:
            function, arguments = call
            result = function(*arguments, self.handle, stream.handle)
            if result not in (0, native.IN_PROGRESS):
                failure = native.last_error()
                if call is not plan.calls[0]:
                    self.abort(str(failure))
                raise failure
        self.issued += 1
        return result == 0 and stream.call_wait_us > 0

    def _await(self, name: str, stream: Stream, timeout_s: float) -> None:
        result = stream.wait(native.TICKET_ALL, timeout_s)
        if failure := self.failure(name, stream, native.TICKET_ALL, result, timeout_s):
            raise failure

    def run(self, plan: Plan, timeout_s: float) -> None:
        """Returns when the plan has been carried out, as a rule by this thread itself."""
        try:
            with self.lock:
                self._check_plan(plan)
                stream = self._blocking_stream(plan.gpu)
                has_ended = self._enqueue(plan, stream)
            if not has_ended:
                self._await(plan.name, stream, timeout_s)
        except native.Error:
            raise
        except BaseException:
            self.interrupt(plan.name)
            raise
        self.backlog.release_ended(skip_newest=0)
        plan.finish()

    def start(self, plan: Plan, channel: Channel | None, timeout_s: float) -> BaseWork:
        """Leaves the plan to the workers, unless it is small and can end at once."""
        try:
            with self.lock:
                self._check_plan(plan)
                if channel is None:
                    work_queue = self._collective_queue(plan.gpu)
                else:
                    work_queue = self._message_queue(plan.gpu, channel)
                if work_queue.gpu == HOST:
                    _set_call_wait(
                        work_queue.stream, channel is None and plan.is_within(SMALL_BYTES)
                    )
                elif work_queue.side_stream and work_queue.gpu == plan.gpu:
                    work_queue.side_stream.wait_for_current()
                if self._enqueue(plan, work_queue.stream) and not work_queue.threads.task_count:
                    plan.finish()
                    work = BaseWork(plan.results)
                else:
                    work = QueuedWork(self, work_queue, plan, timeout_s, channel is None)
        except native.Error:
            raise
        except BaseException:
            self.interrupt(plan.name)
            raise
        work_queue.backlog.release_ended(skip_newest=1)
        return work

    def follow_up(self, plan: Plan, is_async: bool, timeout_s: float) -> BaseWork | None:
        """For a collective that its caller has put on one of `host_streams`, and has not ended."""
        if is_async:
            return QueuedWork(self, self._collective_queue(HOST), plan, timeout_s, True)
        self._await(plan.name, self.host_streams[False], timeout_s)
        return None

    def failure(
        self, name: str, stream: Stream, ticket: int, result: int, timeout_s: float
    ) -> RuntimeError | None:
        """The exception for what this thread's wait has just returned, if any."""
        if result == native.IN_PROGRESS and (result := stream.expire(ticket)):
            reason = f"{name} timed out on {self.label}, with a timeout of {timeout_s:g} s"
            if result == native.IN_PROGRESS:
                self.abort(reason)
            else:
                self._finalize_failed(f"{reason}\n{native.last_message()}")
        if not result:
            return None
        return native.error(self._closed_reason) if self._closed_reason else native.last_error()

    def _finalize_failed(self, reason: str) -> None:
        """All calls of a communicator that has failed end, and so release their tensors."""
        with self.lock:
            if self.handle is not None:
                self._failed_handle, self.handle = self.handle, None
                self._closed_reason = reason
                lib.onecclCommFinalize(self._failed_handle)

    def _handle_to_shrink(self) -> object:
        if self._failed_handle is not None:
            return self._failed_handle
        self.check_open("shrink_group")
        return self.handle

    def shrink(self, exclude: list[int], size: int) -> tuple[int, list[int]]:
        """Returns the survivors' handle, which the caller owns, and their ranks here."""
        excluded = (ctypes.c_int * len(exclude))(*exclude)
        ranks = (ctypes.c_int * size)(*[-1] * size)

        def call(survivors: object) -> int:
            result: int = lib.cclCommShrink(handle, excluded, len(exclude), survivors)
            return result

        thread, timeout_s = InitThread(call), max(self.timeout_s, _LEAST_SHRINK_S)
        with self.lock:
            handle = self._handle_to_shrink()
            thread.start()
            self._last_shrink = thread
        try:
            if not thread.ended.wait(timeout_s):
                raise native.error(f"shrink_group timed out on {self.label}, after {timeout_s:g} s")
        except BaseException:
            thread.abandon()
            self.interrupt("shrink_group")
            raise
        survivors = thread.result()
        with self.lock:
            try:
                lib.cclCommListSurvivors(self._handle_to_shrink(), ranks)
            except native.Error:  # another thread has aborted the group
                thread.abandon()
                raise
        return survivors, [rank for rank in ranks if rank >= 0]

    def interrupt(self, name: str) -> None:
        self.abort(f"{self.label} was aborted, because {name} was interrupted")

    def abort(self, reason: str) -> None:
        """When this returns, libccl has released all tensors."""
        with self.lock:
            handle, self.handle = self.handle, None
            if handle is not None:
                self._closed_reason = reason
            else:
                handle, self._failed_handle = self._failed_handle, None
            if handle is not None:
                if self._last_shrink:  # so that it is inside libccl, where the abort ends it
                    self._last_shrink.ended.wait(0.1)
                lib.onecclCommAbort(handle)

    def _drain(self, timeout_s: float) -> bool:
        start = time.monotonic()
        ended = [each.drain(start + timeout_s) for each in list(self._collective_queues.values())]
        for channel, work_queue in list(self._message_queues.items()):
            limit_s = min(timeout_s, _GRACE_S) if channel.receives else timeout_s
            ended.append(work_queue.drain(start + limit_s))
        return all(ended)

    def close(self, timeout_s: float) -> None:
        """Gives queued work that long to end. Raises a failure that is first seen here."""
        reason = f"{self.label} has been destroyed"
        queues = [*self._collective_queues.values(), *self._message_queues.values()]
        try:
            if self._drain(timeout_s):
                with self.lock:
                    handle, self.handle = self.handle, None
                    if handle is not None:
                        self._closed_reason = reason
                        native.check(lib.onecclCommDestroy(handle))
        finally:
            self.abort(reason)
            self._forget_streams()
            _open.pop(self, None)
            for work_queue in queues:
                work_queue.close()

    def after_fork(self) -> None:
        """In a forked child, where the threads are gone and the communicator is the parent's."""
        self.lock = threading.RLock()
        self.handle = self._failed_handle = None
        self._closed_reason = f"{self.label} belongs to the process that forked this one"
        _inherited.append(dict(vars(self)))
        self.backlog = Backlog()
        self._forget_streams()

    def _forget_streams(self) -> None:
        self._blocking, self._collective_queues, self._message_queues = {}, {}, {}
        self.host_streams = ()


@atexit.register
def _close_all() -> None:
    deadline = time.monotonic() + _GRACE_S
    for communicator in reversed(list(_open)):
        # libccl has logged the cause, and the exit status is no longer ours to change.
        with contextlib.suppress(native.Error):
            communicator.close(deadline - time.monotonic())


def _after_fork() -> None:
    for communicator in _open:
        communicator.after_fork()
    _open.clear()


os.register_at_fork(after_in_child=_after_fork)
