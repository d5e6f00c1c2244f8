"""Opening a store, and running work on it."""

from __future__ import annotations

import asyncio
import os
import sqlite3
import time
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, inspect, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from endturn.errors import SetupError
from endturn.store.schema import FORMAT_VERSION, FULL_TEXT_INDEX, format_table, metadata
from endturn.sync import ProcessLock, after_fork
from endturn.text import one_line

T = TypeVar("T")

_SECONDS_TO_WAIT_FOR_LOCK = 60
_SECONDS_TO_CONNECT = 5
_CREATION_LOCK = 0x656E647475726E


class Database:
    """One store. All its work runs in order on one thread, so callers never lock each other out."""

    _engine: Engine | None = None

    def __init__(self, location: str | None) -> None:
        self._url = _url_of(location)
        on_disk = self._url.drivername == "sqlite" and self._url.database
        self._path = Path(on_disk) if on_disk else None
        self.name = str(self._path or self._url.set(query={}).render_as_string(hide_password=True))
        self._pid = 0

    def submit(self, work: Callable[[Connection], T]) -> Future[T]:
        """Run `work` in a transaction."""
        with _lock:
            if self._pid != os.getpid():
                self._pid, self._worker = os.getpid(), ThreadPoolExecutor(1, "endturn-store")
                if self._path or self._url.drivername != "sqlite":
                    self._engine = None  # a forked child must not use its parent's connection
        return self._worker.submit(self._transact, work)

    def _transact(self, work: Callable[[Connection], T]) -> T:
        try:
            if self._engine is None or (self._path and not self._path.exists()):
                self._engine = self._open()
                weakref.finalize(self, _close, self._engine, self._pid)
            with self._engine.begin() as connection:
                return work(connection)
        except (DBAPIError, OSError) as error:
            reason = one_line(str(getattr(error, "orig", error)), 300)
            for secret in filter(None, [self._url.password, self._url.query.get("password")]):
                reason = reason.replace(str(secret), "***")
            raise SetupError(f"The store {self.name} cannot be used: {reason}") from None

    def _open(self) -> Engine:
        if self._url.drivername == "sqlite":
            if self._path and not self._path.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
            elif self._path and self._path.stat().st_size == 1:  # SQLite would take it for empty
                raise OSError("file is not a database")
            arguments = {"timeout": _SECONDS_TO_WAIT_FOR_LOCK, "check_same_thread": False}
            engine = create_engine(self._url, poolclass=StaticPool, connect_args=arguments)
        else:
            try:
                arguments = {"connect_timeout": _SECONDS_TO_CONNECT}
                engine = create_engine(self._url, pool_pre_ping=True, connect_args=arguments)
            except ImportError:
                raise SetupError("PostgreSQL needs a driver: install endturn's `postgres` extra.") from None
        try:
            with engine.connect() as connection:
                self._check_or_create(connection)
                if self._path:
                    _use_write_ahead_log(connection)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def _check_or_create(self, connection: Connection) -> None:
        on_sqlite = connection.dialect.name == "sqlite"
        exclusive = "BEGIN IMMEDIATE" if on_sqlite else f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"
        connection.exec_driver_sql(exclusive)
        tables = inspect(connection).get_table_names()
        if format_table.name in tables:
            version = connection.scalar(select(format_table.c.version))
            if version != FORMAT_VERSION:
                raise SetupError(
                    f"The store {self.name} has format {version}, and this version of endturn reads format "
                    f"{FORMAT_VERSION}. Upgrade endturn. The store was not changed."
                )
        elif tables and on_sqlite:
            raise SetupError(f"{self.name} is a database, but no endturn store. Choose another file.")
        else:
            metadata.create_all(connection)
            for statement in FULL_TEXT_INDEX[connection.dialect.name]:
                connection.exec_driver_sql(statement)
            connection.execute(format_table.insert().values(version=FORMAT_VERSION))
        connection.commit()


def _close(engine: Engine, owner: int) -> None:
    if owner == os.getpid():
        engine.dispose()


def _use_write_ahead_log(connection: Connection) -> None:
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_LOCK
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            break
        except DBAPIError as error:
            # SQLite does not wait for this lock as it does for others.
            busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            if not busy or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.exec_driver_sql("PRAGMA synchronous=NORMAL")


def _url_of(location: str | None) -> URL:
    if location is None or "://" not in location:
        return URL.create("sqlite", database=location)
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise SetupError(
            "The store's URL is malformed. Write postgresql://user:password@host/name."
        ) from None
    backend = url.get_backend_name()
    if backend not in ("sqlite", "postgres", "postgresql"):
        raise SetupError(f"A store is a file path or a postgresql:// URL. {backend}:// is neither.")
    if backend == "sqlite":
        return URL.create("sqlite", database=None if url.database == ":memory:" else url.database)
    return url.set(drivername="postgresql+psycopg")


_lock = ProcessLock()
_open: weakref.WeakValueDictionary[str, Database] = weakref.WeakValueDictionary()
_of_parents: list[Database] = []
after_fork(lambda: _of_parents.extend(_open.values()))


@lru_cache(maxsize=8)  # keeps a cache open between calls, which hold no reference to it
def open_database(location: str) -> Database:
    with _lock:
        return _open.setdefault(location, Database(location))


def to_completion(work: Future[T]) -> Awaitable[T]:
    """Await a store's work. Cancelling the wait leaves it running, so a write is never lost."""
    return asyncio.shield(asyncio.wrap_future(work))
