"""The jobs under way at providers' batch services, and the rows that each is answering."""

from __future__ import annotations

import json
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, exists, select, text

from endturn.store.database import open_database
from endturn.store.schema import FORMAT, batch_jobs, batch_rows

# The keys go as one JSON array, which is many times faster than a statement for each.
_KEYS = {"sqlite": "json_each(:keys)", "postgresql": "json_array_elements_text(CAST(:keys AS json))"}
_ADD_ROWS = {
    dialect: text(
        f"INSERT INTO endturn_batch_rows (key, job_id) SELECT value, :job_id FROM {keys} WHERE true "
        "ON CONFLICT (key) DO UPDATE SET job_id = excluded.job_id"
    )
    for dialect, keys in _KEYS.items()
}
_FORGET_ROWS = {
    dialect: text(f"DELETE FROM endturn_batch_rows WHERE key IN (SELECT value FROM {keys})")
    for dialect, keys in _KEYS.items()
}
_FORGET_EMPTY_JOBS = batch_jobs.delete().where(~exists().where(batch_rows.c.job_id == batch_jobs.c.id))
_JOB_OF = select(batch_rows.c.job_id).where(batch_rows.c.key == bindparam("key"))


async def add_job(location: str, handle: str, keys: Iterable[str]) -> int:
    """Keep a job's handle, as JSON text, with the keys of its requests, and return the job's id.

    A key belongs to the job that it was last added with.
    """
    rows = json.dumps(sorted(set(keys)))  # in one order, so that two processes cannot deadlock

    def work(connection: Connection) -> int:
        added = connection.execute(batch_jobs.insert().returning(batch_jobs.c.id), {"handle": handle})
        job_id: int = added.scalar_one()
        connection.execute(_ADD_ROWS[connection.dialect.name], {"job_id": job_id, "keys": rows})
        return job_id

    return await open_database(location).write_durably(work)


async def job_of(location: str, key: str) -> int | None:
    """The id of the job that is answering this key, if any is."""

    def work(connection: Connection) -> int | None:
        if connection.info[FORMAT] == 1:
            return None
        job_id: int | None = connection.scalar(_JOB_OF, {"key": key})
        return job_id

    return await open_database(location).read(work)


async def handle_of(location: str, job_id: int) -> str | None:
    """A job's handle, or None if it has been forgotten."""

    def work(connection: Connection) -> str | None:
        handle: str | None = connection.scalar(select(batch_jobs.c.handle).where(batch_jobs.c.id == job_id))
        return handle

    return await open_database(location).read(work)


async def forget_rows(location: str, keys: Iterable[str]) -> None:
    """Remove these keys, and any job that is left with none."""
    rows = json.dumps(sorted(set(keys)))

    def work(connection: Connection) -> None:
        connection.execute(_FORGET_ROWS[connection.dialect.name], {"keys": rows})
        connection.execute(_FORGET_EMPTY_JOBS)

    await open_database(location).write(work)
