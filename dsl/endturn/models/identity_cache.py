"""Caching by the identity of an argument that cannot be hashed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from endturn.sync import ProcessLock

Key = TypeVar("Key")
Value = TypeVar("Value")

_MOST_KEPT = 256
_lock = ProcessLock()


def identity_cache(compute: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """`compute`, remembering its results for the latest objects that it was given."""
    # Keeping the argument keeps its id from being used again.
    known: dict[int, tuple[Key, Value]] = {}

    def cached(key: Key) -> Value:
        if (found := known.get(id(key))) is None:
            found = key, compute(key)
            with _lock:
                if len(known) >= _MOST_KEPT:
                    del known[next(iter(known))]
                known[id(key)] = found
        return found[1]

    return cached
