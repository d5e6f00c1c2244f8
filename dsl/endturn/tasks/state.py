"""A task's state, its id, and its subtasks."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, MutableSet
from enum import StrEnum
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from endturn.tasks.task import Task

T = TypeVar("T")


class TaskState(StrEnum):
    """Where a task stands. The last three are final."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCESSFUL = "successful"
    FAILED = "failed"
    SKIPPED = "skipped"


next_serial = itertools.count().__next__
_ID_OFFSET = int.from_bytes(os.urandom(4))


def id_of(serial: int) -> str:
    # An odd multiplier permutes 32-bit numbers: ids look random, but cannot collide.
    return f"{(serial * 0x9E3779B1 + _ID_OFFSET) & 0xFFFFFFFF:08x}"


def in_order(tasks: Iterable[Task[object]]) -> list[Task[object]]:
    """The tasks, oldest first. A set's own order would make equal runs send different requests."""
    return sorted(tasks, key=lambda task: task.serial)


class Subtasks(MutableSet["Task[object]"]):
    """A task's subtasks, in the order of their adding. Adding or removing one changes its `parent`."""

    def __init__(self, parent: Task[object]) -> None:
        self._parent = parent
        self._tasks: dict[Task[object], None] = {}

    def __contains__(self, task: object) -> bool:
        return task in self._tasks

    def __iter__(self) -> Iterator[Task[object]]:
        return iter(list(self._tasks))

    def __len__(self) -> int:
        return len(self._tasks)

    def __repr__(self) -> str:
        return f"Subtasks({list(self)})"

    def add(self, value: Task[object]) -> None:
        self._tasks[value] = None
        if value.parent is not self._parent:
            value.parent = self._parent

    def discard(self, value: Task[object]) -> None:
        self._tasks.pop(value, None)
        if value.parent is self._parent:
            value.parent = None

    @classmethod
    def _from_iterable(cls, tasks: Iterable[T]) -> set[T]:
        return set(tasks)
