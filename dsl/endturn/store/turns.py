"""The stored turns of a thread."""

from __future__ import annotations

from sqlalchemy import Connection, select, text

from endturn.store.schema import turns

# The counter's row stays locked until commit, so turns become visible in the order of their positions.
_NEXT_POSITION = text(
    "INSERT INTO endturn_threads (id, turns) VALUES (:id, 1) "
    "ON CONFLICT (id) DO UPDATE SET turns = endturn_threads.turns + 1 RETURNING turns"
)


def append(connection: Connection, thread_id: str, messages: str) -> None:
    position = connection.scalar(_NEXT_POSITION, {"id": thread_id})
    connection.execute(turns.insert(), {"thread_id": thread_id, "position": position, "messages": messages})


def read_after(connection: Connection, thread_id: str, known: int) -> list[str]:
    query = select(turns.c.messages).where(turns.c.thread_id == thread_id, turns.c.position > known)
    return list(connection.scalars(query.order_by(turns.c.position)))
