"""What endturn knows about the keys of `model_settings`."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from pydantic_ai.settings import ModelSettings

from endturn.errors import TaskDefinitionError

DELIVERY_SETTINGS = frozenset({"timeout", "request_timeout", "first_event_timeout", "max_retries", "cache"})
"""They change how a request is carried, and not what the model answers."""

_KNOWN = ModelSettings.__optional_keys__
_ALIKE = 0.8


def refuse_misspelt(names: Iterable[str]) -> None:
    """Raise for a near miss of a known key, which pydantic-ai would ignore. Providers' own keys pass."""
    for name in names:
        if name not in _KNOWN and (meant := _meant_by(name)):
            raise TaskDefinitionError(f"model_settings has no key {name!r}. Did you mean {meant!r}?")


@lru_cache(maxsize=256)
def _meant_by(name: str) -> str | None:
    is_prefixed = any(str(name).endswith(f"_{known}") for known in _KNOWN)  # as in xai_parallel_tool_calls
    close = [] if is_prefixed else get_close_matches(str(name).lower(), _KNOWN, 1, _ALIKE)
    return close[0] if close else None
