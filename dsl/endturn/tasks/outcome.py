"""`Outcome`: how a task ended."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from endturn.errors import EndTurnError, LimitExceeded, TaskFailed
from endturn.results.context import Probabilities as Probabilities
from endturn.tasks.state import TaskState

if TYPE_CHECKING:
    from pydantic import JsonValue

Source: TypeAlias = Literal["model", "cache", "body", "classifier", "fake"]


class Answer(NamedTuple):
    """A result as JSON data with labels by name, before any validator: the form that is cached."""

    data: JsonValue
    probabilities: Probabilities | None = None


class Outcome(NamedTuple):
    """A final state, with the result or the failure, and who gave it."""

    state: TaskState
    value: Any = None
    source: Source | None = None
    model_name: str | None = None
    answer: Answer | None = None
    failure: TaskFailed | None = None
    error: str | None = None
    """The failure's text, before the task's name was put in front."""
    raised: BaseException | None = None
    """What a direct call raises in place of `failure`, such as a body's own exception."""

    @classmethod
    def success(
        cls,
        value: object,
        source: Source | None = None,
        model_name: str | None = None,
        answer: Answer | None = None,
    ) -> Outcome:
        return cls(TaskState.SUCCESSFUL, value, source, model_name, answer)

    @classmethod
    def skipped(cls, source: Source | None = None, model_name: str | None = None) -> Outcome:
        return cls(TaskState.SKIPPED, None, source, model_name)

    @classmethod
    def failed(cls, failure: TaskFailed, raised: BaseException | None = None) -> Outcome:
        return cls(TaskState.FAILED, failure=failure, error=str(failure), raised=raised)

    @classmethod
    def from_exception(cls, error: Exception) -> Outcome:
        """The outcome of a task that any exception has ended."""
        if isinstance(error, TaskFailed) and not hasattr(error, "task"):
            return cls.failed(error)
        if isinstance(error, LimitExceeded):
            # A limit that stopped a nested call stops this task for the same reason.
            failure: TaskFailed = LimitExceeded(error.task.error)
        elif isinstance(error, EndTurnError):
            failure = TaskFailed(str(error))
        else:
            failure = TaskFailed(f"{type(error).__name__}: {error}")
        failure.__cause__ = error
        return cls.failed(failure, raised=error)
