"""The turns of a thread that is kept in a store."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter
from sqlalchemy import Connection

from endturn.errors import SetupError, TaskDefinitionError
from endturn.store import turns
from endturn.store.database import open_database
from endturn.store.turns import StoredTurn
from endturn.text import one_line
from endturn.threads.log import History, Turn


class StoredLog:
    """A `TurnLog` in a store. It remembers the turns within the window, so as to parse each once."""

    def __init__(self, location: str, thread_id: str, window: int | None) -> None:
        self._database = open_database(location)
        self._thread_id = thread_id
        self._window = window
        # Only the store's thread touches these two.
        self._known = History()
        self._newest: StoredTurn | None = None

    async def read(self) -> History:
        return await self._database.read(self._catch_up)

    def _catch_up(self, connection: Connection) -> History:
        start = self._newest.position if self._newest else 1
        rows = turns.read(connection, self._thread_id, start, self._window)
        if rows and rows[0] == self._newest:
            added = map(self._parsed, rows[1:])
            self._known = History((*self._known.turns, *added), self._known.omitted).last(self._window)
        else:
            if self._newest:  # it has left the window, or was deleted
                rows = turns.read(connection, self._thread_id, 1, self._window)
            self._known = self._history_of(rows)
        self._newest = rows[-1] if rows else None
        return self._known

    async def read_all(self) -> History:
        if self._window is None:
            return await self.read()
        return await self._database.read(
            lambda connection: self._history_of(turns.read(connection, self._thread_id, 1, None))
        )

    def _history_of(self, rows: Sequence[StoredTurn]) -> History:
        if not rows:
            return History()
        return History(tuple(map(self._parsed, rows)), omitted=rows[0].position - 1)

    def _parsed(self, row: StoredTurn) -> Turn:
        try:
            return ModelMessagesTypeAdapter.validate_json(row.messages)
        except ValueError:
            raise SetupError(
                f"Turn {row.position} of the thread {self._thread_id!r} in {self._database.name} is damaged, "
                "or was written with a newer pydantic-ai."
            ) from None

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        turn = _as_readable_json(list(messages))
        await self._database.write(partial(turns.append, thread_id=self._thread_id, messages=turn))

    async def delete(self) -> None:
        def work(connection: Connection) -> None:
            turns.delete(connection, self._thread_id)
            self._known = History()
            self._newest = None

        await self._database.erase(work)


def _as_readable_json(messages: list[ModelMessage]) -> str:
    """One turn that cannot be read back would make the whole thread unreadable."""
    try:
        turn = ModelMessagesTypeAdapter.dump_json(messages, warnings=False)
        ModelMessagesTypeAdapter.validate_json(turn)
    except ValueError as error:
        raise TaskDefinitionError(f"These messages cannot be stored: {one_line(str(error), 300)}") from None
    return turn.decode()
