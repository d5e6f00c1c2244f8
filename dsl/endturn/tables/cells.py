"""Results as the cells of a column, and the column's type."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import narwhals
from narwhals.dtypes import DType
from pydantic_core import to_jsonable_python

from endturn.results.scored import Scored
from endturn.values.members import Member, as_container, members_of
from endturn.values.records import is_record, record_of

_MOST_DIGITS = 38
_DEEPEST_TYPE = 8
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


def sole_member(annotation: object) -> Member | None:
    """The one type that an annotation admits besides `None`, if there is only one."""
    members = [member for member in members_of(annotation) if member.cls is not NoneType]
    return members[0] if len(members) == 1 else None


def record_fields(annotation: object) -> dict[str, object]:
    """The type of each field, if the annotation is one record, or that or `None`."""
    member = sole_member(annotation)
    if member is None or not is_record(member.cls) or _is_root_model(member.cls):
        return {}
    return {name: field.annotation for name, field in record_of(member.annotation, None).fields.items()}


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
        return {name: as_cell(field_of(value, name)) for name in record_of(type(value), None).fields}
    if isinstance(value, Mapping):
        return {as_cell(key): as_cell(each) for key, each in value.items()}
    if isinstance(value, Set):
        return sorted(map(as_cell, value), key=str)
    if isinstance(value, Sequence):
        return [as_cell(each) for each in value]
    return to_jsonable_python(value, fallback=str)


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
    if fields := record_fields(annotation):
        return _struct_dtype(fields, cells, depth + 1)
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
    if not all(isinstance(cell, dict) for cell in cells):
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
        elif issubclass(member.cls, Enum | str):
            yield str
        elif member.cls is not NoneType:
            yield member.cls


def _scalar_dtype(classes: frozenset[type], cells: Sequence[Any]) -> DType | None:
    if classes not in _DTYPES:  # the annotation may be pydantic's, such as `AwareDatetime` or `AnyUrl`
        classes = frozenset(map(type, cells)) or classes
    if classes == {datetime}:
        are_aware = {cell.tzinfo is not None for cell in cells}
        return None if len(are_aware) > 1 else narwhals.Datetime("us", UTC if any(are_aware) else None)
    if classes == {Decimal}:
        return _decimal_dtype(cells)
    if classes == {time} and any(cell.tzinfo for cell in cells):
        return None
    widest = 2**53 if float in classes else 2**63 - 1
    for cell in cells:
        # A validator may return another type than it was declared with.
        fits = type(cell) in classes or (type(cell) is int and float in classes)
        if not fits or (type(cell) is int and abs(cell) > widest):
            return None
    return _DTYPES.get(classes)


def _decimal_dtype(cells: Sequence[Decimal]) -> DType | None:
    if not all(cell.is_finite() for cell in cells):
        return None
    scale = max((-int(cell.as_tuple().exponent) for cell in cells), default=0)
    scale = max(scale, 0)
    whole_digits = max((cell.adjusted() + 1 for cell in cells), default=0)
    return narwhals.Decimal(_MOST_DIGITS, scale) if max(whole_digits, 0) + scale <= _MOST_DIGITS else None
