"""Which fields of a value are sent, given its declared class and its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from pydantic_core import MISSING

from endturn.values.records import Field, Record, is_record, version_of

if TYPE_CHECKING:
    from endturn.values.declared import Declared


class Layout:
    """The fields of a declared class that a value's own class does not hide, each with its type."""

    def __init__(self, declared: Record, own: Record, fields: dict[str, tuple[Field, Declared]]) -> None:
        self.declared = declared
        self.own = own
        self.fields = fields
        self.version = version_of(own.cls)
        self.needs_pydantic = declared.needs_pydantic or own.needs_pydantic
        self.is_rewritten = declared.has_own_serializer or own.has_own_serializer
        has_conditions = any(field.exclude_if for field in (*declared.fields.values(), *own.fields.values()))
        self.is_plain = not (
            self.needs_pydantic or has_conditions or declared.is_root or declared.keeps_extras
        )

    def read(self, value: object) -> dict[str, object]:
        """The fields of a record or mapping that may be sent, by name, before any serializer."""
        names = self.declared.names
        found: dict[Any, object]
        if isinstance(value, Mapping) and not is_record(type(value)):
            found = {names.get(key, key): each for key, each in value.items()}
        else:
            found = {name: getattr(value, name, MISSING) for name in self.fields}
            found |= getattr(value, "__pydantic_extra__", None) or {}
        return {name: raw for name, raw in found.items() if self._sends(name, raw)}

    def _sends(self, name: str, raw: object) -> bool:
        if name not in self.fields:
            return self.declared.keeps_extras and name not in self.declared.names
        conditions = (self.declared.fields[name].exclude_if, self.own.fields[name].exclude_if)
        return raw is not MISSING and not any(condition and condition(raw) for condition in conditions)


def likeliest(records: Iterable[Record], values: Mapping[Any, object]) -> Record | None:
    """The record that these fields fit best, or `None` if they share no name with any."""

    def fit(record: Record) -> tuple[int, int, int]:
        shared = [key for key in values if key in record.names]
        tags = sum(_tag_fit(record.fields.get(record.names[key]), values[key]) for key in shared)
        return tags, len(shared), -len(record.fields)

    candidates = [
        record
        for record in records
        if not record.names.keys().isdisjoint(values) or (record.is_typed_dict and record.keeps_extras)
    ]
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=fit, default=None)


def _tag_fit(field: Field | None, value: object) -> int:
    if field is None or get_origin(field.annotation) is not Literal or not isinstance(value, str | int):
        return 0
    return 1 if value in get_args(field.annotation) else -1
