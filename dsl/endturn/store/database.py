"""Opening a store, and running work on it."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeAlias, TypeVar

from sqlalchemy import Connection

from endturn.errors import SetupError
from endturn.store.backend import Backend, parse_url
from endturn.store.connection import StoreConnection
from endturn.store.postgres import SCHEMES, Postgres
from endturn.store.sqlite import SqliteFile, SqliteInMemory
from endturn.sync import PerProcess, ProcessLock

T = TypeVar("T")
Work: TypeAlias = Callable[[Connection], T]


class Database:
    """One store. All its work runs in order on one thread, so callers never lock each other out.

    Each piece of work is one transaction. Cancelling the wait leaves it running, so a write is never lost.
    """

    def __init__(self, location: str) -> None:
        self._location = location
        backend = _backend_at(location)
        self.name = backend.name
        self._backend = backend
        self._connection = StoreConnection(backend)
        self._worker = PerProcess(lambda: ThreadPoolExecutor(1, "endturn-store"))
        self._has_traces = False  # only the store's thread touches this
        weakref.finalize(self, self._connection.discard)

    def __reduce__(self) -> tuple[Callable[[str], Database], tuple[str]]:
        """Another process opens the same store."""
        if self._backend.lives_in_connection:
            raise TypeError("What is kept in memory cannot be pickled. Give it a store.")
        return open_database, (self._location,)

    def read(self, work: Work[T]) -> Awaitable[T]:
        """Run `work`, which must also cope with the earlier formats."""

        def job() -> T:
            with self._connection.use(writing=False) as connection:
                return _committed(work, connection)

        return self._submit(job)

    def write(self, work: Work[T]) -> Awaitable[T]:
        """Run `work`. Its changes survive the death of the process."""

        def job() -> T:
            with self._connection.use(writing=True) as connection:
                return _committed(work, connection)

        return self._submit(job)

    def write_durably(self, work: Work[T]) -> Awaitable[T]:
        """Run `work`. Its changes survive a power cut too, which is slower."""

        def job() -> T:
            with self._connection.use(writing=True) as connection, self._backend.durable(connection):
                return _committed(work, connection)

        return self._submit(job)

    def erase(self, work: Work[T]) -> Awaitable[T]:
        """Run `work`, and remove the traces of the rows that it deleted.

        That may take as long as copying the store, so deletions that are made at once share it.
        """

        def delete(connection: Connection) -> T:
            self._has_traces = True
            return work(connection)

        def remove_traces() -> None:
            if self._has_traces:
                with self._connection.use(writing=True) as connection:
                    self._backend.erase_deleted(connection)
                self._has_traces = False

        async def both() -> T:
            result = await self.write(delete)
            await self._submit(remove_traces)
            return result

        return asyncio.shield(both())

    def _submit(self, job: Callable[[], T]) -> Awaitable[T]:
        return asyncio.shield(asyncio.wrap_future(self._worker.get().submit(job)))


def _committed(work: Work[T], connection: Connection) -> T:
    result = work(connection)
    connection.commit()  # not `begin()`: opening the store may have begun a transaction already
    return result


def _backend_at(location: str) -> Backend:
    if "://" not in location:
        return SqliteFile(location)
    url = parse_url(location)
    scheme = url.get_backend_name()
    if scheme in SCHEMES:
        return Postgres(url)
    if scheme != "sqlite":
        raise SetupError(f"A store is a file path or a postgresql:// URL. {scheme}:// is neither.")
    if not url.database or url.database == ":memory:":
        return SqliteInMemory()
    return SqliteFile(url.database)


_lock = ProcessLock()
_open: weakref.WeakValueDictionary[str, Database] = weakref.WeakValueDictionary()


@lru_cache(maxsize=8)  # keeps a cache open between calls, which hold no reference to it
def open_database(location: str) -> Database:
    """The store at a location, as `store_location` spells it."""
    with _lock:
        database = _open.get(location)
        if database is None:
            database = _open[location] = Database(location)
        return database
