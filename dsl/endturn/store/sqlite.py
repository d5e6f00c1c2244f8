"""A store in SQLite: in a file that processes share, or in memory."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, StaticPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from endturn.errors import SetupError
from endturn.store.backend import Backend

_SECONDS_TO_WAIT_FOR_LOCK = 60


class SqliteInMemory(Backend):
    """A store that lasts as long as its connection."""

    name = ":memory:"
    lives_in_connection = True

    def connect(self) -> Engine:
        return _new_engine("file::memory:")

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


class SqliteFile(Backend):
    """A store in a file, with a write-ahead log."""

    def __init__(self, path: str) -> None:
        self.name = path
        self._path = Path(os.path.realpath(path))  # SQLite keeps its log beside a link's target
        self._log = Path(f"{self._path}-wal")
        self._writable = True
        self._opened: tuple[int, ...] | None = None

    def connect(self) -> Engine:
        if not self._path.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        elif self._path.stat().st_size == 1:  # SQLite would take it for empty
            raise OSError("file is not a database")
        has_log = self._log.exists()
        self._writable = os.access(self._path, os.W_OK) and (has_log or os.access(self._path.parent, os.W_OK))
        self._opened = self._identity()
        if self._writable:
            return _new_engine(self._path.as_uri())
        if has_log:
            return _new_engine(f"{self._path.as_uri()}?mode=ro")
        # Even a reader would otherwise create the log.
        return _new_engine(f"{self._path.as_uri()}?immutable=1")

    def _identity(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        if self._writable:
            return status.st_dev, status.st_ino
        return status.st_dev, status.st_ino, status.st_mtime_ns, self._log.exists()

    def is_stale(self) -> bool:
        return self._identity() != self._opened

    def release(self, engine: Engine) -> None:
        if self._writable and self.is_stale():
            # The log belongs to the file that was moved away, and would corrupt one put in its place.
            with suppress(DBAPIError), engine.connect() as connection:
                _empty_log(connection)
        engine.dispose()

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def prepare_empty(self, connection: Connection) -> None:
        if inspect(connection).get_table_names():
            raise SetupError(f"{self.name} is a database, but no endturn store. Choose another file.")
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            # The log's index may be that of a deleted store, which other processes still have open.
            Path(f"{self._path}-shm").unlink(missing_ok=True)

    def configure(self, connection: Connection) -> None:
        if not self._writable:
            return
        for _ in self._attempts("another program keeps it locked"):
            try:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
                break
            except DBAPIError as error:
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    raise
        connection.exec_driver_sql("PRAGMA synchronous=NORMAL")

    @contextmanager
    def durable(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql("PRAGMA synchronous=FULL")
        try:
            yield
        finally:
            connection.rollback()  # the setting cannot change in a transaction
            connection.exec_driver_sql("PRAGMA synchronous=NORMAL")

    def erase_deleted(self, connection: Connection) -> None:
        # `secure_delete` misses the copy that a row can leave when it moves between pages, which may be
        # anywhere in the file. Only rewriting the file removes that.
        try:
            connection.exec_driver_sql("VACUUM")
            for _ in self._attempts("another program is reading it"):
                if _empty_log(connection):
                    break
        except (DBAPIError, TimeoutError) as error:
            raise SetupError(
                f"What was deleted is not yet erased from {self.name}: {self.reason(error)}. "
                "Delete it again to erase it."
            ) from None

    def _attempts(self, failure: str) -> Iterator[None]:
        """Paces retries for the locks that SQLite does not wait for by itself."""
        deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_LOCK
        while time.monotonic() < deadline:
            yield
            time.sleep(0.01)
        raise TimeoutError(failure)


def _new_engine(uri: str) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, timeout=_SECONDS_TO_WAIT_FOR_LOCK, check_same_thread=False, uri=True
        )
        connection.text_factory = _text_or_bytes
        connection.execute("PRAGMA secure_delete=ON").close()
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=StaticPool, hide_parameters=True)


def _text_or_bytes(stored: bytes) -> str | bytes:
    """Damaged text stays bytes, so that it fails its own row and not the statement."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def _empty_log(connection: Connection) -> bool:
    """Move the log's pages into the file. False if another connection was in the way."""
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
