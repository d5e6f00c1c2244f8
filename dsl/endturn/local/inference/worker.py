"""One thread for each model in a process. It does the work of any event loop, a job at a time."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from endturn.errors import SetupError
from endturn.local.files.source import Source
from endturn.native import fork_lock
from endturn.sync import PerProcess, ProcessLock

if TYPE_CHECKING:
    from endturn.local.inference.runtime import Runtime

T = TypeVar("T")

Work = Callable[["Runtime", Callable[[], None]], Iterator[T]]
"""Given the model, and a function to call between steps, which raises if the job was cancelled."""


class _Cancelled(Exception):
    """Ends the work of a job that no one waits for."""


class Job(Generic[T]):
    """Work queued from an event loop. Iterate over it, on that loop, for what the work yields."""

    def __init__(self, source: Source, work: Work[T]) -> None:
        self.cancelled = False
        self._work = work
        self._loop = asyncio.get_running_loop()
        # An item in a tuple, an error, or None for the end. Unbounded: a slow reader holds up no one.
        self._outbox: asyncio.Queue[tuple[T] | Exception | None] = asyncio.Queue()
        _worker_for(source).jobs.put(self)

    async def __aiter__(self) -> AsyncIterator[T]:
        while (message := await self._outbox.get()) is not None and not self.cancelled:
            if isinstance(message, Exception):
                raise message
            yield message[0]

    def cancel(self) -> None:
        self.cancelled = True
        self.send(None)

    def run(self, runtime: Runtime) -> None:
        with fork_lock.working():
            self._checkpoint()
            for item in self._work(runtime, self._checkpoint):
                self.send((item,))
        self.send(None)

    def send(self, message: tuple[T] | Exception | None) -> None:
        try:
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, message)
        except RuntimeError:  # the loop has closed, so no one is waiting
            self.cancelled = True

    def _checkpoint(self) -> None:
        fork_lock.pause()
        if self.cancelled or self._loop.is_closed():
            raise _Cancelled


class _Worker:
    """A thread that loads one model and runs its jobs."""

    def __init__(self, source: Source) -> None:
        self.jobs: SimpleQueue[Job[Any]] = SimpleQueue()
        self._source = source
        self._runtime: Runtime | None = None
        threading.Thread(target=self._serve, name="endturn-local", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._run(self.jobs.get())

    def _run(self, job: Job[Any]) -> None:
        if job.cancelled:
            return
        try:
            job.run(self._runtime or self._load())
        except Exception as error:
            job.send(error)
        except BaseException as panic:  # from Rust; if it ended this thread, every caller would hang
            job.send(RuntimeError(f"The embedded model failed: {panic}"))

    def _load(self) -> Runtime:
        try:
            with fork_lock.working():
                runtime_class = _import_runtime()
            self._runtime = runtime_class(self._source)
        except SetupError as error:
            # Those already waiting would each sit through the same failure. A later job tries afresh.
            while not self.jobs.empty():
                self.jobs.get().send(SetupError(str(error)))
            raise
        return self._runtime


def _import_runtime() -> type[Runtime]:
    try:
        from endturn.local.inference.runtime import Runtime
    except ImportError as error:
        raise SetupError(
            f"The embedded model cannot start ({error}): install endturn's `local` extra."
        ) from error
    return Runtime


_workers: PerProcess[dict[Source, _Worker]] = PerProcess(dict)
_workers_lock = ProcessLock()


def _worker_for(source: Source) -> _Worker:
    with _workers_lock:
        workers = _workers.get()
        if source not in workers:
            workers[source] = _Worker(source)
        return workers[source]
