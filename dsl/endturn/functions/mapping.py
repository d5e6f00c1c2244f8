"""`map` and `imap`."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Coroutine, Generator, Iterable, Sized
from typing import Any

from endturn.engine.context import RunState
from endturn.engine.early_stop import EarlyStop
from endturn.engine.scheduler import Scheduler
from endturn.errors import MapError
from endturn.functions.definition import Definition
from endturn.functions.progress import Progress
from endturn.options import Settings
from endturn.sync import clean_up_on, run_sync
from endturn.tasks.graph import unfinished
from endturn.tasks.task import Task

# imap reads this many times the rows that can run, so that one slow row does not idle the rest.
_READ_AHEAD = 4
# A slow source is not read for longer than this before its rows are started.
_SECONDS_TO_READ = 0.005


class MapRun:
    """Rows are read on the caller's thread, where a database cursor or a blocking generator is safe."""

    def __init__(
        self,
        definition: Definition,
        settings: Settings,
        rows: Any,
        make: Callable[[Any], Task[Any]],
        early_stop: EarlyStop | None = None,
    ) -> None:
        if isinstance(rows, str | bytes) or not isinstance(rows, Iterable | AsyncIterable):
            raise definition.refusal(f"map takes many rows, not one {type(rows).__name__}. Pass a list.")
        if hasattr(rows, "columns") and hasattr(rows, "shape"):
            raise definition.refusal(
                "map takes rows, not a whole data frame. Pass one column, or a list of records."
            )
        if not (definition.is_async or isinstance(rows, Iterable)):
            raise definition.refusal("only an `async def` task can map an async iterable.")
        self._name, self._settings, self._make = definition.name, settings, make
        self._early_stop = early_stop or EarlyStop()
        self._rows: Any = rows
        self._progress = Progress(definition.name, len(rows) if isinstance(rows, Sized) else None, settings)
        self._scheduler: Scheduler | None = None
        self._window: deque[Task[Any]] = deque()
        at_once = settings.runner.window if settings.runner else settings.concurrency * settings.batch_size
        self._capacity = at_once * _READ_AHEAD
        self._exhausted = False
        self._source_error: Exception | None = None

    async def _start(self, tasks: list[Task[Any]]) -> Scheduler:
        if self._scheduler is None:
            thread = self._settings.thread
            run = RunState(
                history=(thread, await thread.log.read()) if thread else None, early_stop=self._early_stop
            )
            self._scheduler = Scheduler(run, self._settings.concurrency)
            self._scheduler.on_finish = self._progress.advance
        self._progress.watch(tasks)
        self._scheduler.add(unfinished(tasks))
        return self._scheduler

    async def _close(self) -> None:
        self._progress.close()
        if self._scheduler is not None:
            await self._scheduler.close()

    # map

    def results(self) -> list[Any]:
        tasks = [self._make(row) for row in self._rows]
        try:
            return run_sync(self._all(tasks))
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["tasks"] = tasks
            raise

    def results_async(self) -> Coroutine[Any, Any, list[Any]]:
        if isinstance(self._rows, Iterable):
            return self._all([self._make(row) for row in self._rows])
        return self._all_of_async_rows()

    async def _all_of_async_rows(self) -> list[Any]:
        return await self._all([self._make(row) async for row in self._rows])

    async def _all(self, tasks: list[Task[Any]]) -> list[Any]:
        try:
            scheduler = await self._start(tasks)
            await scheduler.wait()
        except BaseException as stop:
            if not isinstance(stop, Exception):
                vars(stop)["tasks"] = tasks
            raise
        finally:
            await self._close()
        failed = [row for row, task in enumerate(tasks) if task.is_failed()]
        not_run = sum(task.is_incomplete() for task in tasks)
        if failed or not_run:
            first = tasks[failed[0]].outcome if failed else None
            cause = scheduler.fatal_error or (first and first.failure)
            which = "It stopped early" if scheduler.fatal_error else f"The first is row {failed[0]}"
            counts = f"{len(failed)} of {len(tasks)} rows failed" + (
                f" and {not_run} were not run" if not_run else ""
            )
            raise MapError(
                f"{self._name}.map: {counts}; `.tasks` has every row. {which}: {cause}", tasks
            ) from cause
        return [task.result for task in tasks]

    # imap

    def tasks(self) -> Generator[Task[Any], None, None]:
        rows = iter(self._rows)
        try:
            while (finished := run_sync(self._advance(self._read(rows)))) is not None:
                yield from finished
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["tasks"] = list(self._window)  # rows that were read, but not yet yielded
            raise
        finally:
            if self._scheduler is not None:
                clean_up_on(self._scheduler.loop, self._close)

    async def tasks_async(self) -> AsyncGenerator[Task[Any], None]:
        rows = iter(self._rows) if isinstance(self._rows, Iterable) else aiter(self._rows)
        try:
            while True:
                new = await self._read_async(rows) if isinstance(rows, AsyncIterable) else self._read(rows)
                if (finished := await self._advance(new)) is None:
                    return
                for task in finished:
                    yield task
        finally:
            await self._close()

    def _room(self) -> int:
        stopped = self._exhausted or (self._scheduler and self._scheduler.stopped)
        return 0 if stopped else self._capacity - len(self._window)

    def _read(self, rows: Any) -> list[Task[Any]]:
        new: list[Task[Any]] = []
        deadline = time.monotonic() + _SECONDS_TO_READ
        try:
            while len(new) < self._room() and (not new or time.monotonic() < deadline):
                new.append(self._make(next(rows)))
        except Exception as error:
            self._end_of_rows(error)
        return new

    async def _read_async(self, rows: Any) -> list[Task[Any]]:
        try:
            return [self._make(await anext(rows))] if self._room() else []
        except Exception as error:
            self._end_of_rows(error)
            return []

    def _end_of_rows(self, error: Exception) -> None:
        """A source's own error waits until the rows before it, which are paid for, have been yielded."""
        self._exhausted = True
        self._source_error = None if isinstance(error, StopIteration | StopAsyncIteration) else error

    async def _advance(self, new: list[Task[Any]]) -> list[Task[Any]] | None:
        """Start new rows, and return those that are next in order and finished. `None` at the end."""
        self._window += new
        scheduler = await self._start(new)
        if self._window and not self._room():
            await scheduler.wait(self._window[0])
        else:
            await asyncio.sleep(0)
        if scheduler.stopped:
            await scheduler.wait()
            finished = [task for task in self._window if task.is_complete()]
            self._exhausted &= len(finished) == len(self._window)
            self._window.clear()
        else:
            finished = []
            while self._window and not scheduler.holds(self._window[0]):
                finished.append(self._window.popleft())
        if finished or self._window or self._room():
            return finished
        if error := self._source_error or (None if self._exhausted else scheduler.fatal_error):
            raise error
        return None
