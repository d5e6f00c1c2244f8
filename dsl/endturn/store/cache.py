"""Stored answers, by the key of their request."""

from __future__ import annotations

from sqlalchemy import Connection, bindparam, select, text

from endturn.store.database import open_database, to_completion
from endturn.store.schema import cache

_READ = select(cache.c.answer).where(cache.c.key == bindparam("key"))
# The same on both databases. SQLAlchemy's own upsert is compiled anew at each use.
_WRITE = text(
    "INSERT INTO endturn_cache (key, answer) VALUES (:key, :answer) "
    "ON CONFLICT (key) DO UPDATE SET answer = excluded.answer"
)


async def read(location: str, key: str) -> str | None:
    def work(connection: Connection) -> str | None:
        answer: str | None = connection.scalar(_READ, {"key": key})
        return answer

    return await to_completion(open_database(location).submit(work))


async def write(location: str, key: str, answer: str) -> None:
    def work(connection: Connection) -> None:
        connection.execute(_WRITE, {"key": key, "answer": answer})

    await to_completion(open_database(location).submit(work))
