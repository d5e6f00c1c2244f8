"""A PostgreSQL database, as stores and workers connect to it."""

from __future__ import annotations

from sqlalchemy import URL, Connection, Engine, create_engine

from endturn.errors import SetupError
from endturn.store.backend import Backend
from endturn.text import mask_secrets

SCHEMES = ("postgres", "postgresql")

# A server that vanishes without closing its sockets must not be waited for without end.
_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_SCHEMA_LOCK = int.from_bytes(b"endturn")


class Postgres(Backend):
    """The database at a URL. The URL's own options outrank our timeouts."""

    def __init__(self, url: URL) -> None:
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self.url = url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query})
        self._passwords = [url.password, *url.normalized_query.get("password", ())]

    def new_engine(self, **options: object) -> Engine:
        try:
            return create_engine(self.url, hide_parameters=True, **options)
        except ImportError:
            raise SetupError("PostgreSQL needs a driver: install endturn's `postgres` extra.") from None

    def connect(self) -> Engine:
        # A store's statements rely on seeing what was committed while they waited for a lock.
        return self.new_engine(pool_pre_ping=True, isolation_level="READ COMMITTED")

    def masked(self, text: str) -> str:
        return mask_secrets(text, self._passwords)

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
