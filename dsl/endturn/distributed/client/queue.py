"""What a caller does in the database.

It uses only `DBOSClient`. `DBOS` itself is one to a process, and the application may have its own.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from hashlib import sha256
from typing import Any, Self

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import text

from endturn.distributed import worker_table
from endturn.distributed.postgres import APPLICATION, FORMAT, SCHEMA, WORKFLOW, Database

_MOST_IDS_A_STATEMENT = 5000


def prefix_of(run_id: str) -> str:
    return f"{sha256(run_id.encode()).hexdigest()[:16]}-"


class QueueClient:
    """A caller's connection to the queue."""

    def __init__(self, database: Database) -> None:
        self._engine = database.new_engine(pool_size=1)
        self._dbos = DBOSClient(
            system_database_engine=self._engine,
            dbos_system_schema=SCHEMA,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
            lazy=True,
        )
        self._has_tables = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dbos.destroy()
        self._engine.dispose()

    def has_tables(self) -> bool:
        """The first worker makes them."""
        if not self._has_tables:
            with self._engine.connect() as connection:
                self._has_tables = worker_table.exists(connection)
        return self._has_tables

    def live_workers(self, queue: str) -> list[worker_table.WorkerInfo]:
        with self._engine.connect() as connection:
            return worker_table.alive(connection, queue)

    def enqueue(self, queue: str, rows: Mapping[str, str]) -> None:
        """By id. A row whose id is already there is left as it is."""
        with self._engine.begin() as connection:
            for row_id, row in rows.items():
                options = EnqueueOptions(
                    workflow_name=WORKFLOW, queue_name=queue, workflow_id=row_id, app_version=FORMAT
                )
                self._dbos.enqueue_in_transaction(connection, options, row)

    def statuses(self, ids: Collection[str]) -> dict[str, str]:
        """Of those that exist. `list_workflows` would build a whole record for each of thousands."""
        if not (ids and self.has_tables()):
            return {}
        statement = f"""
            SELECT json_object_agg(workflow_uuid, status) FROM {SCHEMA}.workflow_status
            WHERE workflow_uuid = ANY(string_to_array(:ids, ','))
        """
        with self._engine.connect() as connection:
            return connection.scalar(text(statement), {"ids": ",".join(ids)}) or {}

    def outcomes(self, ids: list[str]) -> dict[str, dict[str, Any]]:
        found = self._dbos.list_workflows(workflow_ids=ids, load_input=False) if ids else []
        return {each.workflow_id: json.loads(each.output) for each in found if each.output}

    def cancel(self, ids: list[str]) -> None:
        if ids:
            self._dbos.cancel_workflows(ids)

    def delete(self, ids: list[str]) -> None:
        for start in range(0, len(ids), _MOST_IDS_A_STATEMENT):
            self._dbos.delete_workflows(ids[start : start + _MOST_IDS_A_STATEMENT])

    def delete_all(self, prefix: str) -> int:
        deleted = 0
        while self.has_tables() and (
            found := self._dbos.list_workflows(
                workflow_id_prefix=prefix, load_input=False, load_output=False, limit=_MOST_IDS_A_STATEMENT
            )
        ):
            self.delete([each.workflow_id for each in found])
            deleted += len(found)
        return deleted
