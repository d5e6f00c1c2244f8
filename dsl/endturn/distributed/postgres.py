"""The PostgreSQL database that callers and workers share."""

from __future__ import annotations

from endturn.errors import SetupError
from endturn.store.backend import parse_url
from endturn.store.postgres import SCHEMES, Postgres

# A schema and an application of its own keep this apart from any other use of DBOS in the database.
SCHEMA = "endturn_queue"
APPLICATION = "endturn"
WORKFLOW = "run_row"
FORMAT = "rows-1"
"""Names the JSON that travels. It is part of every fingerprint, so a change shows as differing code."""


class Database(Postgres):
    """The database of the queues."""

    def __init__(self, url: str) -> None:
        parsed = parse_url(url)
        if parsed.get_backend_name() not in SCHEMES:
            raise SetupError(f"Workers need a postgresql:// URL, not {parsed.get_backend_name()}://.")
        super().__init__(parsed)
