"""What validators may know about the call whose result they validate."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from endturn.results.quote_finder import QuoteFinder

Probabilities: TypeAlias = Mapping[str, Mapping[str, float]]
"""By the path of a label, such as `result` or `result.team`, and then by each choice's name."""


class CallContext(Mapping[str, object]):
    """A call's arguments by name, which validators get as `info.context`.

    It remembers which occurrences of a text have been quoted, so each reply needs a new one.
    `find_texts` gives those that a `Quote` may come from, by path. It is called only if one is needed.
    """

    def __init__(
        self,
        arguments: Mapping[str, object],
        probabilities: Probabilities | None = None,
        find_texts: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self._arguments = arguments
        self._find_texts = find_texts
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
    def _texts(self) -> Mapping[str, str]:
        return self._find_texts()

    @property
    def sources(self) -> list[str]:
        """The texts that a `Quote` may come from."""
        return list(self._texts.values())

    @cached_property
    def quotes(self) -> QuoteFinder:
        from endturn.results.quote_finder import QuoteFinder

        return QuoteFinder(self._texts)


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
