"""`map`, and the running of many rows that `imap`, `map_frame` and `evaluate` share with it."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from endturn.engine.context import RunState
from endturn.engine.early_stop import EarlyStop
from endturn.engine.scheduler import Scheduler
from endturn.errors import ApprovalNeeded, MapError
from endturn.events import ConsoleHandler
from endturn.functions.task_maker import TaskMaker
from endturn.options import Settings
from endturn.progress import Progress
from endturn.sync import run_sync
from endturn.tables.reading import is_frame
from endturn.tasks.graph import unfinished
from endturn.tasks.task import Task
from endturn.values.walk import copy_of, frozen_if_array

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction


class MapRun:
    """One run of rows: their scheduler, early stop and progress bar. `name` is as in `"route.map"`."""

    def __init__(self, name: str, settings: Settings, early_stop: EarlyStop | None = None) -> None:
        self.scheduler: Scheduler | None = None
        self.progress = Progress(name)
        self._name = name
        self._settings = settings
        self._early_stop = early_stop or EarlyStop()
        self._watched: set[Task[object]] = set()
        self._failed = 0
        if any(isinstance(handler, ConsoleHandler) for handler in settings.handlers):
            self.progress.close()  # that handler draws the rows

    async def start(self, rows: list[Task[object]]) -> Scheduler:
        """Start these rows, beside any that are under way."""
        if self.scheduler is None:
            thread = self._settings.thread
            history = (thread, await thread.log.read()) if thread else None
            run = RunState(history=history, early_stop=self._early_stop)
            self.scheduler = Scheduler(run, self._settings.concurrency)
            self.scheduler.on_finish = self.note_finished
        if self.progress.is_visible:
            self._watched.update(rows)
        await self.scheduler.add(unfinished(rows))
        return self.scheduler

    def note_finished(self, task: Task[object]) -> None:
        if task in self._watched:  # and not some task that a row depends on
            self._watched.remove(task)
            self._failed += task.is_failed()
            self.progress.advance(failed=self._failed)

    async def close(self) -> None:
        self.progress.close()
        if self.scheduler is not None:
            await self.scheduler.close()

    async def finish(self, rows: list[Task[object]]) -> list[Task[object]]:
        """Run all the rows. A row's failure stays on its task; only an early stop raises `MapError`."""
        self.progress.total = len(rows)
        try:
            scheduler = await self.start(rows)
            await scheduler.wait()
        except BaseException as stop:
            if not isinstance(stop, Exception):
                _attach(rows, stop)
            raise
        finally:
            await self.close()
        if scheduler.fatal_error and any(row.is_failed() or row.is_incomplete() for row in rows):
            raise self._error(rows, "It stopped early", scheduler.fatal_error) from scheduler.fatal_error
        return rows

    def finish_sync(self, rows: list[Task[object]]) -> list[Task[object]]:
        try:
            return run_sync(self.finish(rows))
        except KeyboardInterrupt as interrupt:
            _attach(rows, interrupt)
            raise

    def results_of(self, rows: list[Task[object]]) -> list[object]:
        """The result of each finished row, or `MapError` if any failed."""
        for position, row in enumerate(rows):
            if row.outcome and (failure := row.outcome.failure):
                raise self._error(rows, f"The first is row {position}", failure) from failure
        return [row.result for row in rows]

    def require_none_paused(self, rows: list[Task[object]]) -> None:
        """Raise `MapError` if any row waits for approval, since only its task has the calls to approve."""
        for position, row in enumerate(rows):
            if row.outcome and isinstance(failure := row.outcome.failure, ApprovalNeeded):
                raise self._error(rows, f"Row {position} is paused", failure) from failure

    def _error(self, rows: list[Task[object]], which: str, cause: BaseException) -> MapError:
        counts = f"{sum(row.is_failed() for row in rows)} of {len(rows)} rows failed"
        if not_run := sum(row.is_incomplete() for row in rows):
            counts += f" and {not_run} were not run"
        return MapError(f"{self._name}: {counts}; `.tasks` has every row. {which}: {cause}", rows)


def _attach(rows: list[Task[object]], interrupt: BaseException) -> None:
    """Ctrl-C stays a `KeyboardInterrupt`, but the rows that were paid for can be had from it."""
    interrupt.tasks = rows  # type: ignore[attr-defined]


class Rows:
    """The rows given to `map` or `imap`, checked, and the way from each to its task."""

    def __init__(
        self, function: TaskFunction, source: Any, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> None:
        definition = function.definition
        first = next(iter(function.__signature__.parameters.values()), None)
        if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
            raise definition.refusal("map gives each row as the first positional argument. Add one.")
        if problem := _why_not_rows(source):
            raise definition.refusal(problem)
        if not (definition.is_async or isinstance(source, Iterable)):
            raise definition.refusal("only an `async def` task can map an async iterable.")
        # Iterating over an Arrow column gives Arrow's own scalars.
        self.source: Iterable[object] | AsyncIterable[object] = (
            source.to_pylist() if hasattr(source, "to_pylist") else source
        )
        self.name = f"{definition.name}.map"
        _ = definition.result_type  # a fault in it is raised even if there are no rows
        self._has_body = definition.has_body
        # Rows share one copy of the other arguments, unless a body could change it.
        self._make = TaskMaker(function, copying=definition.has_body)
        self._make.bind((None, *args), kwargs)  # a mistake in the other arguments is no row's fault
        self._args, self._kwargs = copy_of((args, kwargs), frozen_if_array)
        self.settings = self._make.settings

    def task_for(self, row: object) -> Task[object]:
        return self._make((row if self._has_body else copy_of(row), *self._args), self._kwargs)


def _why_not_rows(source: object) -> str | None:
    kind = type(source).__name__
    if is_frame(source):
        return "map takes rows, not a whole data frame. Use map_frame, or pass one column."
    if isinstance(source, Mapping):
        return f"map takes many rows, and would answer the keys of a {kind}. Pass its .values(), or a list."
    # A pydantic model iterates over its fields.
    is_one_model = getattr(getattr(source, "__iter__", None), "__module__", "") == "pydantic.main"
    is_one_row = is_one_model or isinstance(source, str | bytes | bytearray)
    if is_one_row or not isinstance(source, Iterable | AsyncIterable):
        return f"map takes many rows, not one {kind}. Pass a list."
    return None


def map_rows(rows: Rows, is_async: bool) -> object:
    """Each row's result, or for an async function a coroutine of that."""
    run = MapRun(rows.name, rows.settings)
    source = rows.source
    # Now, and on the caller's thread: a database cursor may belong to it, and a row may change later.
    tasks = [rows.task_for(row) for row in source] if isinstance(source, Iterable) else []

    async def results() -> list[object]:
        if not isinstance(source, Iterable):
            tasks.extend([rows.task_for(row) async for row in source])
        return run.results_of(await run.finish(tasks))

    return results() if is_async else run.results_of(run.finish_sync(tasks))
