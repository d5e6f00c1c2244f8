"""Reading and writing JSON text with every digit of its numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NoReturn, Self

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, to_json

from endturn.text import one_line

_FENCE = re.compile(r"```(?:[A-Za-z][\w-]*+[ \t\r]*+\n|json)?(.*?)```", re.DOTALL)
_OPENING = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+(?:[][{"'\d-]|true|false|null)""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_CITATION = re.compile(r"\[[\d\s,]++\]")
_SURE_DIGITS = 15
"""Any decimal number of this many digits survives being a float."""


class Number(float):
    """A JSON number whose digits a float may not keep, such as `19.90`. `text` is how it was written."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def number_text(number: float) -> str:
    """A number as it was written."""
    return number.text if isinstance(number, Number) else float.__repr__(number)


def _number(text: str) -> float:
    number = float(text)
    return number if len(text) <= _SURE_DIGITS and repr(number) == text else Number(text)


def may_be_rounded(number: float) -> bool:
    """Whether it reached us as a float, and with so many digits that some may have been lost on the way."""
    if isinstance(number, Number):
        return False
    digits = repr(float(number)).partition("e")[0].replace(".", "").strip("-0")
    return len(digits) > _SURE_DIGITS


def _constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON value")


def _object(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if value is not found[key] and dump_json(value) != dump_json(found[key]):
                raise ValueError(f"the key {one_line(key, 80)!r} is given twice, with different values")
    return found


# Not strict, since a line break inside a string can mean only itself.
_decoder = json.JSONDecoder(
    parse_float=_number, parse_constant=_constant, object_pairs_hook=_object, strict=False
)


def parse_json(text: str) -> JsonValue:
    """The value of a whole JSON text, or `ValueError`. A key with two values is an error."""
    try:
        value: JsonValue = _decoder.decode(text)
        to_json(value)  # fails on half a surrogate pair, and on deep nesting
    except (RecursionError, PydanticSerializationError):
        raise ValueError("it is nested too deeply, or holds half of a surrogate pair") from None
    return value


def parse_if_quoted(raw: object, kind: type) -> object:
    """The list or dict in a string that holds one as JSON. Any other value is given back."""
    if isinstance(raw, str) and raw.lstrip()[:1] in ("[", "{"):
        for parsed in _parsed(raw):
            if isinstance(parsed, kind):
                return parsed
    return raw


def dump_json(raw: object) -> str:
    """JSON data as compact text, with numbers as `parse_json` read them."""
    if isinstance(raw, Number):
        return raw.text
    if isinstance(raw, list | tuple):
        return f"[{','.join(map(dump_json, raw))}]"
    if isinstance(raw, dict):
        entries = [f"{dump_json(str(key))}:{dump_json(value)}" for key, value in raw.items()]
        return f"{{{','.join(entries)}}}"
    return to_json(raw).decode()


def find_json(text: str) -> list[JsonValue]:
    """The JSON values in a text: all of it, or else its objects and arrays and what its fences hold.

    A value that is broken or cut off gives nothing, not even the whole values inside it.
    """
    if whole := _parsed(text):
        return whole
    found: list[JsonValue] = []
    for piece, is_prose in _pieces(text):
        for candidate in _FENCE.findall(piece) if is_prose else [piece]:
            found += _parsed(candidate)
    return found


def _parsed(text: str) -> list[JsonValue]:
    """Its one value, or nothing if it is no JSON."""
    try:
        return [parse_json(text)]
    except ValueError:
        return []


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text cut into bracketed values and the prose between them."""
    start = 0
    while opening := _OPENING.search(text, start):
        prose = text[start : opening.start()]
        yield prose, True
        start = _end_of_value(text, opening.start())
        value = text[opening.start() : start]
        is_set_off = opening.start() == 0 or prose.rstrip(" ").endswith((":", "\n", "`"))
        if is_set_off or not _CITATION.fullmatch(value):  # as in "see [1]"
            yield value, False
    yield text[start:], True


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in "[{":
            depth += 1
        elif token[0] in "]}":
            depth -= 1
        if not depth:
            return token.end()
    return len(text)
