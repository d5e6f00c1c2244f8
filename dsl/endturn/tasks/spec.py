"""`TaskSpec`: what a task is to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

from endturn.options import Settings
from endturn.results.context import CallContext, Probabilities
from endturn.tasks.inputs import Inputs, result_as_declared
from endturn.tasks.learned import Learned

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

    from endturn.results.result_type import ResultType
    from endturn.tasks.call import FunctionCall
    from endturn.tasks.task import Task

T = TypeVar("T")

Validator: TypeAlias = Callable[[Any], Any]


class TaskSpec(NamedTuple):
    """Everything that a task was given. It never changes: a task that is edited gets a new one."""

    instructions: str
    result: ResultType
    settings: Settings
    inputs: Inputs
    name: str | None = None
    call: FunctionCall | None = None
    """Set if a task function made the task."""
    learned: Learned = Learned()
    result_validator: Validator | None = None
    allow_fail: bool = False
    allow_skip: bool = False
    plan: bool = False
    attachments: Sequence[UserContent] = ()
    prompt_template: str | None = None

    @property
    def arguments(self) -> Mapping[str, object]:
        """The inputs by name, with tasks replaced by their results, and what a body gave to `ask`."""
        arguments = self.inputs.resolved()
        if self.call is None or self.call.asked is None:
            return arguments
        return {**arguments, **self.call.asked.resolved()}

    def call_context(self, probabilities: Probabilities | None = None) -> CallContext:
        """What the result's validators may know of this call. Each reply needs a new one."""
        return CallContext(self.arguments, probabilities, self._texts_sent)

    def _texts_sent(self) -> dict[str, str]:
        from endturn.values.texts import texts_in

        if self.call is None:
            return texts_in(self.inputs.resolved(result_as_declared))
        return texts_in(self.call.arguments_as_data(self.inputs))

    def require_inputs(self) -> None:
        """Raise unless every input has a value: no task among them failed, and none is a missing cell."""
        if self.call is not None:
            self.call.require_arguments(self.inputs)
        if self.inputs.links:
            self.inputs.require_results(self.call.admits_none if self.call else lambda *_: True)


class SpecField(Generic[T]):
    """An attribute of `Task` that is the field of the same name in its spec."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, task: Task[object] | None, owner: type | None = None) -> T:
        value: Any = self if task is None else getattr(task.spec, self._name)
        return cast(T, value)

    def __set__(self, task: Task[object], value: T) -> None:
        change: dict[str, Any] = {self._name: value}
        task.spec = task.spec._replace(**change)
