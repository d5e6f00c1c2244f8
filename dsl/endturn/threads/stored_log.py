"""The turns of a thread that is kept in a store."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter
from sqlalchemy import Connection

from endturn.errors import TaskDefinitionError
from endturn.store import turns
from endturn.store.database import open_database, to_completion
from endturn.text import one_line
from endturn.threads.log import History, Turn


class StoredLog:
    """A `TurnLog` in a store. It parses each turn once."""

    def __init__(self, location: str, thread_id: str) -> None:
        self._database = open_database(location)
        self._thread_id = thread_id
        self._turns: list[Turn] = []

    async def read(self) -> History:
        return await to_completion(self._database.submit(self._catch_up))

    def _catch_up(self, connection: Connection) -> History:
        for turn in turns.read_after(connection, self._thread_id, len(self._turns)):
            self._turns.append(ModelMessagesTypeAdapter.validate_json(turn))
        return History(tuple(self._turns))

    async def append(self, messages: Sequence[ModelMessage]) -> None:
        turn = _as_readable_json(list(messages))
        work = partial(turns.append, thread_id=self._thread_id, messages=turn)
        await to_completion(self._database.submit(work))


def _as_readable_json(messages: list[ModelMessage]) -> str:
    """One turn that cannot be read back would make the whole thread unreadable."""
    try:
        turn = ModelMessagesTypeAdapter.dump_json(messages, warnings=False)
        ModelMessagesTypeAdapter.validate_json(turn)
    except ValueError as error:
        raise TaskDefinitionError(f"These messages cannot be stored: {one_line(str(error), 300)}") from None
    return turn.decode()
