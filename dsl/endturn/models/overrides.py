"""The one slot through which tests take over from real models. It holds in every thread."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from endturn.options import ModelChoice

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from endturn.tasks.outcome import Outcome
    from endturn.tasks.task import Task

Resolve: TypeAlias = "Callable[[ModelChoice], Awaitable[Model]]"


class Fakes(Protocol):
    """What a test puts in the place of task functions and models."""

    def answer(self, task: Task[object]) -> Outcome | None:
        """The outcome of a task whose arguments are ready, or `None` to let it run."""

    async def resolve(self, choice: ModelChoice, usual: Resolve) -> Model:
        """The model to ask in place of the chosen one."""


fakes: Fakes | None = None
