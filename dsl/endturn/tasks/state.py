"""Where a task stands, and its place among other tasks."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, MutableSet
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from endturn.tasks.task import Task


class TaskState(StrEnum):
    """The last three are final."""

    PENDING = "pending"
    RUNNING = "running"
    SUCCESSFUL = "successful"
    FAILED = "failed"
    SKIPPED = "skipped"


FINAL_STATES = frozenset({TaskState.SUCCESSFUL, TaskState.FAILED, TaskState.SKIPPED})

next_serial = itertools.count().__next__
_ID_OFFSET = int.from_bytes(os.urandom(4))


def id_of(serial: int) -> str:
    # An odd multiplier permutes 32-bit numbers: ids look random, but cannot collide.
    return f"{(serial * 0x9E3779B1 + _ID_OFFSET) & 0xFFFFFFFF:08x}"


def in_order(tasks: Iterable[Task[Any]]) -> list[Task[Any]]:
    """Oldest first. A set's own order would make equal runs send different requests."""
    return sorted(tasks, key=lambda task: task._serial)


class Subtasks(MutableSet["Task[Any]"]):
    """A task's subtasks. Adding or removing one changes its `parent`."""

    def __init__(self, parent: Task[Any]) -> None:
        self._parent = parent

    def __contains__(self, task: object) -> bool:
        return task in self._parent._children

    def __iter__(self) -> Iterator[Task[Any]]:
        return iter(list(self._parent._children))

    def __len__(self) -> int:
        return len(self._parent._children)

    def __repr__(self) -> str:
        return f"Subtasks({list(self)})"

    def add(self, value: Task[Any]) -> None:
        value.parent = self._parent

    def discard(self, value: Task[Any]) -> None:
        if value in self:
            value.parent = None

    @classmethod
    def _from_iterable(cls, tasks: Iterable[Any]) -> set[Any]:
        return set(tasks)
