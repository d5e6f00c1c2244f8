"""Which workers are alive, and what each can run.

A worker holds an advisory lock for as long as its session lasts, so PostgreSQL itself tells of its death.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from sqlalchemy import Connection, text

from endturn.distributed.postgres import SCHEMA

_TABLE = f"{SCHEMA}.workers"
_CREATION_LOCK = 0x656E647475726F
_HELD_LOCKS = """
    SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class WorkerInfo(NamedTuple):
    """What a worker tells callers about itself."""

    id: str
    fingerprints: dict[str, list[str]]
    slots: int
    """How many rows it runs at once. 0 while it finishes its last ones."""
    default_model: str | None
    """Its `ENDTURN_MODEL`. Workers of version 0.1 do not tell."""


def create(connection: Connection) -> None:
    connection.execute(text(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"))
    if not exists(connection):
        columns = "id text PRIMARY KEY, lock bigint, queue text, fingerprints json, slots integer"
        connection.execute(text(f"CREATE TABLE {_TABLE} ({columns})"))
    connection.execute(text(f"ALTER TABLE {_TABLE} ADD COLUMN IF NOT EXISTS default_model text"))


def exists(connection: Connection) -> bool:
    return connection.scalar(text(f"SELECT to_regclass('{_TABLE}')")) is not None


def take_lock(connection: Connection, lock: int) -> None:
    # It ends the session of a host that is lost or frozen, whose socket nobody closes.
    connection.execute(text("SET idle_session_timeout = '20s'"))
    connection.execute(text("SELECT pg_advisory_lock(:lock)"), {"lock": lock})
    connection.execute(text(f"DELETE FROM {_TABLE} WHERE lock NOT IN ({_HELD_LOCKS})"))


def enrol(connection: Connection, worker: WorkerInfo, queue: str, lock: int) -> None:
    statement = f"""
        INSERT INTO {_TABLE} VALUES (:id, :lock, :queue, :fingerprints, :slots, :default_model)
        ON CONFLICT (id) DO UPDATE SET slots = excluded.slots
    """
    row = {**worker._asdict(), "fingerprints": json.dumps(worker.fingerprints), "queue": queue, "lock": lock}
    connection.execute(text(statement), row)


def alive(connection: Connection, queue: str) -> list[WorkerInfo]:
    if not exists(connection):
        return []
    # Through JSON, since a table that version 0.1 made has no such column.
    statement = f"""
        SELECT id, fingerprints, slots, to_json(worker) ->> 'default_model' FROM {_TABLE} worker
        WHERE queue = :queue AND lock IN ({_HELD_LOCKS})
    """
    return [WorkerInfo(*row) for row in connection.execute(text(statement), {"queue": queue})]


def alive_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(text(f"SELECT id FROM {_TABLE} WHERE lock IN ({_HELD_LOCKS})")))


def owners_of_rows(connection: Connection, queue: str) -> set[str]:
    """The workers, alive or not, that have taken a row and not finished it."""
    statement = f"""
        SELECT DISTINCT executor_id FROM {SCHEMA}.workflow_status
        WHERE queue_name = :queue AND status = 'PENDING'
    """
    return set(connection.scalars(text(statement), {"queue": queue}))
