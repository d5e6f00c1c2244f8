"""Quotes that have been started, and may yet be taken back.

A model that meant to invent a value, and is held to the source, writes a stray piece of the source. So
where it could have given `null` or `[]`, or ended the list, the quote is only a draft until it is whole.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from llguidance import LLMatcher

# The most that `Grounds.fit` can add to the log-odds of a quote, or take from them.
MOST_FIT = 2.0

_STRING = rb'"(?:[^"\\]|\\.)*"'
_UP_TO_A_VALUE = re.compile(rb'(?:%b|[^"])*(?P<key>%b):' % (_STRING, _STRING))
_UP_TO_A_CLOSING_MARK = re.compile(rb'(?:%b|[^"])*"(?:[^"\\]|\\.)*' % _STRING)
_FIRST_SCALAR = re.compile(rb'(?:%b:|[ \[{])*(?:(?P<text>%b)(?=[,\]}])|[^",\]}]*[,\]}])' % (_STRING, _STRING))
_NEXT_ITEM = re.compile(rb'", (?P<text>%b)' % _STRING)
_OPEN_LIST = re.compile(rb"\[(?:%b, )*%b\Z" % (_STRING, _STRING))


class Grounds(NamedTuple):
    """What quotes are taken from and judged by."""

    sources: Sequence[str]
    fields: Collection[str] = ()
    """The fields that `fit` knows."""
    fit: Callable[[str, str], float] = lambda field, text: 0.0
    """How much better a text suits a field than it suits the others, in log-odds."""


@dataclass
class Draft:
    """A value that is being written in place of an empty one."""

    start: int
    """How many tokens came before it."""
    matcher: LLMatcher
    """As it was then."""
    instead: int
    """The token to write if it is taken back."""
    log_odds: float
    """Of a value that the grammar allows, against `instead`."""
    field: str | None
    """Whose value it is, if that counts toward keeping it."""

    @property
    def is_hopeless(self) -> bool:
        if self.field is None:
            return self.log_odds < 0
        return self.log_odds + MOST_FIT < 0

    def verdict(self, before: bytes, value: bytes, grounds: Grounds) -> bool | None:
        """Whether to keep it, or `None` if it is too early to say."""
        if self.is_hopeless:
            return False
        item = _NEXT_ITEM.match(value)
        found = item if value.startswith(b'"') else _FIRST_SCALAR.match(value)
        if found is None:
            return None
        if found["text"] is None:
            return self.log_odds >= 0
        text = json.loads(found["text"])
        if not text or (item and _is_used_up(text, before + b'"', grounds.sources)):
            return False
        return self.field is None or self.log_odds + grounds.fit(self.field, text) >= 0


def field_to_fill(written: bytes) -> str | None:
    """The name of the field whose value comes next, if the JSON so far ends there."""
    if match := _UP_TO_A_VALUE.fullmatch(written):
        name: str = json.loads(match["key"])
        return name
    return None


def may_close_string(written: bytes) -> bool:
    """Whether a quotation mark after the JSON so far would end a string."""
    return _UP_TO_A_CLOSING_MARK.fullmatch(written) is not None


def _is_used_up(text: str, written: bytes, sources: Sequence[str]) -> bool:
    """Whether the list that is being written has the text as often as the sources do."""
    earlier = _OPEN_LIST.search(written)
    times = json.loads(earlier[0] + b"]").count(text) if earlier else 0
    return times > 0 and times >= sum(" ".join(source.split()).count(text) for source in sources)
