"""Every error that endturn raises.

EndTurnError
├── TaskDefinitionError
├── SetupError
├── TaskNotComplete
├── MapError
└── TaskFailed
    ├── InvalidResult
    ├── OutputTruncated
    ├── DependencyFailed
    ├── ApprovalNeeded
    └── LimitExceeded
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from endturn.tasks.task import Task


class Attempt(NamedTuple):
    """A reply that was rejected, as the model sent it, and the reason."""

    reply: str
    reason: str


class PendingCall(NamedTuple):
    """A tool call that runs only once it is approved."""

    id: str
    """endturn's own, which no other call has."""
    tool: str
    arguments: dict[str, Any]
    """JSON data. Changing it does not change the call."""


class EndTurnError(Exception):
    """The base of all endturn's errors."""


class TaskDefinitionError(EndTurnError):
    """A task, or something given to it, cannot work as written. No request was made."""


class SetupError(EndTurnError):
    """A model, key, extra or store is missing or unusable."""


class TaskNotComplete(EndTurnError):
    """A task's result was read before there was one."""


class MapError(EndTurnError):
    """Some rows of a map failed. `tasks` holds every row, in order, the successful ones too."""

    def __init__(self, message: str, tasks: Sequence[Task[Any]] = ()) -> None:
        super().__init__(message)
        self.tasks = list(tasks)


class TaskFailed(EndTurnError):
    """A task ended without a result. A provider's or a body's exception is the `__cause__`."""

    task: Task[Any]
    """The task that failed."""

    @property
    def attempts(self) -> list[Attempt]:
        """Each reply that was rejected, oldest first."""
        return self.task.attempts


class InvalidResult(TaskFailed):
    """No reply within `retries` fitted the declared type, or a body returned another type."""


class OutputTruncated(TaskFailed):
    """The token limit cut the reply off."""


class DependencyFailed(TaskFailed):
    """A task given as an argument has no result to pass on."""


class ApprovalNeeded(TaskFailed):
    """The turn is paused in its thread until `function.resume` approves or denies `calls`."""

    def __init__(self, message: str, calls: Sequence[PendingCall] = ()) -> None:
        super().__init__(message)
        self.calls = list(calls)


class LimitExceeded(TaskFailed):
    """A budget, `max_turns`, `timeout` or a size limit stopped the task."""
