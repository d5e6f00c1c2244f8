"""`Ref`: a placeholder for a result that does not exist yet."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from endturn.errors import TaskNotComplete

if TYPE_CHECKING:
    from endturn.tasks.task import Task

_USES = """str format bool len iter contains getitem call int float index eq ne lt le gt ge neg abs round
add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod or ror and rand"""


class Ref:
    """`task.ref`. Checkers see the result's type, so any use of it as that value must raise."""

    __slots__ = ("_task",)

    def __init__(self, task: Task[object]) -> None:
        self._task = task

    @staticmethod
    def task_of(ref: Ref) -> Task[object]:
        """A static method, since any attribute that a result might have must raise."""
        return ref._task

    def __repr__(self) -> str:
        return f"<the result of {self._task.friendly_name()}>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise TaskNotComplete(
            f"{self!r} is a stand-in, not a value. Pass `.ref` as an argument of another task, "
            "or use `.result` once the task has run."
        )


for _use in _USES.split():
    setattr(Ref, f"__{_use}__", Ref._refuse)  # noqa: SLF001
