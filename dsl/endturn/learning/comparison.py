"""Whether a result is the expected one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, RootModel

from endturn.results.result_type import ResultType
from endturn.results.scored import Scored


def bare(value: object) -> object:
    """The label of a `Scored`, and any other value as it is."""
    return value.value if isinstance(value, Scored) else value


def fields_of(value: object) -> Mapping[str, object]:
    """A record's fields by name. Other values have none."""
    if isinstance(value, BaseModel) and not isinstance(value, RootModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare
        }
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", ()), value, strict=False))
    return value if isinstance(value, dict) else {}


def confidences_in(value: object) -> Iterator[float]:
    """The confidence of each `Scored` in a value."""
    if isinstance(value, Scored):
        yield value.confidence
    for field in fields_of(value).values():
        yield from confidences_in(field)


class Equality:
    """`==`, except that a `Scored` is its label, and that a list of labels has no order."""

    def __init__(self, result: ResultType) -> None:
        self._lists = [field.labels.labels for field in result.label_fields.values() if field.labels.many]

    def __call__(self, expected: object, got: object) -> bool:
        expected, got = bare(expected), bare(got)
        if expected == got:
            return True
        if type(expected) is not type(got):
            return False
        if isinstance(expected, list) and isinstance(got, list):
            are_labels = any(all(item in labels for item in expected + got) for labels in self._lists)
            return are_labels and all(expected.count(item) == got.count(item) for item in expected + got)
        wanted, found = fields_of(expected), fields_of(got)
        if not wanted or wanted.keys() != found.keys():
            return False
        return all(self(wanted[name], found[name]) for name in wanted)
