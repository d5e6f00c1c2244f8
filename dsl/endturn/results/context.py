"""What validators may know about the call whose result they validate."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from endturn.limits import MAX_NESTING

if TYPE_CHECKING:
    from endturn.results.quote_finder import QuoteFinder

Probabilities: TypeAlias = Mapping[str, Mapping[str, float]]
"""By path, such as `result` or `result.team`, the probability of each label's name."""


class CallContext(Mapping[str, object]):
    """A call's arguments by name, which validators get as `info.context`.

    It remembers which occurrences of a text have been quoted, so each reply needs a new one.
    """

    def __init__(self, arguments: Mapping[str, object], probabilities: Probabilities | None = None) -> None:
        self._arguments = arguments
        self.probabilities = probabilities

    def __getitem__(self, name: str) -> object:
        return self._arguments[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arguments)

    def __len__(self) -> int:
        return len(self._arguments)

    def __repr__(self) -> str:
        return f"CallContext({', '.join(self._arguments)})"

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each text in the arguments, by its path, such as `contract`, `pages[2]` or `email.body`."""
        return {path: text for name, value in self.items() for path, text in _texts(name, value, 0)}

    @property
    def sources(self) -> list[str]:
        """The texts that a `Quote` may come from."""
        return list(self.texts.values())

    @cached_property
    def quotes(self) -> QuoteFinder:
        from endturn.results.quote_finder import QuoteFinder

        return QuoteFinder(self.texts)


class Validation(NamedTuple):
    """The validation that is under way, for `Quote` and `Scored`.

    They cannot rely on `info.context`: pydantic drops it inside a model with an `__init__` of its own.
    """

    context: CallContext | None
    is_given: bool
    """Whether Python code gave the value, and not a model. Its labels are then certain."""
    scored_paths: Mapping[str | None, list[str]] = {}
    """The paths of the `Scored` fields that are still to be validated, by field name."""


current_validation: ContextVar[Validation | None] = ContextVar("current_validation", default=None)


def _texts(path: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, Enum):
        return
    if isinstance(value, str):
        yield path, value
    elif depth < MAX_NESTING:
        for step, item in _items(value):
            yield from _texts(path + step, item, depth + 1)


def _items(value: object) -> list[tuple[str, object]]:
    """What a container or a record holds, each with its step in a path."""
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, set | frozenset):
        value = sorted(item for item in value if isinstance(item, str))
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | range):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if fields := getattr(type(value), "__pydantic_fields__", None):
        names = [name for name, field in fields.items() if not field.exclude]
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        return []
    return [(f".{name}", getattr(value, name, None)) for name in names]
