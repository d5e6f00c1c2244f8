"""A live view of running tasks in the terminal."""

from __future__ import annotations

import sys
import threading
from collections import Counter, deque
from itertools import islice
from typing import TYPE_CHECKING

from endturn.events import kinds
from endturn.tasks.state import TaskState
from endturn.text import one_line

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.text import Text
    from rich.tree import Tree

    from endturn.tasks.task import Task

_MARKS = {
    TaskState.PENDING: ("○", "dim"),
    TaskState.RUNNING: ("●", "cyan"),
    TaskState.SUCCESSFUL: ("✓", "green"),
    TaskState.FAILED: ("✗", "red"),
    TaskState.SKIPPED: ("–", "yellow"),
}
_WIDEST = 300
_TALLEST = 200


class ConsoleHandler:
    """A handler that draws a live tree of tasks on stderr, or on a rich `console`.

    It shows the running tasks, then failures, then the last finished ones, as many as fit.
    """

    def __init__(self, console: Console | None = None) -> None:
        from rich.console import Console

        self._console = console or Console(stderr=True)
        self._lock = threading.Lock()
        self._live: Live | None = None
        self._running: dict[Task[object], str] = {}
        self._finished: deque[Task[object]] = deque(maxlen=_TALLEST)
        self._failed: deque[Task[object]] = deque(maxlen=_TALLEST)
        self._counts: Counter[TaskState] = Counter()

    def __call__(self, event: kinds.Event) -> None:
        task = event.task
        with self._lock:
            if isinstance(event, kinds.RunEndEvent):
                self._running.pop(task, None)
                (self._failed if task.is_failed() else self._finished).append(task)
                self._counts[task.state] += 1
            else:
                self._running[task] = _activity(event, self._running.get(task, ""))
            if self._live is None:
                self._live = self._start()
            if not self._running and not _more_to_come(event):
                self._live.stop()
                if not self._console.is_terminal:
                    self._console.line()  # rich ends the last frame only on a terminal
                self._live = None
                self._finished.clear()
                self._failed.clear()
                self._counts.clear()

    def _start(self) -> Live:
        from rich.live import Live

        # rich would move a program's piped output to the terminal.
        live = Live(get_renderable=self._draw, console=self._console, redirect_stdout=sys.stdout.isatty())
        live.start()
        return live

    def _draw(self) -> RenderableType:
        from rich.text import Text
        from rich.tree import Tree

        # rich draws from its own thread, so work on copies.
        running, finished, counts = self._running.copy(), self._finished + self._failed, self._counts.copy()
        counts[TaskState.RUNNING] = len(running)
        root = Tree(Text(", ".join(f"{n} {state}" for state, n in counts.items() if n), "bold"))
        room = max(self._console.height - 3, 1)
        shown = list(islice(running, room))
        shown += islice(reversed(finished), room - len(shown))
        nodes: dict[Task[object], Tree] = {}
        for task in sorted(shown, key=lambda each: each.serial):
            above = nodes.get(task.parent, root) if task.parent else root
            nodes[task] = above.add(_line(task, running.get(task)))
        return root


def _more_to_come(event: kinds.Event) -> bool:
    return isinstance(event, kinds.RunEndEvent) and event.more_to_come


def _activity(event: kinds.Event, before: str) -> str:
    match event:
        case kinds.TurnStartEvent():
            return f"{event.actor.name}: "
        case kinds.DeltaEvent():
            return (before + event.delta)[-_WIDEST:]
        case kinds.ToolCallEvent():
            return f"{event.actor.name} called {event.tool} "
        case kinds.ToolRetryEvent():
            return f"again: {event.message[:_WIDEST]} "
    return before


def _line(task: Task[object], activity: str | None) -> Text:
    from rich.text import Text

    mark, colour = _MARKS[task.state]
    detail = activity or task.error or ""
    if not detail and task.outcome and task.is_successful():
        detail = repr(task.outcome.value)
    # Text is never read as markup, and one_line removes escape codes.
    name, detail = one_line(task.name or task.instructions, 32), one_line(detail, _WIDEST)
    return Text.assemble((mark, colour), f" {name}  ", (detail, "dim"), no_wrap=True, overflow="ellipsis")
