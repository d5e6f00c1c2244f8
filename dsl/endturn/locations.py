"""Where a store is: a file path or a database URL."""

from __future__ import annotations

import os
import re
from typing import TypeAlias

from endturn.errors import TaskDefinitionError
from endturn.text import kind_of

Location: TypeAlias = "str | os.PathLike[str]"

# As a file's name, either would put a password on the disk and the data in the wrong place.
_CONNECTION_STRING = re.compile(
    r"^\s*(host|hostaddr|port|dbname|user|service|sslmode|server|driver)\s*=[^/\\]*$"
    r"|(^|[\s;?&])(password|pwd|dbname)\s*=",
    re.IGNORECASE,
)
_DAMAGED_URL = re.compile(r"^\s*(postgres(ql)?(\+\w+)?|sqlite)(:|//)|^[^/\\:]{2,}:[^/\\]*@", re.IGNORECASE)
_WANTED = "A store is a file path, or a URL such as postgresql://user:password@host/name"


def store_location(location: Location) -> str:
    """A URL as it is, or a path that a later `chdir` does not move."""
    text = os.fspath(location) if isinstance(location, os.PathLike) else location
    if not isinstance(text, str):
        raise TaskDefinitionError(f"{_WANTED}, not {kind_of(text)}.")
    if text == ":memory:":
        return "sqlite:///:memory:"
    if not text.strip() or "\0" in text:
        raise TaskDefinitionError(f"{_WANTED}. This one is empty, or has a NUL in it.")
    if "://" in text:
        return text
    if _CONNECTION_STRING.search(text) or _DAMAGED_URL.search(text):
        raise TaskDefinitionError(f"{_WANTED}. This looks like a connection string, but is no such URL.")
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
