"""The bridge between sync and async code.

Sync callers share a background event loop, so they also share its HTTP connections. That works
inside a running loop, from many threads and after a fork, where `asyncio.run` does not.
"""

from __future__ import annotations

import asyncio
import contextvars
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")

_SECONDS_TO_UNWIND = 5
# A batch job that is being uploaded must still get its handle stored. A second Ctrl-C ends the wait.
_SECONDS_TO_UNWIND_PATIENTLY = 60
_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1


class Offload(Protocol):
    """Runs blocking user code somewhere off the event loop."""

    def __call__(self, job: Callable[[], T], /) -> Awaitable[T]: ...


def _never_stopping(job: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `job`, with `RuntimeError` for a `StopIteration`, which would hang an asyncio future."""
    try:
        return job(*args, **kwargs)
    except StopIteration as error:
        raise RuntimeError("a function raised StopIteration") from error


class _Workers(ThreadPoolExecutor):
    """A thread pool whose futures asyncio can always wait for."""

    def submit(self, job: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(_never_stopping, job, *args, **kwargs)


def _nothing() -> None:
    pass


def at_fork(
    *,
    before: Callable[[], object] = _nothing,
    in_parent: Callable[[], object] = _nothing,
    in_child: Callable[[], object] = _nothing,
) -> None:
    """Register calls around each fork, on the platforms that fork. They stay for the life of the process."""
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


_process = object()
"""A new object in each forked child. A pid would not do: a grandchild may be given its ancestor's."""


def _renew_process() -> None:
    global _process
    _process = object()


at_fork(in_child=_renew_process)


class PerProcess(Generic[T]):
    """A value of which each process has its own, made on first use: a lock, a thread, a connection.

    A forked child keeps its parent's value unused, since collecting it could close the parent's sockets.
    Threads that race may each call `make`, and all get the same one of the values.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[object, T] = {}

    def get(self) -> T:
        try:
            return self._values[_process]
        except KeyError:
            return self._values.setdefault(_process, self._make())


class ProcessLock:
    """A re-entrant lock that is free in a forked child, whichever thread held it in the parent."""

    def __init__(self) -> None:
        self._lock = PerProcess(threading.RLock)

    def __enter__(self) -> None:
        self._lock.get().acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.get().release()


class _Threads:
    """The background threads of one process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.loops: dict[int, asyncio.AbstractEventLoop] = {}
        self.depth_of_thread: dict[int, int] = {}
        # Unbounded: a job may wait for a nested task that needs a thread too.
        self.workers = _Workers(sys.maxsize, "endturn-worker")


_threads = PerProcess(_Threads)
_depth = contextvars.ContextVar("endturn_bridge_depth", default=0)


def _loop_at(depth: int) -> asyncio.AbstractEventLoop:
    """The background loop for sync calls that are nested in `depth` others, each blocking its own loop."""
    process = _threads.get()

    def serve(loop: asyncio.AbstractEventLoop) -> None:
        process.depth_of_thread[threading.get_ident()] = depth
        while True:
            # asyncio gives these to the task that raised them and also stops the loop.
            with suppress(KeyboardInterrupt, SystemExit):
                loop.run_forever()

    with process.lock:
        if depth not in process.loops:
            loop = asyncio.new_event_loop()
            threading.Thread(target=serve, args=(loop,), name="endturn-loop", daemon=True).start()
            process.loops[depth] = loop  # only now, or a Ctrl-C could leave a loop that nothing runs
        return process.loops[depth]


def unblocked_loop() -> asyncio.AbstractEventLoop:
    """A background loop that runs no user code, so it is always free to serve the others."""
    return _loop_at(-1)


def is_background(loop: asyncio.AbstractEventLoop) -> bool:
    return loop in list(_threads.get().loops.values())


def on_background_loop() -> bool:
    return threading.get_ident() in _threads.get().depth_of_thread


def worker_threads() -> ThreadPoolExecutor:
    return _threads.get().workers


def in_thread(job: Callable[[], T], /) -> Awaitable[T]:
    """Run blocking code on a worker thread, in a copy of this context."""
    return asyncio.wrap_future(worker_threads().submit(contextvars.copy_context().run, job))


def take(queue: SimpleQueue[T]) -> T:
    """The next item, in a wait that Ctrl-C ends. On Windows it cannot end a wait that has no timeout."""
    while True:
        try:
            return queue.get(timeout=_SECONDS_BETWEEN_SIGNAL_CHECKS)
        except Empty:
            continue


class Background(Generic[T]):
    """A coroutine that sync code runs on a background loop.

    Call `start` inside the `try` that calls `cancel`, so that no Ctrl-C can come between the two.
    """

    def __init__(self, coroutine: Coroutine[Any, Any, T], on_done: Callable[[], object]) -> None:
        self._coroutine = coroutine
        self._on_done = on_done
        self._task: asyncio.Task[T] | None = None
        # A caller on a background loop blocks that loop while it waits, so its coroutine needs another.
        blocked = _threads.get().depth_of_thread.get(threading.get_ident())
        self._depth = _depth.get() if blocked is None else blocked + 1
        self._loop = _loop_at(self._depth)

    def start(self) -> None:
        self._loop.call_soon_threadsafe(self._create_task)

    def _create_task(self) -> None:
        _depth.set(self._depth)
        self._task = self._loop.create_task(self._coroutine)
        self._task.add_done_callback(lambda _: self._on_done())

    def result(self) -> T:
        assert self._task is not None
        return self._task.result()

    def cancel(self, patiently: bool = False) -> None:
        """Cancel the coroutine, and give it time to leave its tasks in order."""

        async def cancel() -> None:
            if self._task is None:
                self._coroutine.close()
                return
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

        clean_up_on(self._loop, cancel, patiently)


def clean_up_on(
    loop: asyncio.AbstractEventLoop,
    clean_up: Callable[[], Coroutine[object, None, None]],
    patiently: bool = False,
) -> None:
    """Run a clean-up on a background loop, and wait a while for it. Safe to call from a finaliser."""
    # At exit the loop's thread is frozen, and the garbage collector may call us on that very thread.
    if not sys.is_finalizing() and is_background(loop):
        done = asyncio.run_coroutine_threadsafe(clean_up(), loop)
        deadline = time.monotonic() + (_SECONDS_TO_UNWIND_PATIENTLY if patiently else _SECONDS_TO_UNWIND)
        while not (_runs_here(loop) or done.done()) and time.monotonic() < deadline:
            wait([done], _SECONDS_BETWEEN_SIGNAL_CHECKS)


def _runs_here(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


class Caller:
    """A thread that waits for a coroutine, and meanwhile runs the blocking jobs it is sent.

    That keeps a sync body on the thread that called it, with its thread-locals and its debugger.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def offload(self, job: Callable[[], T], /) -> Awaitable[T]:
        outcome: Future[T] = Future()
        context = contextvars.copy_context()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(context.run(_never_stopping, job))
                except Exception as error:
                    outcome.set_exception(error)

        self._jobs.put(work)
        return asyncio.wrap_future(outcome)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        running = Background(coroutine, lambda: self._jobs.put(None))
        try:
            running.start()
            while work := take(self._jobs):
                work()
        except BaseException:
            running.cancel(patiently=True)
            raise
        return running.result()


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, anywhere. Ctrl-C cancels it."""
    return Caller().wait(coroutine)
