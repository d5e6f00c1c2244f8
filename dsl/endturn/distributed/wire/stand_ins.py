"""On a worker, the caller's other tasks: just enough of each to give the same prompt and arguments."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Any

from endturn.distributed.wire.codec import Encoder, decode
from endturn.errors import TaskFailed
from endturn.options import Settings
from endturn.tasks.inputs import Inputs
from endturn.tasks.prompt import outcome_of
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task


def describe(task: Task[Any], encode: Encoder) -> dict[str, Any]:
    """A finished task, as a later one's model is told of it."""
    told = outcome_of(task)
    return {**told, "state": task.state.value, "result": encode(told.get("result"))}


def describe_argument(task: Task[Any], encode: Encoder) -> dict[str, Any]:
    """Also its value, where a body gets something else than the model does: a label, or an iterator."""
    described = describe(task, encode)
    result_type = getattr(task, "_type", None)  # a pickled task has none
    if result_type and task.is_successful():
        if result_type.labels:
            described["value"] = encode(task._value)
        elif result_type.item:
            described["iterator"] = "async" if result_type.is_async else "sync"
    return described


class StandIn(Task[Any]):
    def __init__(self, described: Mapping[str, Any]) -> None:
        self._begin(Settings(), Inputs({}), None)
        self.name = self.instructions = described["task"]
        self.state = TaskState(described["state"])
        self._data = decode(described.get("result"))
        self._value = decode(described["value"]) if "value" in described else self._data
        self._iterator = described.get("iterator")
        if "error" in described:
            self.error = described["error"]
            self._failure = TaskFailed(self.error)

    def _as_input(self, as_data: bool) -> Any:
        if as_data:
            return self._data
        if self._iterator == "async":
            return _one_by_one(self._value)
        return iter(self._value) if self._iterator else self._value


async def _one_by_one(items: list[Any]) -> AsyncIterator[Any]:
    for item in items:
        yield item
