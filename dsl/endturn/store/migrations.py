"""Creating a store's tables, and bringing those of an earlier format up to date."""

from __future__ import annotations

from sqlalchemy import Connection, inspect, select

from endturn.errors import SetupError
from endturn.store import memories
from endturn.store.backend import Backend
from endturn.store.schema import FORMAT_VERSION, format_table, metadata

_DROP_FULL_TEXT_INDEX = {
    "sqlite": [
        "DROP TRIGGER endturn_memory_added",
        "DROP TRIGGER endturn_memory_deleted",
        "DROP TABLE endturn_memory_words",
    ],
    "postgresql": ["DROP INDEX endturn_memory_words"],
}


def stored_format(connection: Connection, backend: Backend) -> int | None:
    """The store's format, or None if there is no store yet. One that we cannot read raises `SetupError`."""
    if not inspect(connection).has_table(format_table.name):
        return None
    version: int | None = connection.scalar(select(format_table.c.version))
    if version not in range(1, FORMAT_VERSION + 1):
        raise SetupError(
            f"The store {backend.name} has format {version}, and this version of endturn reads formats up to "
            f"{FORMAT_VERSION}. Upgrade endturn. The store was not changed."
        )
    return version


def create_or_migrate(connection: Connection, backend: Backend) -> None:
    """Give the store the current format, in one transaction."""
    backend.lock_schema(connection)
    version = stored_format(connection, backend)  # another process may have been first
    if version is None:
        backend.prepare_empty(connection)
        metadata.create_all(connection)
        connection.execute(format_table.insert().values(version=FORMAT_VERSION))
    elif version == 1:
        _from_format_1(connection)
        connection.execute(format_table.update().values(version=FORMAT_VERSION))
    connection.commit()


def _from_format_1(connection: Connection) -> None:
    for statement in _DROP_FULL_TEXT_INDEX[connection.dialect.name]:
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql("ALTER TABLE endturn_memories DROP COLUMN words")
    connection.exec_driver_sql("ALTER TABLE endturn_turns ADD COLUMN nonce BIGINT")
    metadata.create_all(connection)
    memories.index_all(connection)
