"""A task's named inputs: captured when it is made, with other tasks' results filled in later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from endturn.errors import DependencyFailed
from endturn.tasks.ref import Ref
from endturn.values.typed import Typed
from endturn.values.walk import SCALARS, Walk, copy_of_result, walked

if TYPE_CHECKING:
    from endturn.tasks.task import Task


def _task_in(node: object) -> Task[Any] | None:
    if isinstance(node, Ref):
        return Ref.task_of(node)
    return node if isinstance(node, _task_class()) else None


@cache
def _task_class() -> type[Task[Any]]:
    from endturn.tasks.task import Task  # that module imports this one

    return Task


def result_as_data(task: Task[object]) -> object:
    """A task's result as a later task's model is told it: labels are names."""
    if task.outcome is not None and task.is_successful():
        return task.spec.result.as_data(task.outcome.value)
    return _missing_result(task)


def result_as_declared(task: Task[object]) -> Typed:
    """The same with the task's result type, since a body or a validator may have returned a subclass."""
    is_value = task.is_successful() and not task.is_classifier()
    return Typed.of(result_as_data(task), task.spec.result.annotation if is_value else object)


def result_as_argument(task: Task[object]) -> object:
    """A task's result as a later task's body gets it: a copy, which the body may change."""
    if task.outcome is not None and task.is_successful():
        return task.spec.result.present(copy_of_result(task.outcome.value, task.is_classifier()))
    return _missing_result(task)


def _missing_result(task: Task[object]) -> str | None:
    return None if task.is_skipped() else f"(the result of {task.name or 'an earlier task'})"


class Link(NamedTuple):
    """A task that was given as an input."""

    name: str
    depth: int
    """How many containers down in that input it is."""
    task: Task[Any]


class Inputs:
    """Values by name, and the tasks among them. With `copying`, later changes to the values are not seen."""

    def __init__(self, values: Mapping[str, object], copying: bool = True) -> None:
        self.links: list[Link] = []
        self._linked: set[str] = set()
        self.values = {
            name: value if type(value) in SCALARS else self._capture(name, value, copying)
            for name, value in values.items()
        }

    def _capture(self, name: str, value: object, copying: bool) -> object:
        def link(node: object, depth: int) -> object:
            if task := _task_in(node):
                self.links.append(Link(name, depth, task))
                self._linked.add(name)
            return task or node

        return walked(value, link, copying)

    def require_results(self, admits_none: Callable[[str, int], bool]) -> None:
        """Raise `DependencyFailed` unless every linked task has a value to pass on."""
        for name, depth, task in self.links:
            if task.outcome and (failure := task.outcome.failure):
                # The first failure, not the chain of all that followed from it.
                root = failure.__cause__ if isinstance(failure, DependencyFailed) else None
                message = f"{task.friendly_name()}, given as {name!r}, failed"
                raise DependencyFailed(message) from (root or failure)
            if task.is_skipped() and not admits_none(name, depth):
                raise DependencyFailed(f"{task.friendly_name()} was skipped, and {name!r} admits no None")

    def resolved(self, result_of: Callable[[Task[object]], object] = result_as_argument) -> Mapping[str, Any]:
        """The values, with each task replaced by its result."""
        if not self.links:
            return self.values
        return {name: self.value_of(name, result_of) for name in self.values}

    def value_of(self, name: str, result_of: Callable[[Task[object]], object]) -> object:
        def result(node: object, _: int) -> object:
            task = _task_in(node)
            return result_of(task) if task else node

        value = self.values[name]
        return Walk(result)(value) if self.is_linked(name) else value

    def is_linked(self, name: str) -> bool:
        return name in self._linked

    def is_known(self, name: str) -> bool:
        """Whether all the tasks in one value have ended."""
        return all(link.task.is_complete() for link in self.links if link.name == name)
