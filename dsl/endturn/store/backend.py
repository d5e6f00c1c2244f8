"""What differs between the databases that a store can be in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from endturn.errors import SetupError
from endturn.text import mask_secrets, one_line


class Backend(ABC):
    """One database. The methods with a body describe a server, which looks after its own files."""

    name: str
    """For messages, so without a password."""

    lives_in_connection = False
    """Whether closing the connection would lose the data."""

    @abstractmethod
    def connect(self) -> Engine:
        """An engine for the store's one thread."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Begin a transaction in which no other process creates or migrates the store."""

    def prepare_empty(self, connection: Connection) -> None:  # noqa: B027
        """Make ready for the tables to be created, or raise `SetupError` if they do not belong here."""

    def configure(self, connection: Connection) -> None:  # noqa: B027
        """Set up the connection, now that the database is known to be a store."""

    def is_stale(self) -> bool:
        """Whether the open connection no longer leads to what is at the store's location."""
        return False

    def release(self, engine: Engine) -> None:
        engine.dispose()

    @contextmanager
    def durable(self, connection: Connection) -> Iterator[None]:
        """Commits in this block survive a power cut."""
        yield

    def erase_deleted(self, connection: Connection) -> None:  # noqa: B027
        """Remove the traces of deleted rows."""

    def masked(self, text: str) -> str:
        return mask_secrets(text)

    def reason(self, error: Exception) -> str:
        """What the driver said, without the statement or a password."""
        return one_line(self.masked(str(getattr(error, "orig", None) or error)), 300)

    def unusable(self, error: Exception) -> SetupError:
        return SetupError(f"The database {self.name} cannot be used: {self.reason(error)}")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Raise the database's errors as `SetupError`."""
        try:
            yield
        except (SQLAlchemyError, OSError) as error:
            raise self.unusable(error) from None


def parse_url(text: str) -> URL:
    """A database URL, or a `SetupError` that quotes none of it."""
    malformed = SetupError(
        "The database URL is malformed. Write postgresql://user:password@host/name, "
        "with %40 for an @ in the password."
    )
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise malformed from None
    # After a bare @, the rest of a password would be taken for the host, and shown.
    options = [option.partition("=")[0] for option in text.partition("@")[2].partition("?")[2].split("&")]
    if url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}{options}":
        raise malformed
    return url
