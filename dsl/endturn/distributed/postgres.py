"""The PostgreSQL database that callers and workers share, and keeping its password out of sight."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from endturn.errors import SetupError
from endturn.text import one_line

# A schema and an application of its own keep this apart from any other use of DBOS in the database.
SCHEMA = "endturn_queue"
APPLICATION = "endturn"
WORKFLOW = "run_row"
FORMAT = "rows-1"
"""Names the JSON that travels. It is part of every fingerprint, so a change shows as differing code."""

# A server that vanishes without closing its sockets must not be waited for without end.
_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_PASSWORD_IN_URL = re.compile(r"(://[^\s:/]*:)\S*(?=@)|(password=)[^\s&]+")


def without_url_passwords(text: str) -> str:
    return _PASSWORD_IN_URL.sub(lambda found: f"{found[1] or found[2]}***", text)


class Database:
    def __init__(self, url: str) -> None:
        given = _parsed(url)
        self.name = given.set(query={}).render_as_string(hide_password=True)
        self.url = given.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **given.query})
        passwords = filter(None, [given.password, *given.normalized_query.get("password", ())])
        self._secrets = [form for each in passwords for form in (quote(each, safe=""), each)]

    def new_engine(self, **options: Any) -> Engine:
        return create_engine(self.url, hide_parameters=True, **options)

    def scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return without_url_passwords(text)

    def reason(self, error: Exception) -> str:
        return one_line(self.scrubbed(str(getattr(error, "orig", None) or error)), 300)

    def unusable(self, error: Exception) -> SetupError:
        return SetupError(f"The database {self.name} cannot be used: {self.reason(error)}")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            raise self.unusable(error) from None


def _parsed(text: str) -> URL:
    malformed = SetupError(
        "The database URL is malformed. Write postgresql://user:password@host/name, "
        "with %40 for an @ in the password."
    )
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise malformed from None
    # After a bare @, the rest of a password would be shown as the host or the name.
    if "@" in f"{url.host}{url.database}":
        raise malformed
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise SetupError(f"Workers need a postgresql:// URL, not {url.get_backend_name()}://.")
    return url
