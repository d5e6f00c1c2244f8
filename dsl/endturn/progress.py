"""The library's progress bar, for terminals and notebooks."""

from __future__ import annotations

import sys
import threading
import time
from typing import TYPE_CHECKING, Self, TextIO

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BEFORE_SHOWN = 0.5
_SECONDS_BETWEEN_FRAMES = 0.1

# Two bars would draw over each other, so a second one appears only when the first has closed.
_screen = threading.Lock()


class Progress:
    """A bar that appears once work has lasted half a second, and disappears when it is closed.

    It draws nothing where stderr is a file or a pipe. `total` may be set later.

        with Progress("Embedding", len(texts)) as progress:
            for batch in batches:
                progress.advance(len(batch))
    """

    def __init__(self, description: str, total: int | None = None, *, in_bytes: bool = False) -> None:
        self.total = total
        self.completed = 0
        self.is_visible = _in_notebook() or _is_terminal(sys.stderr)
        self._description = description
        self._in_bytes = in_bytes
        self._next_frame = time.monotonic() + _SECONDS_BEFORE_SHOWN
        self._display: _Terminal | _Notebook | None = None
        self._lock = threading.Lock()

    def advance(self, steps: int = 1, *, failed: int = 0) -> None:
        """Count `steps` more as done. `failed` is how many have failed so far. Any thread may call it."""
        with self._lock:
            self.completed += steps
            if self.is_visible and (display := self._display or self._open()):
                note = f"{failed} failed" if failed else ""
                bar = display.bar
                bar.update(bar.task_ids[0], completed=self.completed, total=self.total, note=note)
                if time.monotonic() >= self._next_frame:
                    self._next_frame = time.monotonic() + _SECONDS_BETWEEN_FRAMES
                    display.draw()

    def _open(self) -> _Terminal | _Notebook | None:
        if time.monotonic() >= self._next_frame and _screen.acquire(blocking=False):
            bar = _new_bar(self._in_bytes)
            bar.add_task(self._description, total=self.total, completed=self.completed, note="")
            self._display = _Notebook(bar) if _in_notebook() else _Terminal(bar)
        return self._display

    def close(self) -> None:
        with self._lock:
            self.is_visible = False
            display, self._display = self._display, None
        if display is not None:
            try:
                display.erase()
            finally:
                _screen.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_terminal(stream: TextIO | None) -> bool:
    """An application may have put anything with `write` in a stream's place, such as its logger."""
    return stream is not None and hasattr(stream, "isatty") and stream.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _new_bar(in_bytes: bool) -> rich.progress.Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", style="red"),
        console=Console(stderr=True, force_jupyter=False),
        transient=True,
        redirect_stdout=_is_terminal(sys.stdout),  # rich would move piped output to the terminal
    )


class _Terminal:
    """A bar on stderr, which rich redraws from a thread of its own."""

    def __init__(self, bar: rich.progress.Progress) -> None:
        self.bar = bar

    def draw(self) -> None:
        self.bar.start()

    def erase(self) -> None:
        self.bar.stop()


class _Notebook:
    """A bar in a cell's output. Unlike rich's own live display, it needs no widgets."""

    def __init__(self, bar: rich.progress.Progress) -> None:
        self.bar = bar
        self._output = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)

    def draw(self) -> None:
        self._output.update(self.bar.make_tasks_table(self.bar.tasks))

    def erase(self) -> None:
        self._output.update({"text/plain": "", "text/html": ""}, raw=True)
