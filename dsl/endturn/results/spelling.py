"""Matching a label or a key that a model spelt a little differently."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Generic, TypeVar

from endturn.results.json_text import number_text

T = TypeVar("T", bound=Hashable)

NUMBER = re.compile(r"\s*[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,6})?\s*")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")
_SEPARATORS = re.compile(r"[\s_-]+")


class Spellings(Generic[T]):
    """Finds what a JSON scalar stands for. Of two targets with one exact spelling, the first has it."""

    def __init__(self, spellings: Iterable[tuple[object, T]]) -> None:
        self._exact: dict[Hashable, T] = {}
        self._loose: dict[Hashable, dict[T, None]] = {}
        for spelling, target in spellings:
            self._exact.setdefault(_exact(spelling), target)
            self._loose.setdefault(_loose(spelling), {})[target] = None

    def meanings(self, answer: object) -> list[T]:
        """The target that is spelt exactly so, or else all that differ only in case, spacing or quoting."""
        if not isinstance(answer, str | int | float | None):
            return []
        if (exact := _exact(answer)) in self._exact:
            return [self._exact[exact]]
        return list(self._loose.get(_loose(answer), ()))


def _exact(scalar: object) -> Hashable:
    if isinstance(scalar, float):
        return False, Decimal(number_text(scalar))
    return isinstance(scalar, bool), scalar  # True and 1 are equal, but are two labels


def _loose(scalar: object) -> Hashable:
    if scalar is None:
        return "null"
    text = number_text(scalar) if isinstance(scalar, float) else str(scalar)
    if NUMBER.fullmatch(text):
        return Decimal(text)
    return _BETWEEN_WORDS.sub(" ", unicodedata.normalize("NFC", text).casefold().strip())


def fold_key(key: str) -> str:
    """A key in a form that `first_name`, `firstName` and `First Name` share."""
    return _SEPARATORS.sub("", key).casefold()
