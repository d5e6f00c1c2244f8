"""A task's named inputs: captured when it is made, with other tasks' results filled in later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from endturn.errors import DependencyFailed
from endturn.tasks.ref import Ref
from endturn.values.walk import SCALARS, Walk, copy_of_result, walked

if TYPE_CHECKING:
    from endturn.tasks.task import Task


def _task_in(node: Any) -> Task[Any] | None:
    from endturn.tasks.task import Task  # that module imports this one

    if isinstance(node, Ref):
        return Ref.task_of(node)
    return node if isinstance(node, Task) else None


def result_as_data(task: Task[object]) -> object:
    """A task's result as a later task's model is told it: labels are names."""
    if task.outcome is not None and task.is_successful():
        return task.spec.result.as_data(task.outcome.value)
    return _missing_result(task)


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
    task: Task[Any]


class Inputs:
    def __init__(self, values: Mapping[str, Any], copying: bool = True) -> None:
        self.links: list[Link] = []
        self.values = {
            name: value if type(value) in SCALARS else self._capture(name, value, copying)
            for name, value in values.items()
        }

    def _capture(self, name: str, value: Any, copying: bool) -> Any:
        def link(node: Any, depth: int) -> Any:
            if task := _task_in(node):
                self.links.append(Link(name, depth, task))
            return task or node

        return walked(value, link, copying)

    def require_results(self, admits_none: Callable[[str, int], bool]) -> None:
        """Raise `DependencyFailed` unless every linked task has a value to pass on."""
        for name, depth, task in self.links:
            if task.outcome and (failure := task.outcome.failure):
                # The first failure, not the chain of all that followed from it.
                root = failure.__cause__ if isinstance(failure, DependencyFailed) else None
                raise DependencyFailed(f"{task.friendly_name()}, given as {name!r}, failed") from (
                    root or failure
                )
            if task.is_skipped() and not admits_none(name, depth):
                raise DependencyFailed(f"{task.friendly_name()} was skipped, and {name!r} admits no None")

    def resolved(self, as_data: bool = False) -> dict[str, Any]:
        """The values, with each task replaced by its result. `as_data` gives labels as their names."""
        if not self.links:
            return self.values

        result_of = result_as_data if as_data else result_as_argument

        def result(node: Any, _: int) -> Any:
            task = _task_in(node)
            return result_of(task) if task else node

        linked = {link.name for link in self.links}
        return {name: Walk(result)(v) if name in linked else v for name, v in self.values.items()}
