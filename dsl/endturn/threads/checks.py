"""Checks on the text that threads and memories are given."""

from __future__ import annotations

from endturn.errors import TaskDefinitionError
from endturn.text import kind_of


def require_text(text: object, what: str) -> str:
    """`text`, if it is a string that can be stored and sent."""
    if not isinstance(text, str):
        raise TaskDefinitionError(f"{what} is a string, not {kind_of(text)}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise TaskDefinitionError(
            f"{what} is not valid Unicode: it has a lone surrogate at position {error.start}."
        ) from None
    return text


def require_name(name: object, what: str) -> str:
    """`name`, if both databases can look rows up by it."""
    text = require_text(name, what)
    if not text or "\0" in text:
        raise TaskDefinitionError(f"{what} is a string that is not empty and has no NUL, not {name!r}.")
    return text
