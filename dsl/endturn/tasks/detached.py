"""Copies of tasks that keep only their outcome: those that were pickled, or told to a worker."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, NoReturn

from endturn.errors import TaskDefinitionError
from endturn.options import Settings
from endturn.results.iterator_type import one_by_one
from endturn.results.labels import Labels
from endturn.results.result_type import ResultType
from endturn.tasks.inputs import Inputs, result_as_data
from endturn.tasks.spec import TaskSpec
from endturn.tasks.task import Task


class TypeSummary(NamedTuple):
    """What can be said of a result type away from the code that defines it."""

    annotation: object = object
    raw_type: object = object
    description: str = ""
    labels: Labels | None = None
    """Of the labels' names."""
    is_iterator: bool = False
    is_async: bool = False


class DetachedResult(ResultType):
    """The result type of a copy. It can present the one value that it has, and can read no other."""

    def __init__(
        self, summary: TypeSummary, data: object, probabilities: dict[object, float] | None = None
    ) -> None:
        self._summary = summary
        self._data = data
        self._probabilities = probabilities
        self.annotation = summary.annotation
        self.labels = summary.labels

    def schema(self, by_name: bool = False) -> NoReturn:
        raise TaskDefinitionError("this is a pickled copy of a task, which keeps only its outcome.")

    def raw_type(self) -> object:
        return self._summary.raw_type

    def describe(self) -> str:
        return self._summary.description

    def as_data(self, value: object) -> object:
        return self._data

    def probabilities(self, by_key: Mapping[str, float]) -> dict[object, float] | None:
        return self._probabilities

    def present(self, value: object) -> object:
        if self._summary.is_iterator and isinstance(value, list):
            return one_by_one(value) if self._summary.is_async else iter(value)
        return value


def detach(task: Task[object]) -> TaskSpec:
    """The task's spec without its model, tools, inputs or links."""
    spec = task.spec
    data = result_as_data(task) if task.is_successful() else None
    result = DetachedResult(_summary_of(spec.result), data, task.probabilities)
    return TaskSpec(spec.instructions, result, Settings(), Inputs({}), spec.name, allow_skip=spec.allow_skip)


@lru_cache(maxsize=64)
def _summary_of(result: ResultType) -> TypeSummary:
    names = result.labels and Labels(result.labels.names, result.labels.many)
    return TypeSummary(
        _if_picklable(result.annotation),
        _if_picklable(result.raw_type()),
        result.describe(),
        names,
        result.item is not None,
        result.is_async,
    )


def _if_picklable(annotation: object) -> object:
    try:
        pickle.dumps(annotation)
    except Exception:  # a local class, a lambda, or a label with a lock in it
        return object
    return annotation
