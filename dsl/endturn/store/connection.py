"""A store's connection: opened when needed, and closed before the process forks.

SQLite tracks its file locks per process. A child that inherits an open connection believes it holds its
parent's locks, even on a connection of its own, and another process then deletes the log under it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from endturn.errors import SetupError
from endturn.store import migrations
from endturn.store.backend import Backend
from endturn.store.schema import FORMAT, FORMAT_VERSION
from endturn.sync import at_fork


class StoreConnection:
    """The one connection that a process has to a store."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._engine: Engine | None = None
        self._format: int | None = None
        self._in_use = threading.Lock()
        with _registry_lock:
            _registry.add(self)

    @contextmanager
    def use(self, *, writing: bool) -> Iterator[Connection]:
        """The connection, with the store's format at `.info[FORMAT]`. For writing, it is the current one."""
        with self._in_use, self._backend.reporting():
            if self._backend.is_stale():
                self._close()
            if self._engine is None:
                self._engine = self._open()
            with self._engine.connect() as connection:
                if self._format != FORMAT_VERSION:  # another process may have migrated it since
                    self._format = migrations.stored_format(connection, self._backend)
                if writing and self._format != FORMAT_VERSION:
                    self._migrate(connection)
                connection.info[FORMAT] = self._format
                yield connection

    def _open(self) -> Engine:
        engine = self._backend.connect()
        try:
            with engine.connect() as connection:
                self._format = migrations.stored_format(connection, self._backend)
                if self._format is None:
                    migrations.create_or_migrate(connection, self._backend)
                    self._format = FORMAT_VERSION
                self._backend.configure(connection)
                if self._format != FORMAT_VERSION:
                    with suppress(SetupError):  # it can be read as it is; a write tries again, and says why
                        self._migrate(connection)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def _migrate(self, connection: Connection) -> None:
        try:
            migrations.create_or_migrate(connection, self._backend)
        except DBAPIError as error:
            connection.rollback()
            raise SetupError(
                f"The store {self._backend.name} can only be read. It has format {self._format}, and could "
                f"not be migrated to format {FORMAT_VERSION}: {self._backend.reason(error)}"
            ) from None
        self._format = FORMAT_VERSION

    def _close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            self._backend.release(engine)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Wait for the transaction under way, and stay closed for the length of the block."""
        with self._in_use:
            if not self._backend.lives_in_connection:
                self._close()
            yield

    def discard(self) -> None:
        """Close for good. The garbage collector calls this, so it must not wait."""
        if self._in_use.acquire(blocking=False):  # if not, a fork is closing it
            try:
                self._close()
            finally:
                self._in_use.release()
        _registry.discard(self)


_registry: set[StoreConnection] = set()
_registry_lock = threading.RLock()
_forking = threading.local()


def _before_fork() -> None:
    held = _forking.held = ExitStack()
    held.enter_context(_registry_lock)
    for connection in _registry.copy():
        held.enter_context(connection.suspended())


def _after_fork() -> None:
    getattr(_forking, "held", ExitStack()).close()  # none, if this module was imported during the fork


at_fork(before=_before_fork, in_parent=_after_fork, in_child=_after_fork)
