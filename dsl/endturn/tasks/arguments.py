"""Checks of what `Task(...)` is given besides options, for programs that no type checker has read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from endturn.errors import TaskDefinitionError
from endturn.text import kind_of

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

_MEDIA = "pydantic-ai media, such as [BinaryContent.from_path(path)]"


def require(name: str, given: object, kinds: type | tuple[type, ...], wanted: str) -> None:
    """Raise unless an optional argument is of one of these classes."""
    if given is not None and not isinstance(given, kinds):
        raise TaskDefinitionError(f"{name}= takes {wanted}, not {kind_of(given)}.")


def as_attachments(given: Iterable[UserContent] | None) -> tuple[UserContent, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise TaskDefinitionError(f"attachments= takes a list of {_MEDIA}.")
    attachments = tuple(given or ())
    if any(isinstance(each, os.PathLike | bytes) for each in attachments):
        raise TaskDefinitionError(f"attachments= takes no bare path or bytes, but {_MEDIA}.")
    return attachments
