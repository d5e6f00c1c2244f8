"""The stored turns of a thread."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, text

from endturn.store.schema import FORMAT, paused_turns, threads, turns

_MOST_TURNS = 2**31 - 1

# The counter's row stays locked until commit, so turns become visible in the order of their positions.
_NEXT_POSITION = text(
    "INSERT INTO endturn_threads (id, turns) VALUES (:id, 1) "
    "ON CONFLICT (id) DO UPDATE SET turns = endturn_threads.turns + 1 RETURNING turns"
)
# With a single lower bound both databases seek in the index, however long the thread.
_READ = {
    version: text(
        f"SELECT position, {nonce}, messages FROM endturn_turns WHERE thread_id = :id AND position >= ("
        "SELECT CASE WHEN turns - :window < :start THEN :start ELSE turns - :window + 1 END "
        "FROM endturn_threads WHERE id = :id) ORDER BY position"
    )
    for version, nonce in [(1, "NULL"), (2, "nonce")]
}
_READ_PAUSED = text("SELECT state FROM endturn_paused_turns WHERE thread_id = :id ORDER BY id")


class StoredTurn(NamedTuple):
    """A turn as it is stored. Positions count from 1, with no gaps."""

    position: int
    nonce: int | None
    messages: str


def append(connection: Connection, thread_id: str, messages: str) -> None:
    position = connection.scalar(_NEXT_POSITION, {"id": thread_id})
    turn = StoredTurn(position, secrets.randbits(63), messages)
    connection.execute(turns.insert(), {"thread_id": thread_id, **turn._asdict()})


def read(connection: Connection, thread_id: str, start: int, window: int | None) -> list[StoredTurn]:
    """Those of the last `window` turns that are at position `start` or later."""
    arguments = {"id": thread_id, "start": start, "window": min(window or _MOST_TURNS, _MOST_TURNS)}
    rows = connection.execute(_READ[connection.info[FORMAT]], arguments).all()
    return [StoredTurn(*row) for row in rows]


def add_paused(connection: Connection, thread_id: str, paused_id: str, state: str) -> None:
    connection.execute(paused_turns.insert(), {"thread_id": thread_id, "id": paused_id, "state": state})


def read_paused(connection: Connection, thread_id: str) -> Sequence[str]:
    if connection.info[FORMAT] == 1:
        return ()
    return connection.scalars(_READ_PAUSED, {"id": thread_id}).all()


def remove_paused(connection: Connection, thread_id: str, paused_id: str) -> bool:
    matching = (paused_turns.c.thread_id == thread_id) & (paused_turns.c.id == paused_id)
    return connection.execute(paused_turns.delete().where(matching)).rowcount > 0


def delete(connection: Connection, thread_id: str) -> None:
    connection.execute(paused_turns.delete().where(paused_turns.c.thread_id == thread_id))
    # The counter goes before the turns: its lock keeps a new turn from coming in between.
    if connection.execute(threads.delete().where(threads.c.id == thread_id)).rowcount:
        connection.execute(turns.delete().where(turns.c.thread_id == thread_id))
