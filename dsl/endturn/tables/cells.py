"""Results as the cells of a column, and the column's type."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import NoneType
from typing import Any, Literal, get_args, get_origin
from uuid import UUID

import narwhals
from narwhals.dtypes import DType
from pydantic import AnyUrl, AwareDatetime, FutureDate, FutureDatetime, NaiveDatetime, PastDate, PastDatetime
from pydantic_core import to_json, to_jsonable_python

from endturn.results.scored import Scored
from endturn.values.members import Member, as_container, members_of
from endturn.values.records import Record, is_record, record_of

_MOST_DIGITS = 38
_DEEPEST_TYPE = 8
_LONGEST_DURATION = timedelta(microseconds=2**63 - 1)
_WRITTEN_AS_TEXT = (str, Enum, UUID, AnyUrl, PurePath)
_PLAIN = (bool, int, float, Decimal, date, time, timedelta, bytes, NoneType)
_DTYPES: dict[frozenset[type], DType] = {
    frozenset({str}): narwhals.String(),
    frozenset({bool}): narwhals.Boolean(),
    frozenset({int}): narwhals.Int64(),
    frozenset({float}): narwhals.Float64(),
    frozenset({int, float}): narwhals.Float64(),
    frozenset({date}): narwhals.Date(),
    frozenset({time}): narwhals.Time(),
    frozenset({timedelta}): narwhals.Duration(),
    frozenset({bytes}): narwhals.Binary(),
}
# pydantic's constrained dates are classes of their own, which no value is an instance of.
_CONSTRAINED: dict[type, type] = {
    **dict.fromkeys((AwareDatetime, NaiveDatetime, PastDatetime, FutureDatetime), datetime),
    **dict.fromkeys((PastDate, FutureDate), date),
}


def sole_member(annotation: object) -> Member | None:
    """The one type that an annotation admits besides `None`, if there is only one."""
    members = [member for member in members_of(annotation) if member.cls is not NoneType]
    return members[0] if len(members) == 1 else None


def sole_record(annotation: object) -> Record | None:
    """The record, if the annotation is one that has fields, or that or `None`."""
    member = sole_member(annotation)
    if member is None or not is_record(member.cls):
        return None
    record = record_of(member.annotation, None)
    return record if record.fields and not record.is_root else None


def scored_fields(scored: Member) -> dict[str, object]:
    """The type of each attribute of a `Scored[L]` that a table holds."""
    return {"value": get_args(scored.annotation)[0], "confidence": float}


def extras_of(value: object, record: Record) -> dict[str, object]:
    """The fields of a value that its record does not name."""
    if isinstance(value, Mapping):
        return {key: each for key, each in value.items() if key not in record.names}
    return getattr(value, "__pydantic_extra__", None) or {}


def field_of(record: object, name: str) -> object:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def as_cell(value: Any) -> object:
    """A value made of what every table library knows: scalars, lists and dicts."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Scored):
        return {"value": as_cell(value.value), "confidence": value.confidence}
    if _is_root_model(type(value)):
        return as_cell(value.root)
    if is_record(type(value)):
        record = record_of(type(value), None)
        fields = {name: field_of(value, name) for name in record.fields}
        return as_cell(fields | extras_of(value, record))
    if isinstance(value, Mapping):
        return {_as_key(key): as_cell(each) for key, each in value.items()}
    if isinstance(value, Set):
        return sorted(map(as_cell, value), key=str)
    if isinstance(value, Sequence):
        return [as_cell(each) for each in value]
    return to_jsonable_python(value, fallback=str)


def _as_key(key: object) -> object:
    cell = as_cell(key)
    return cell if isinstance(cell, Hashable) else to_json(cell).decode()


def _is_root_model(cls: type) -> bool:
    return getattr(cls, "__pydantic_root_model__", False) is True


def dtype_of(annotation: object, cells: Sequence[Any], depth: int = 0) -> DType | None:
    """The column type that holds these cells exactly, or `None` if there is none.

    It follows the annotation, so that it does not depend on which rows failed.
    """
    cells = [cell for cell in cells if cell is not None]
    member = sole_member(annotation)
    if depth > _DEEPEST_TYPE:  # as in a recursive type
        return None
    if member and member.cls is Scored:
        return _struct_dtype(scored_fields(member), cells, depth + 1)
    if record := sole_record(annotation):
        fields = {name: field.annotation for name, field in record.fields.items()}
        return None if record.keeps_extras else _struct_dtype(fields, cells, depth + 1)
    if member and (container := as_container(member.annotation)) and not issubclass(member.cls, Mapping):
        if not all(isinstance(cell, list) for cell in cells):
            return None
        item, *others = container[1]
        if any(other not in (item, ...) for other in others):
            return None
        dtype = dtype_of(item, [each for cell in cells for each in cell], depth + 1)
        return None if dtype is None else narwhals.List(dtype)
    return _scalar_dtype(frozenset(_cell_classes(annotation)), cells)


def _struct_dtype(fields: Mapping[str, object], cells: Sequence[Any], depth: int) -> DType | None:
    if not all(isinstance(cell, dict) and cell.keys() <= fields.keys() for cell in cells):
        return None
    dtypes = {}
    for name, annotation in fields.items():
        dtype = dtype_of(annotation, [cell.get(name) for cell in cells], depth)
        if dtype is None:
            return None
        dtypes[name] = dtype
    return narwhals.Struct(dtypes)


def _cell_classes(annotation: object) -> Iterator[type]:
    for member in members_of(annotation):
        if get_origin(member.annotation) is Literal:
            yield from (type(as_cell(label)) for label in get_args(member.annotation))
        elif issubclass(member.cls, _WRITTEN_AS_TEXT):
            yield str
        elif member.cls is not NoneType:
            yield _CONSTRAINED.get(member.cls, member.cls)


def _scalar_dtype(classes: frozenset[type], cells: Sequence[Any]) -> DType | None:
    if classes not in _DTYPES:  # a custom type's cells may be of another class
        classes = frozenset(map(type, cells)) or classes
    if classes == {datetime}:
        are_aware = {cell.tzinfo is not None for cell in cells}
        if len(are_aware) > 1 or not all(map(_exists_in_utc, cells)):
            return None
        return narwhals.Datetime("us", UTC if any(are_aware) else None)
    if classes == {Decimal}:
        return _decimal_dtype(cells)
    return _DTYPES.get(classes) if all(_fits(cell, classes) for cell in cells) else None


def _fits(cell: object, classes: frozenset[type]) -> bool:
    """Whether the column type of these classes holds a cell exactly."""
    if type(cell) is int and float in classes:
        return abs(cell) <= 2**53
    if type(cell) not in classes:  # a validator may return another type than it was declared with
        return False
    match cell:
        case int():
            return abs(cell) < 2**63
        case time():
            return cell.tzinfo is None
        case timedelta():
            return abs(cell) <= _LONGEST_DURATION
    return True


def _exists_in_utc(cell: datetime) -> bool:
    """Not so for the last hours of 9999 in America, which a model may write for "never"."""
    try:
        cell.replace(tzinfo=cell.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        return False
    return True


def _decimal_dtype(cells: Sequence[Decimal]) -> DType | None:
    if not all(cell.is_finite() for cell in cells):
        return None
    scale = max((-int(cell.as_tuple().exponent) for cell in cells), default=0)
    scale = max(scale, 0)
    whole_digits = max((cell.adjusted() + 1 for cell in cells), default=0)
    return narwhals.Decimal(_MOST_DIGITS, scale) if max(whole_digits, 0) + scale <= _MOST_DIGITS else None
