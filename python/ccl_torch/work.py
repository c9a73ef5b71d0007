"""The Work objects that torch.distributed hands out, and the queues that complete them.

A WorkQueue owns the unfinished work of one stream, and through it the tensors. Work is finished by
whichever thread first sees that its calls have ended. Work that must finish by itself, because it
has a future or something to copy back, is also awaited by the queue's completion threads.
"""

from __future__ import annotations

import copy
import ctypes
import functools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.distributed import Work
from torch.futures import Future

from . import backward, cuda, native
from .completion import CompletionThreads, is_in_callback
from .dynamo import hide_from_dynamo
from .plan import Plan
from .stream import Stream

if TYPE_CHECKING:
    from .communicator import Communicator


class _Search(threading.local):
    """See work_holder.py. While `found` is a list, get_future() only adds its Work to it."""

    found: list[BaseWork] | None = None


search = _Search()


@hide_from_dynamo
class BaseWork(Work):
    """Finished work, unless a subclass says otherwise."""

    error: Exception | None = None
    source: ctypes.c_int | None = None

    def __init__(self, results: list[Tensor]) -> None:
        Work.__init__(self)
        self.results = results

    def when_finished(self, call: Callable[[], object]) -> None:
        call()

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def get_future(self) -> Future[list[Tensor]]:
        if search.found is None:
            return self._make_future()
        search.found.append(self)
        return Future()

    def _make_future(self) -> Future[list[Tensor]]:
        future: Future[list[Tensor]] = cuda.future_for(self.results)
        future.set_result(self.results)
        return future

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Exception | None:
        return self.error if self.is_completed() else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self.results

    def synchronize(self) -> None:
        self.wait()

    def source_rank(self) -> int:
        return -1 if self.source is None else self.source.value

    _source_rank = source_rank


@hide_from_dynamo
class JointWork(BaseWork):
    """All that was begun between the start and the end of coalescing."""

    def __init__(self, parts: list[BaseWork]) -> None:
        super().__init__([tensor for part in parts for tensor in part.results])
        self._parts = parts

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(part.wait(timeout) for part in self._parts)

    def is_completed(self) -> bool:
        return all(part.is_completed() for part in self._parts)

    def exception(self) -> Exception | None:
        return next(filter(None, (part.exception() for part in self._parts)), None)

    def _make_future(self) -> Future[list[Tensor]]:
        trigger = cuda.future_for(self.results)
        parts = torch.futures.collect_all([part.get_future() for part in self._parts])
        parts.add_done_callback(lambda _: trigger.set_result(None))
        return trigger.then(lambda _: self.result())


@hide_from_dynamo
class QueuedWork(BaseWork):
    def __init__(
        self,
        owner: Communicator,
        work_queue: WorkQueue,
        plan: Plan,
        timeout_s: float,
        is_collective: bool,
    ) -> None:
        super().__init__(plan.results)
        self.source = plan.source
        self.copies_back = bool(plan.last_steps)
        self._owner = owner
        self._name = plan.name
        self._gpu = plan.gpu
        self._timeout_s = timeout_s
        self._is_collective = is_collective
        self._deadline = time.monotonic() + timeout_s if is_collective else math.inf
        self._threads = work_queue.threads
        self._called_back: threading.Event | None = None
        self._ticket = work_queue.stream.record()
        self._lock = threading.Lock()
        self._unfinished: tuple[WorkQueue, Plan] | None = (work_queue, plan)
        self._future: Future[list[Tensor]] | None = None
        self._on_finish: Callable[[], object] | None = None
        work_queue.backlog.works.append(self)
        if plan.last_steps:
            self._finish_in_background()

    def _advance(self, timeout_s: float, aborts_on_timeout: bool) -> bool:
        """Returns whether it has finished, successfully or not."""
        unfinished = self._unfinished
        if unfinished is None:
            return True
        work_queue, plan = unfinished
        if work_queue.process != os.getpid():
            self._owner.check_open(self._name)
        result = work_queue.stream.wait(self._ticket, timeout_s)
        if result == native.IN_PROGRESS and not aborts_on_timeout:
            return False
        failure = self._owner.failure(
            self._name, work_queue.stream, self._ticket, result, timeout_s or self._timeout_s
        )
        with self._lock:
            if self._unfinished is not None:
                self.error = failure or _finish(plan)
                if self._on_finish:
                    self._on_finish()
                self._unfinished = None
        work_queue.backlog.forget_finished()
        return True

    @property
    def is_finished(self) -> bool:
        return self._unfinished is None

    def when_finished(self, call: Callable[[], object]) -> None:
        """It is called before any wait returns."""
        with self._lock:
            is_pending = self._unfinished is not None
            self._on_finish = call if is_pending else None
        if is_pending:
            self._finish_in_background()
        else:
            call()

    def _finish_in_background(self) -> None:
        """A receive may be posted long before its message, so it fails only when it is awaited."""
        wait = functools.partial(self._advance, self._timeout_s, self._is_collective)
        self._threads.submit(wait, lambda: None)

    def expire(self, timeout_s: float) -> None:
        """Fails it, after a wait of that long which the caller has made itself."""
        if unfinished := self._unfinished:
            stream = unfinished[0].stream
            self._owner.failure(self._name, stream, self._ticket, native.IN_PROGRESS, timeout_s)

    def is_completed(self) -> bool:
        return self._advance(0, aborts_on_timeout=time.monotonic() > self._deadline)

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Like Gloo's, it returns after the future's callbacks. After a timeout of the caller's
        own, the work goes on and may be waited for again."""
        own_s = timeout.total_seconds() if timeout else 0
        try:
            has_finished = self._advance(own_s if own_s > 0 else self._timeout_s, own_s <= 0)
            if has_finished and self._called_back and not is_in_callback():
                self._called_back.wait()
        except BaseException:
            self._owner.interrupt(self._name)
            raise
        if not has_finished:
            raise native.error(f"the wait for {self._name} timed out after {own_s:g} s")
        if self.error:
            # A traceback kept here would hold the caller's model, whose reducer holds this work.
            raise copy.copy(self.error)
        return True

    def _make_future(self) -> Future[list[Tensor]]:
        if self._future is not None:
            return self._future

        # Only a callback that raises makes a future fail for C++ code, such as DDP's reducer.
        trigger = cuda.future_for(self.results)
        future = self._future = trigger.then(lambda _: self.result())
        called_back = threading.Event()

        def complete() -> None:
            with cuda.relaxed_capture_mode(self._gpu), cuda.context_of(self._gpu):
                trigger.set_result(None)
            called_back.set()

        if self.is_finished and (self._threads.task_count == 0 or is_in_callback()):
            complete()
            return future
        self._called_back = called_back
        if self._is_collective:
            backward.note_future(self.synchronize, called_back)
        self._threads.submit(functools.partial(self._advance, self._timeout_s, True), complete)
        return future


def _finish(plan: Plan) -> Exception | None:
    try:
        if plan.gpu != cuda.HOST and plan.last_steps:
            with cuda.on_finishing_stream(plan.gpu):
                plan.finish()
        else:
            plan.finish()
    except Exception as failure:  # It belongs to whoever waits, which may be another thread.
        return failure
    return None


class Backlog:
    """Unfinished work that ends in order."""

    def __init__(self) -> None:
        self.works: deque[QueuedWork] = deque()
        self._lock = threading.Lock()

    def forget_finished(self) -> QueuedWork | None:
        """Returns the oldest work that is left."""
        with self._lock:
            while self.works and self.works[0].is_finished:
                self.works.popleft()
            return self.works[0] if self.works else None

    def release_ended(self, skip_newest: int) -> None:
        """Releases completed work that nobody waits for, except the newest `skip_newest`."""
        while len(self.works) > skip_newest and (work := self.forget_finished()):
            if not work.is_completed():
                break


class WorkQueue:
    def __init__(
        self, stream: Stream, gpu: int, backlog: Backlog, side_stream: cuda.SideStream | None = None
    ) -> None:
        self.stream = stream
        self.gpu = gpu
        self.backlog = backlog
        self.side_stream = side_stream
        self.process = os.getpid()
        self.threads = CompletionThreads()

    def drain(self, deadline: float) -> bool:
        left_s = max(deadline - time.monotonic(), 0)
        return self.stream.wait(native.TICKET_ALL, left_s) != native.IN_PROGRESS

    def close(self) -> None:
        """Once the communicator has ended, and so all calls have."""
        self.backlog.release_ended(skip_newest=0)
        self.threads.close()
