"""The states of a task, and the moves between them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from endturn.errors import Attempt, EndTurnError, TaskDefinitionError, TaskFailed
from endturn.sync import Offload, in_thread
from endturn.tasks.state import FINAL_STATES, TaskState, id_of
from endturn.text import one_line
from endturn.usage import Usage

if TYPE_CHECKING:
    from endturn.results.result_type import ResultType


class Lifecycle:
    """The half of `Task` that holds its outcome. Most attributes keep their default, which saves memory."""

    name: str | None = None
    instructions: str
    state = TaskState.PENDING
    error: str | None = None
    """Why the task failed."""
    usage: Usage
    attempts: list[Attempt]
    """Each reply that was refused, and why."""
    probabilities: dict[Any, float] | None = None
    """Each label's probability, if the model gave them."""
    result_validator: Callable[[Any], Any] | None = None

    _serial: int
    _type: ResultType
    _value: Any = None
    _failure: TaskFailed | None = None

    @property
    def id(self) -> str:
        """Eight hex digits, unique in this process."""
        return id_of(self._serial)

    def friendly_name(self) -> str:
        """The task as people would name it."""
        return f'Task {self.id} ("{one_line(self.name or self.instructions, 50)}")'

    def __repr__(self) -> str:
        return f"<{self.friendly_name()} {self.state}>"

    def is_pending(self) -> bool:
        return self.state is TaskState.PENDING

    def is_running(self) -> bool:
        return self.state is TaskState.RUNNING

    def is_successful(self) -> bool:
        return self.state is TaskState.SUCCESSFUL

    def is_failed(self) -> bool:
        return self.state is TaskState.FAILED

    def is_skipped(self) -> bool:
        return self.state is TaskState.SKIPPED

    def is_complete(self) -> bool:
        """Successful, failed or skipped."""
        return self.state in FINAL_STATES

    def is_incomplete(self) -> bool:
        return self.state not in FINAL_STATES

    def _move_to(self, state: TaskState) -> None:
        if self.state in FINAL_STATES:
            raise EndTurnError(f"{self.friendly_name()} is already {self.state}, which is final.")
        self.state = state

    def _succeed(self, value: Any) -> None:
        if self.is_incomplete():
            self._value = value  # before the state, which other threads read
        self._move_to(TaskState.SUCCESSFUL)

    def _fail(self, failure: TaskFailed) -> None:
        """Record a failure whose message does not name the task yet."""
        self.error = str(failure)
        failure.args = (f"{self.friendly_name()} failed: {one_line(self.error, 5000)}",)
        vars(failure)["task"] = self
        self._failure, self.state = failure, TaskState.FAILED

    async def _approved(self, value: Any, offload: Offload = in_thread) -> Any:
        """A value of the right type, after `result_validator`. Its `ValueError` refuses the value."""
        validator = self.result_validator
        if validator is None:
            return value
        is_async = inspect.iscoroutinefunction(validator)
        returned = validator(value) if is_async else await offload(lambda: validator(value))
        return self._rechecked(value, await returned if inspect.isawaitable(returned) else returned)

    def _rechecked(self, value: Any, returned: Any) -> Any:
        from endturn.results.result_type import explain

        try:
            checked = self._type.check(returned)
        except ValueError as error:
            raise TaskDefinitionError(
                f"result_validator returned a {type(returned).__name__} that is no {self._type} "
                f"({explain(error)}). Return the value to accept it, or raise ValueError to refuse it."
            ) from None
        return value if returned is value else checked
