"""Reading numbers, dates and labels where pydantic would guess, or would refuse a clear answer."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum

from pydantic_core import to_jsonable_python

from endturn.results.core_schemas import Node
from endturn.results.findings import Findings, Path, Read
from endturn.results.json_text import may_be_rounded, number_text
from endturn.results.spelling import NUMBER, Spellings

_WHOLE_NUMBER = re.compile(r"\s*([-+]?[0-9]{1,4000})(?:\.00?)?\s*")  # "1.000" may be a thousand
_MONTHS = re.compile(r"[-+]?P[^T]*M", re.IGNORECASE)
_TWO_PART_CLOCK = re.compile(r"(?<![:\d])\d++:\d++(?!:)")
_EXACT_FLOATS = 2**53
_NOT_A_BOOLEAN = "Input should be a number, not true or false"
_NOT_FINITE = "Input should be a finite number, neither too large nor too small to hold"
_ROUNDED = "Give a number with this many digits as a string"
_EXAMPLES = {
    "date": "a date such as 2024-05-31",
    "datetime": "a date and time such as 2024-05-31T14:30:00",
    "time": "a time such as 14:30:00",
    "timedelta": "a duration such as P2DT1H30M, which is 2 days, 1 hour and 30 minutes",
}


def _is_strict(node: Node, config: Node) -> bool:
    return bool(node.get("strict", config.get("strict")))


def _int_reader(node: Node, config: Node) -> Read:
    strict = _is_strict(node, config)

    def read(raw: object, path: Path, findings: Findings) -> object:
        if type(raw) is int:
            return raw
        if isinstance(raw, bool):
            return findings.refuse(raw, path, _NOT_A_BOOLEAN)
        if strict or not isinstance(raw, str | float):
            return findings.misfit(raw, path)
        if isinstance(raw, str):
            if whole := _WHOLE_NUMBER.fullmatch(raw):
                return int(whole[1])
            if _is_numeric(raw):
                findings.refuse(raw, path, "Input should be a valid integer, written as a plain number")
            return findings.misfit(raw, path)
        if not _is_held(raw):
            return findings.refuse(raw, path, _NOT_FINITE)
        if abs(raw) >= _EXACT_FLOATS and may_be_rounded(raw):
            return findings.refuse(raw, path, _ROUNDED)
        exact = Decimal(number_text(raw))
        if exact != exact.to_integral_value():
            return findings.refuse(raw, path, "Input should be a valid integer, with no fractional part")
        return raw if abs(raw) < _EXACT_FLOATS else int(exact)

    return read


def _is_numeric(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _is_held(number: float) -> bool:
    """Whether a float neither overflowed nor vanished."""
    if number == 0:
        return not number_text(number).lower().partition("e")[0].strip("+-0.")
    return math.isfinite(number)


def _float_reader(node: Node, config: Node) -> Read:
    strict = _is_strict(node, config)
    may_be_infinite = node.get("allow_inf_nan", config.get("allow_inf_nan"))

    def read(raw: object, path: Path, findings: Findings) -> object:
        if isinstance(raw, bool):
            return findings.refuse(raw, path, _NOT_A_BOOLEAN)
        if isinstance(raw, float):
            return raw if may_be_infinite or _is_held(raw) else findings.refuse(raw, path, _NOT_FINITE)
        if isinstance(raw, int):
            return raw if raw.bit_length() < 1024 else findings.refuse(raw, path, _NOT_FINITE)
        if strict or not isinstance(raw, str) or not _is_numeric(raw):
            return findings.misfit(raw, path)
        if NUMBER.fullmatch(raw):
            number = float(raw)
            if math.isfinite(number) and (number or not Decimal(raw)):
                return number
        return (
            raw if may_be_infinite else findings.refuse(raw, path, "Input should be a valid, finite number")
        )

    return read


def _exact_number_reader(node: Node, config: Node) -> Read:
    """For `Decimal` and `Fraction`, which pydantic would read through a float."""
    is_decimal = node["type"] == "decimal"
    takes_digits = is_decimal and not _is_strict(node, config)

    def read(raw: object, path: Path, findings: Findings) -> object:
        if isinstance(raw, bool):
            return findings.refuse(raw, path, _NOT_A_BOOLEAN)
        if isinstance(raw, list):  # pydantic would take it for sign, digits and exponent
            findings.misfit(raw, path)
            return findings.refuse(raw, path, "Input should be a number")
        if isinstance(raw, float):
            if not _is_held(raw):
                return findings.refuse(raw, path, _NOT_FINITE)
            if may_be_rounded(raw):
                return findings.refuse(raw, path, _ROUNDED)
            # Text would go to a `str` beside it in a union.
            text = number_text(raw)
            return tuple(Decimal(text).as_tuple()) if takes_digits and findings.in_union else text
        if isinstance(raw, str) and is_decimal and not NUMBER.fullmatch(raw):
            return findings.misfit(raw, path)
        return raw if isinstance(raw, str | int) else findings.misfit(raw, path)

    return read


def _time_reader(node: Node, config: Node) -> Read:
    kind = node["type"]
    reason = f"Input should be {_EXAMPLES[kind]}"
    counts_time = config.get("ser_json_temporal", "iso8601") != "iso8601" or (
        kind == "timedelta" and config.get("ser_json_timedelta") == "float"
    )

    def read(raw: object, path: Path, findings: Findings) -> object:
        if isinstance(raw, int | float) or (isinstance(raw, str) and NUMBER.fullmatch(raw)):
            return raw if counts_time and not isinstance(raw, bool) else findings.refuse(raw, path, reason)
        if not isinstance(raw, str):
            return findings.misfit(raw, path)
        # A month has no fixed length, and 01:30 may be hours or minutes.
        if kind == "timedelta" and (_MONTHS.match(raw) or _TWO_PART_CLOCK.search(raw)):
            return findings.refuse(raw, path, reason)
        return raw

    return read


def _label_reader(node: Node, config: Node) -> Read:
    labels = node["members"] if node["type"] == "enum" else node["expected"]
    values = [to_jsonable_python(label, fallback=str) for label in labels]
    by_value = [(value, index) for index, value in enumerate(values) if not isinstance(value, list | dict)]
    by_name = [(label.name, index) for index, label in enumerate(labels) if isinstance(label, Enum)]
    spellings = Spellings(by_value + by_name)
    texts = {value for value in values if isinstance(value, str)}
    has_own_lookup = node.get("missing") is not None

    def read(raw: object, path: Path, findings: Findings) -> object:
        if type(raw) is str and raw in texts:
            return raw
        meanings = spellings.meanings(raw)
        if len(meanings) == 1 and not (has_own_lookup and isinstance(raw, str)):
            return values[meanings[0]]
        findings.misfit(raw, path)
        if isinstance(raw, int | float) and not has_own_lookup and raw in values:  # as True is, among numbers
            findings.refuse(raw, path, f"Input should be one of {values}")
        return raw

    return read


def _str_reader(node: Node, config: Node) -> Read:
    takes_numbers = node.get("coerce_numbers_to_str", config.get("coerce_numbers_to_str"))

    def read(raw: object, path: Path, findings: Findings) -> object:
        if isinstance(raw, str):
            return raw
        if takes_numbers and isinstance(raw, float):
            return number_text(raw)
        return raw if takes_numbers and type(raw) is int else findings.misfit(raw, path)

    return read


def _bool_reader(node: Node, config: Node) -> Read:
    def read(raw: object, path: Path, findings: Findings) -> object:
        if isinstance(raw, float) and Decimal(number_text(raw)) != raw:
            findings.refuse(raw, path, "Input should be true or false")
        return raw if isinstance(raw, bool) else findings.misfit(raw, path)

    return read


def read_none(raw: object, path: Path, findings: Findings) -> object:
    return raw if raw is None else findings.misfit(raw, path)


def read_text(raw: object, path: Path, findings: Findings) -> object:
    """For what JSON holds only as a string, such as a URL or an IP address."""
    if isinstance(raw, int | float):
        findings.refuse(raw, path, "Input should be a valid string")
    return raw if isinstance(raw, str) else findings.misfit(raw, path)


def read_any(raw: object, path: Path, findings: Findings) -> object:
    if isinstance(raw, float) and not _is_held(raw):
        findings.refuse(raw, path, _NOT_FINITE)
    elif isinstance(raw, list | dict):
        for key, item in raw.items() if isinstance(raw, dict) else enumerate(raw):
            read_any(item, (*path, key), findings)
    return raw


SCALAR_READERS: dict[str, Callable[[Node, Node], Read]] = {
    "int": _int_reader,
    "float": _float_reader,
    "str": _str_reader,
    "bool": _bool_reader,
    "none": lambda node, config: read_none,
    **dict.fromkeys(("decimal", "fraction"), _exact_number_reader),
    **dict.fromkeys(("literal", "enum"), _label_reader),
    **dict.fromkeys(_EXAMPLES, _time_reader),
    **dict.fromkeys(("bytes", "uuid", "url", "multi-host-url"), lambda node, config: read_text),
}
