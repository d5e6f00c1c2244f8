"""What is left of a task after pickling: its outcome, without its model, tools or links."""

from __future__ import annotations

from typing import Any, NoReturn

from endturn.errors import TaskDefinitionError
from endturn.options import Settings
from endturn.tasks.inputs import Inputs
from endturn.tasks.task import Task

_KEPT = (
    *("name", "instructions", "state", "error", "usage", "attempts", "probabilities", "allow_skip"),
    *("_serial", "_value", "_failure"),
)


def data_of(task: Task[Any]) -> dict[str, Any]:
    empty = {"_settings": Settings(), "_inputs": Inputs({}), "depends_on": set[Any]()}
    return {name: getattr(task, name) for name in _KEPT} | empty | {"_id": task.id}


class Snapshot(Task[Any]):
    _id: str

    @property
    def id(self) -> str:
        return self._id

    @property
    def result(self) -> Any:
        return self._value if self.is_successful() else super().result

    def _as_input(self, as_data: bool) -> Any:
        return self._value

    def _brief(self, serialiser: object) -> NoReturn:
        raise TaskDefinitionError("this is a pickled copy of a task, which keeps only its outcome.")
