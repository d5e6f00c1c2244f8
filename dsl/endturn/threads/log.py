"""The turns of a thread, as the engine reads and extends them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

from endturn.sync import ProcessLock
from endturn.threads.paused import PausedTurn

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

Turn: TypeAlias = "Sequence[ModelMessage]"
"""The messages that one call, or one `add_messages`, appended."""


class History(NamedTuple):
    """The turns that a call may send, oldest first."""

    turns: Sequence[Turn] = ()
    omitted: int = 0
    """How many earlier turns are left out."""
    paused: Sequence[PausedTurn] = ()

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

    async def append(self, turn: Turn | PausedTurn) -> None:
        """Add one turn, whole or not at all."""

    async def replace(self, paused: PausedTurn, turn: Turn | PausedTurn) -> bool:
        """Remove a paused turn and add `turn`, in one step. Of all who try, in any process, one gets True."""

    async def delete(self) -> None:
        """Remove every turn."""


_lock = ProcessLock()


class InMemoryLog:
    """A `TurnLog` that lasts as long as its thread."""

    def __init__(self, window: int | None) -> None:
        self._window = window
        self._turns: list[Turn] = []
        self._paused: dict[str, PausedTurn] = {}

    async def read(self) -> History:
        return self._snapshot(self._window)

    async def read_all(self) -> History:
        return self._snapshot(None)

    def _snapshot(self, window: int | None) -> History:
        with _lock:
            history = History(self._turns).last(window)
            return History(tuple(history.turns), history.omitted, tuple(self._paused.values()))

    async def append(self, turn: Turn | PausedTurn) -> None:
        with _lock:
            self._add(turn)

    async def replace(self, paused: PausedTurn, turn: Turn | PausedTurn) -> bool:
        with _lock:
            if self._paused.pop(paused.id, None) is None:
                return False
            self._add(turn)
            return True

    def _add(self, turn: Turn | PausedTurn) -> None:
        if isinstance(turn, PausedTurn):
            self._paused[turn.id] = turn
        else:
            self._turns.append(tuple(turn))

    async def delete(self) -> None:
        with _lock:
            self._turns.clear()
            self._paused.clear()
