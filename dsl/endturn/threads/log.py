"""The turns of a thread, as the engine reads and extends them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

from endturn.sync import ProcessLock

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

    def last(self, count: int | None) -> History:
        """This history with at most `count` turns."""
        if count is None or count >= len(self.turns):
            return self
        dropped = len(self.turns) - count
        return self._replace(turns=self.turns[dropped:], omitted=self.omitted + dropped)


class TurnLog(Protocol):
    """Where a thread keeps its turns."""

    async def read(self) -> History:
        """The turns within the thread's window."""

    async def read_all(self) -> History:
        """Every turn."""

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        """Add one turn, whole or not at all."""

    async def delete(self) -> None:
        """Remove every turn."""


_lock = ProcessLock()


class InMemoryLog:
    """A `TurnLog` that lasts as long as its thread."""

    def __init__(self, window: int | None) -> None:
        self._window = window
        self._turns: list[Turn] = []

    async def read(self) -> History:
        with _lock:
            turns, omitted = History(self._turns).last(self._window)
            return History(tuple(turns), omitted)

    async def read_all(self) -> History:
        return History(tuple(self._turns))

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        with _lock:
            self._turns.append(tuple(messages))

    async def delete(self) -> None:
        with _lock:
            self._turns.clear()
