"""`imap`: yielding rows as they finish, while reading only a bounded number ahead."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator, Sized

from endturn.engine.scheduler import Scheduler
from endturn.functions.mapping import MapRun, Rows
from endturn.functions.row_sources import may_fall_idle, read_in_thread
from endturn.limits import BATCH_API_ROWS
from endturn.sync import clean_up_on, run_sync
from endturn.tasks.task import Task

# This many times the rows that can run are read, so that one slow row does not idle the rest.
_READ_AHEAD = 4
# A slow source is not read for longer than this before its rows are started.
_SECONDS_TO_READ = 0.005
_SECONDS_TO_READ_A_BATCH = 10.0


class LazyMap(MapRun):
    """One `imap`. A source is read on the caller's thread, unless it is async or may fall idle.

    Those are read by one asyncio task, so that finished rows are yielded while it waits for the next.
    """

    def __init__(self, rows: Rows) -> None:
        settings = rows.settings
        super().__init__(rows.name, settings)
        self._rows = rows
        self._window: deque[Task[object]] = deque()
        """The rows that were read, but not yet yielded."""
        at_once = settings.runner.window if settings.runner else settings.concurrency * settings.batch_size
        self._capacity = at_once * _READ_AHEAD
        self._seconds_to_read = _SECONDS_TO_READ
        if settings.batch_api:  # a job is submitted whole, so its rows are read first
            self._capacity = BATCH_API_ROWS
            self._seconds_to_read = _SECONDS_TO_READ_A_BATCH
        self._exhausted = False
        self._source_error: BaseException | None = None
        self._reader: asyncio.Task[None] | None = None
        self._may_read = asyncio.Event()
        self._changed = asyncio.Event()
        if isinstance(rows.source, Sized):
            self.progress.total = len(rows.source)

    def tasks(self) -> Generator[Task[object], None, None]:
        source = self._open()
        try:
            while (finished := run_sync(self._advance(source, self._read(source)))) is not None:
                while finished:
                    yield finished.popleft()
        except KeyboardInterrupt as interrupt:
            interrupt.tasks = list(self._window)  # type: ignore[attr-defined]
            raise
        finally:
            if self.scheduler is not None:
                clean_up_on(self.scheduler.loop, self.close, patiently=self._rows.settings.batch_api)

    async def tasks_async(self) -> AsyncGenerator[Task[object], None]:
        source = self._open()
        try:
            while (finished := await self._advance(source, self._read(source))) is not None:
                while finished:
                    yield finished.popleft()
        finally:
            await self.close()

    async def close(self) -> None:
        if self._reader is not None:
            self._reader.cancel()
        await super().close()
        if self._reader is not None:
            await asyncio.wait([self._reader])

    def note_finished(self, task: Task[object]) -> None:
        super().note_finished(task)
        self._changed.set()

    # Reading

    def _open(self) -> Iterator[object] | AsyncIterator[object]:
        if not isinstance(self._rows.source, Iterable):
            return aiter(self._rows.source)
        source = iter(self._rows.source)
        return read_in_thread(source) if may_fall_idle(source) else source

    def _room(self) -> int:
        stopped = self._exhausted or (self.scheduler and self.scheduler.stopped)
        return 0 if stopped else self._capacity - len(self._window)

    def _read(self, source: Iterator[object] | AsyncIterator[object]) -> list[Task[object]]:
        """The next rows of a source that is read on the caller's thread."""
        new: list[Task[object]] = []
        if not isinstance(source, Iterator):
            return new
        deadline = time.monotonic() + self._seconds_to_read
        try:
            while len(new) < self._room() and (not new or time.monotonic() < deadline):
                new.append(self._rows.task_for(next(source)))
        except Exception as error:
            self._end_of_rows(error)
        return new

    async def _keep_reading(self, source: AsyncIterator[object]) -> None:
        try:
            while await self._may_read.wait():
                if not self._room():
                    self._may_read.clear()
                    continue
                task = self._rows.task_for(await anext(source))
                await self.start([task])
                self._window.append(task)
                self._changed.set()
        except BaseException as error:
            self._end_of_rows(error)
            self._changed.set()

    def _end_of_rows(self, error: BaseException) -> None:
        """A source's own error waits until the rows before it, which are paid for, have been yielded."""
        self._exhausted = True
        if not isinstance(error, StopIteration | StopAsyncIteration):
            self._source_error = error

    # Yielding

    async def _advance(
        self, source: Iterator[object] | AsyncIterator[object], new: list[Task[object]]
    ) -> deque[Task[object]] | None:
        """Start new rows, and return those that are next in order and finished. `None` at the end.

        The caller pops them, so that a row is freed once it has been yielded.
        """
        self._window += new
        scheduler = await self.start(new)
        if not isinstance(source, Iterator):
            await self._read_until_one_finishes(source, scheduler)
        elif self._window and not self._room():
            await scheduler.wait(self._window[0])
        else:
            await asyncio.sleep(0)

        finished: deque[Task[object]] = deque()
        if scheduler.stopped:
            await scheduler.wait()
            finished.extend(task for task in self._window if task.is_complete())
            self._exhausted &= len(finished) == len(self._window)
            self._window.clear()
        while self._window and not scheduler.holds(self._window[0]):
            finished.append(self._window.popleft())
        if finished or self._window or self._room():
            return finished
        if self._source_error:
            raise self._source_error
        # Where every row was yielded, each has told its own failure.
        if scheduler.fatal_error and not self._exhausted:
            raise scheduler.fatal_error
        return None

    async def _read_until_one_finishes(self, source: AsyncIterator[object], scheduler: Scheduler) -> None:
        def must_wait() -> bool:
            if self._window:
                return scheduler.holds(self._window[0])
            return not self._exhausted

        self._reader = self._reader or asyncio.create_task(self._keep_reading(source))
        self._may_read.set()
        await asyncio.sleep(0)
        while must_wait() and not scheduler.stopped:
            self._changed.clear()
            await self._changed.wait()
        self._may_read.clear()
