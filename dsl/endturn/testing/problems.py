"""What must fail a test even if the code under test swallows the exception."""

from __future__ import annotations

from collections import Counter

from endturn.errors import SetupError
from endturn.tasks.task import Task

_MOST_SHOWN = 3


class Problems:
    """One test's errors, kept since a tool, an `imap` or an application's own `except` may hide them."""

    def __init__(self) -> None:
        self._errors: list[SetupError] = []
        self._tasks: list[Task[object]] = []

    def watch(self, task: Task[object]) -> None:
        """Keep a task, so that the report can name it. A model does not know which task is asking."""
        self._tasks.append(task)

    def add(self, message: str) -> SetupError:
        """Keep a problem, and return the error to raise. It is of a kind that stops a map."""
        self._errors.append(error := SetupError(message))
        return error

    def take_report(self) -> str:
        """The problems since the last report, or an empty string."""
        errors, self._errors = self._errors, []
        # An error also ends the tasks whose bodies it passes through. They started earlier, so the last wins.
        culprits = {
            id(task.outcome.raised): task.name or task.friendly_name() for task in self._tasks if task.outcome
        }
        named = [(culprits.get(id(error)), error) for error in errors]
        # A pack that is refused has no task of its own, and its rows then meet the same problem alone.
        named.sort(key=lambda pair: pair[0] is None)
        counts = Counter(f"{name}: {error}" if name else str(error) for name, error in named)
        shown = [text if n == 1 else f"{text}\n({n} times)" for text, n in counts.items()][:_MOST_SHOWN]
        if len(counts) > len(shown):
            shown.append(f"And {len(counts) - len(shown)} more.")
        return "\n\n".join(shown)
