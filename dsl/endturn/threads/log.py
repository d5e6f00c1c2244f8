"""The turns of a thread, as the engine reads and extends them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

Turn: TypeAlias = "Sequence[ModelMessage]"
"""The messages that one call, or one `add_messages`, appended."""


class History(NamedTuple):
    """The turns that a call may send, oldest first."""

    turns: Sequence[Turn] = ()
    omitted: int = 0
    """How many earlier turns are left out."""

    @property
    def messages(self) -> list[ModelMessage]:
        return [message for turn in self.turns for message in turn]


class TurnLog(Protocol):
    """Where a thread keeps its turns."""

    async def read(self) -> History:
        """The turns within the thread's window."""

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        """Add one turn, whole or not at all."""


class InMemoryLog:
    """A `TurnLog` that lasts as long as its thread."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    async def read(self) -> History:
        return History(tuple(self._turns))

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        self._turns.append(tuple(messages))
