"""The progress bar of a map."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from endturn.events import ConsoleHandler
from endturn.options import Settings
from endturn.tasks.task import Task

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BEFORE_SHOWN = 0.5


class Progress:
    """Shown on a terminal only, once the map has lasted long enough for someone to wonder."""

    def __init__(self, name: str, total: int | None, settings: Settings) -> None:
        drawn_already = any(isinstance(handler, ConsoleHandler) for handler in settings.handlers)
        self._wanted = sys.stderr is not None and sys.stderr.isatty() and not drawn_already
        self._name, self._total = name, total
        self._rows: set[Task[Any]] = set()
        self._done = self._failed = 0
        self._started = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def watch(self, rows: Iterable[Task[Any]]) -> None:
        if self._wanted:
            self._rows.update(rows)

    def advance(self, task: Task[Any]) -> None:
        if not self._wanted or task not in self._rows:
            return
        self._rows.remove(task)
        self._done += 1
        self._failed += task.is_failed()
        if self._bar is None and time.monotonic() - self._started > _SECONDS_BEFORE_SHOWN:
            self._bar = self._show()
        if self._bar is not None:
            failed = f"{self._failed} failed" if self._failed else ""
            self._bar.update(self._bar.task_ids[0], completed=self._done, failed=failed)

    def _show(self) -> rich.progress.Progress:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[failed]}", style="red"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # rich would move piped output to the terminal
        )
        bar.add_task(self._name, total=self._total, failed="")
        bar.start()
        return bar

    def close(self) -> None:
        self._wanted = False
        if self._bar is not None:
            self._bar.stop()
