"""Stored answers, by the key of their request."""

from __future__ import annotations

from sqlalchemy import Connection, bindparam, select, text

from endturn.store.database import open_database
from endturn.store.schema import cache

_READ = select(cache.c.answer).where(cache.c.key == bindparam("key"))
# The same on both databases. SQLAlchemy's own upsert is compiled anew at each use.
_WRITE = text(
    "INSERT INTO endturn_cache (key, answer) VALUES (:key, :answer) "
    "ON CONFLICT (key) DO UPDATE SET answer = excluded.answer"
)


async def read(location: str, key: str) -> str | None:
    """The JSON text under `key`. None if there is none, or if what is there is not text."""

    def work(connection: Connection) -> str | None:
        answer = connection.scalar(_READ, {"key": key})
        return answer if isinstance(answer, str) else None

    return await open_database(location).read(work)


async def write(location: str, key: str, answer: str) -> None:
    """Keep the JSON text `answer` under `key`."""
    # No database takes a lone surrogate. This gives its JSON escape.
    storable = answer.encode(errors="backslashreplace").decode()

    def work(connection: Connection) -> None:
        connection.execute(_WRITE, {"key": key, "answer": storable})

    await open_database(location).write(work)
