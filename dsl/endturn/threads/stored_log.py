"""The turns of a thread that is kept in a store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import Connection

from endturn.errors import SetupError
from endturn.store import turns
from endturn.store.database import Work, open_database
from endturn.store.turns import StoredTurn
from endturn.threads import codec
from endturn.threads.log import History, Turn
from endturn.threads.paused import PausedTurn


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
        return await self._read_with_paused(self._catch_up)

    async def _read_with_paused(self, read_turns: Callable[[Connection], History]) -> History:
        def work(connection: Connection) -> History:
            # In this order, a paused turn that ends meanwhile is not missed.
            states = turns.read_paused(connection, self._thread_id)
            return read_turns(connection)._replace(paused=tuple(map(self._parsed_paused, states)))

        return await self._database.read(work)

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
        return await self._read_with_paused(
            lambda connection: self._history_of(turns.read(connection, self._thread_id, 1, None))
        )

    def _history_of(self, rows: Sequence[StoredTurn]) -> History:
        if not rows:
            return History()
        return History(tuple(map(self._parsed, rows)), omitted=rows[0].position - 1)

    def _parsed(self, row: StoredTurn) -> Turn:
        try:
            return codec.load_turn(row.messages)
        except ValueError:
            raise self._damaged(f"Turn {row.position}") from None

    def _parsed_paused(self, state: str) -> PausedTurn:
        try:
            return codec.load_paused(state)
        except (ValueError, LookupError, TypeError):
            raise self._damaged("A paused turn") from None

    def _damaged(self, what: str) -> SetupError:
        return SetupError(
            f"{what} of the thread {self._thread_id!r} in {self._database.name} is damaged, "
            "or was written with a newer pydantic-ai."
        )

    async def append(self, turn: Turn | PausedTurn) -> None:
        await self._database.write(self._adding(turn))

    async def replace(self, paused: PausedTurn, turn: Turn | PausedTurn) -> bool:
        add = self._adding(turn)

        def work(connection: Connection) -> bool:
            was_there = turns.remove_paused(connection, self._thread_id, paused.id)
            if was_there:
                add(connection)
            return was_there

        # If a power cut undid this, a call that has run could be approved again.
        return await self._database.write_durably(work)

    def _adding(self, turn: Turn | PausedTurn) -> Work[None]:
        if isinstance(turn, PausedTurn):
            state = codec.dump_paused(turn)
            return partial(turns.add_paused, thread_id=self._thread_id, paused_id=turn.id, state=state)
        return partial(turns.append, thread_id=self._thread_id, messages=codec.dump_turn(turn))

    async def delete(self) -> None:
        def work(connection: Connection) -> None:
            turns.delete(connection, self._thread_id)
            self._known = History()
            self._newest = None

        await self._database.erase(work)
