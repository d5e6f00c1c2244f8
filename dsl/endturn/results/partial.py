"""Reading a result while its JSON is still arriving."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple, cast

from endturn.limits import MAX_NESTING
from endturn.results.json_text import parse_json

if TYPE_CHECKING:
    from pydantic import JsonValue

    from endturn.results.result_type import ResultType

_OPENING = re.compile(r"[{[]")
_FENCE = re.compile(r"\s*+(?:`++\w*+\s*+)?")
_BARE_SCALAR = re.compile(r'["\d-]|true\b|false\b|null\b')
_TOKEN = re.compile(r'[\s,:]*+(?:([][{}"])|([^][{}"\s,:`]++))?')
_CHARACTERS = re.compile(
    r'(?:[^"\\]++|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}'
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})*+"
)
_LONGEST_ESCAPE = 12
_LONGEST_TOKEN = 1000


class PartialResult:
    """The deltas of one reply. Nothing is parsed until a snapshot is read, and then each delta only once.

    `endings` are keys that may stand around `{"result": ...}`. With `is_text`, the reply is the result.
    """

    def __init__(self, result: ResultType, endings: Collection[str] = (), is_text: bool = False) -> None:
        self._result = result
        self._endings = endings
        self._is_text = is_text
        self._deltas: list[str] = []
        self._restart()

    def _restart(self) -> None:
        self._parser = PartialParser()
        self._text = ""
        self._parsed = 0
        self._names: list[JsonValue] = []
        self._items_named = 0

    def feed(self, delta: str) -> Snapshot:
        """Take more of the reply, and give the result as it then stands."""
        self._deltas.append(delta)
        return Snapshot(self, len(self._deltas))

    def value_after(self, deltas: int) -> JsonValue:
        if deltas < self._parsed:
            self._restart()
        unread = "".join(self._deltas[self._parsed : deltas])
        self._parsed = deltas
        if self._is_text:
            self._text += unread
            return self._text
        self._parser.feed(unread)
        raw = self._unwrapped(self._parser.value())
        labels = self._result.labels
        if labels and not labels.is_selection and isinstance(raw, list):
            return self._names_so_far(raw)
        return self._result.partial_data(raw)

    def _names_so_far(self, items: list[JsonValue]) -> JsonValue:
        """A list of labels may be of any length, so each is named once. Only the last can still change."""
        finished = items[self._items_named : -1]
        self._items_named += len(finished)
        self._names += self._named(finished)
        return self._names + self._named(items[-1:])

    def _named(self, items: list[JsonValue]) -> list[JsonValue]:
        return cast("list[JsonValue]", self._result.partial_data(items))

    def _unwrapped(self, sent: JsonValue) -> JsonValue:
        if isinstance(sent, dict) and (ending := next(iter(sent), None)) in self._endings:
            sent = sent[str(ending)]
        if not isinstance(sent, dict):
            return sent
        if "result" in sent:
            is_own_field = self._result.may_have_result_key and not isinstance(sent["result"], dict | None)
            if not is_own_field:
                return sent["result"]
        return sent if sent and self._result.may_be_object else None  # a record may come with no wrapper


class Snapshot(NamedTuple):
    """A result as it stood after some delta."""

    result: PartialResult
    deltas: int

    def value(self) -> JsonValue:
        """Plain JSON data with labels as names, or `None` before it begins. It is not validated."""
        return self.result.value_after(self.deltas)


class _Open:
    """An array or object that has not ended."""

    def __init__(self, items: list[JsonValue] | dict[str, JsonValue]) -> None:
        self.items = items
        self.key: str | None = None

    def add(self, value: JsonValue) -> None:
        if isinstance(self.items, list):
            self.items.append(value)
        elif self.key is None:
            self.key = str(value)
        else:
            self.items[self.key] = value
            self.key = None

    def so_far(self, unfinished: list[JsonValue]) -> JsonValue:
        if isinstance(self.items, list):
            return self.items + unfinished
        if unfinished and self.key is not None:
            return {**self.items, self.key: unfinished[0]}
        return dict(self.items)


class PartialParser:
    """Parses the first JSON value in a text that comes in pieces. It stops where that is broken.

    A string shows as far as it has come. A number shows once it has ended, since 12 is not a part of 1200.
    """

    def __init__(self) -> None:
        self._unread = ""
        self._has_begun = False
        self._is_prose = False
        self._is_stopped = False
        self._open: list[_Open] = []
        self._string: str | None = None
        self._whole: list[JsonValue] = []

    def feed(self, text: str) -> None:
        if self._is_stopped or self._whole:
            return
        text = self._unread + text
        at = 0 if self._has_begun else self._skip_prose(text)
        while self._has_begun and not self._is_stopped and not self._whole:
            before = at
            at = self._read_token(text, at) if self._string is None else self._read_string(text, at)
            if at == before:
                break
        self._unread = text[at:]
        self._is_stopped |= len(self._unread) > _LONGEST_TOKEN

    def value(self) -> JsonValue:
        """The value so far. Values that are finished are shared between calls, and not copied."""
        if self._whole:
            return self._whole[0]
        if not self._open and self._string is None:
            return _scalar(_FENCE.sub("", self._unread, count=1))  # nothing ends a bare number
        unfinished: list[JsonValue] = [] if self._string is None else [self._string]
        for container in reversed(self._open):
            unfinished = [container.so_far(unfinished)]
        return unfinished[0]

    def _skip_prose(self, text: str) -> int:
        if not self._is_prose:
            fence = _FENCE.match(text)
            start = fence.end() if fence else 0
            if _BARE_SCALAR.match(text, start):
                self._has_begun = True
                return start
        if opening := _OPENING.search(text):
            self._has_begun = True
            return opening.start()
        self._is_prose |= len(text) > _LONGEST_TOKEN // 2
        return len(text) if self._is_prose else 0

    def _read_token(self, text: str, at: int) -> int:
        token = _TOKEN.match(text, at)
        if token is None:
            return at
        mark, word = token.groups()
        if word:
            if token.end() == len(text):
                return token.start(2)  # it may go on
            value = _scalar(word)
            if value is None and word != "null":
                self._is_stopped = True
            else:
                self._add(value)
        elif mark == '"':
            self._string = ""
        elif mark in ("[", "{"):
            self._open.append(_Open([] if mark == "[" else {}))
            self._is_stopped = len(self._open) > 2 * MAX_NESTING
        elif mark and self._open:
            self._add(self._open.pop().items)
        return token.end()

    def _read_string(self, text: str, at: int) -> int:
        characters = _CHARACTERS.match(text, at)
        end = characters.end() if characters else at
        string = (self._string or "") + json.loads(f'"{text[at:end]}"', strict=False)
        if text.startswith('"', end):
            self._string = None
            self._add(string)
            return end + 1
        self._string = string
        self._is_stopped = len(text) - end > _LONGEST_ESCAPE
        return end

    def _add(self, value: JsonValue) -> None:
        if self._open:
            self._open[-1].add(value)
        else:
            self._whole.append(value)


def _scalar(word: str) -> JsonValue:
    try:
        value = parse_json(word)
    except ValueError:
        return None
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
