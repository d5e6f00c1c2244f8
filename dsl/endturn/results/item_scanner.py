"""Reading the items of a JSON array while it is still arriving."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

_OPENING = r'\s*(?:```\w*\s*)?(?:\{\s*"(?:%s)"\s*:\s*)?(?:\{\s*"result"\s*:\s*)?\['
_LONGEST_OPENING = 200
_STRUCTURE = re.compile(r'[][{}",\\]')


class ItemScanner:
    """Splits an array into the JSON text of each item, looking at each character once.

    The array may be bare, or in `{"result": ...}`, under one of the keys `endings`, and in a code fence.
    Any other shape gives no items here, and is left to whoever reads the whole reply.
    """

    def __init__(self, endings: Collection[str] = ()) -> None:
        self._opening = re.compile(_OPENING % "|".join(map(re.escape, endings or ["result"])))
        self._head: str | None = ""
        self._item: list[str] = []
        self._depth = 0
        self._in_string = False
        self._escaped_at = -1
        self._closed = False

    def feed(self, chunk: str) -> Iterator[str]:
        if self._closed:
            return
        if self._head is not None:
            self._head += chunk
            if not (opening := self._opening.match(self._head)):
                self._closed = len(self._head) > _LONGEST_OPENING
                return
            chunk, self._head = self._head[opening.end() :], None

        start = 0
        for match in _STRUCTURE.finditer(chunk):
            mark, at = match[0], match.start()
            if at == self._escaped_at:
                continue
            if self._in_string:
                self._in_string = mark != '"'
                self._escaped_at = at + 1 if mark == "\\" else -1
            elif mark == '"':
                self._in_string = True
            elif mark in "[{":
                self._depth += 1
            elif self._depth:
                self._depth -= mark in "]}"
            else:
                text = "".join([*self._item, chunk[start:at]])
                self._item, start, self._closed = [], at + 1, mark != ","
                if text.strip() or not self._closed:
                    yield text
                if self._closed:
                    return
        self._item.append(chunk[start:])
        self._escaped_at -= len(chunk)
