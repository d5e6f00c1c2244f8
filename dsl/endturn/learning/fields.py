"""The label fields of a result, and answers as rows of a classifier's columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from endturn.json_schemas import Schema
from endturn.learning.classifier import Flags, Floats
from endturn.learning.classifier.heads import Head, OneOf, SomeOf
from endturn.learning.classifier.model import spans
from endturn.learning.rows import nested
from endturn.results.enum_docstrings import member_docstring
from endturn.results.label_type import LabelType
from endturn.results.labels import Name, name_as_text
from endturn.results.references import inline_references
from endturn.results.result_type import ResultType
from endturn.tasks.outcome import Answer

_WORD_BREAK = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


class LabelField(NamedTuple):
    """A label, or a list of them, at a path such as `result` or `result.team`."""

    path: str
    names: tuple[Name, ...]
    """With `None` last, if that is an answer."""
    descriptions: tuple[str | None, ...]
    sizes: tuple[int, int] | None
    """For a list, the fewest and the most labels."""

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.path.split(".")[1:])

    @property
    def head(self) -> Head:
        return SomeOf(len(self.names), *self.sizes) if self.sizes else OneOf(len(self.names))

    def shown(self, name: Name) -> str:
        """One of its labels, for a message."""
        return f"{'.'.join(self.keys)}={name!r}" if self.keys else repr(name)


def label_fields(result: ResultType) -> tuple[LabelField, ...]:
    schema = inline_references(result.schema())
    return tuple(_field(path, labels, schema) for path, labels in result.label_fields.items())


def _field(path: str, field: LabelType, schema: Schema) -> LabelField:
    labels = field.labels
    names = list(labels.names)
    descriptions = [
        given or member_docstring(label)
        for label, given in zip(labels.labels, labels.descriptions, strict=True)
    ]
    if field.is_optional:
        names.append(None)
        descriptions.append(None)
    sizes = None
    if labels.many:
        for key in path.split(".")[1:]:
            schema = _not_null(schema).get("properties", {}).get(key, {})
        array = _not_null(schema)
        sizes = array.get("minItems", 0), array.get("maxItems", len(names))
    return LabelField(path, tuple(names), tuple(descriptions), sizes)


def _not_null(schema: Schema) -> Schema:
    options: list[Schema] = schema.get("anyOf", [schema])
    return schema | next(option for option in options if option.get("type") != "null")


class _Probabilities(Mapping[str, float]):
    """A field's probabilities by label. Every task of a map keeps one, and a dict is far larger."""

    def __init__(self, positions: Mapping[str, int], values: Floats) -> None:
        self._positions = positions
        self._values = values

    def __getitem__(self, name: str) -> float:
        return float(self._values[self._positions[name]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


class Columns:
    """One column for each label of each field."""

    def __init__(self, fields: Sequence[LabelField]) -> None:
        self.fields = fields
        self.heads = [field.head for field in fields]
        self.labels = [(field, name) for field in fields for name in field.names]
        self._spans = spans(self.heads)
        self._positions = {
            field.path: {name_as_text(name): at for at, name in enumerate(field.names)} for field in fields
        }

    def targets(self, answers: Sequence[JsonValue]) -> Floats:
        """A row for each answer, with 1 for each of its labels. `ValueError` if it leaves out a field."""
        targets = np.zeros((len(answers), len(self.labels)), np.float32)
        for row, answer in enumerate(answers):
            for field, span in zip(self.fields, self._spans, strict=True):
                for name in _names_in(answer, field):
                    position = self._positions[field.path].get(name_as_text(name))
                    if position is None:
                        raise ValueError(
                            f"{field.path} is written as {name!r}, which names none of its labels. "
                            "In a record, a label's value must be a string or a number"
                        )
                    targets[row, span.start + position] = 1
        return targets

    def answer(self, chosen: Flags, probabilities: Floats) -> Answer:
        """The answer that one row stands for."""
        values: dict[tuple[str, ...], JsonValue] = {}
        figures = {}
        for field, span in zip(self.fields, self._spans, strict=True):
            names: list[JsonValue] = [field.names[at] for at in np.flatnonzero(chosen[span])]
            if field.sizes is None:
                values[field.keys] = names[0]
            else:
                values[field.keys] = None if None in names else names
            figures[field.path] = _Probabilities(self._positions[field.path], probabilities[span])
        return Answer(nested(values), figures)

    def hints(self, result: ResultType) -> tuple[list[str], Floats]:
        """The labels' names and descriptions as texts, with targets that are NaN in other fields."""
        texts = []
        targets = []
        for field, span in zip(self.fields, self._spans, strict=True):
            labels = result.label_fields[field.path].labels.labels
            for at, label in enumerate(labels):
                for text in _texts_of(label, field.names[at], field.descriptions[at]):
                    target = np.full(len(self.labels), np.nan)
                    target[span] = np.arange(len(field.names)) == at
                    texts.append(text)
                    targets.append(target)
        return texts, np.array(targets, np.float32).reshape(len(texts), len(self.labels))


def _names_in(answer: JsonValue, field: LabelField) -> list[Name]:
    for key in field.keys:
        if not isinstance(answer, dict) or key not in answer:
            raise ValueError(f"a result has no {'.'.join(field.keys)}, but a classifier gives every field")
        answer = answer[key]
    items = answer if isinstance(answer, list) else [answer]
    return [item for item in items if not isinstance(item, list | dict)]


def _texts_of(label: object, name: Name, description: str | None) -> Iterator[str]:
    """Numbers, yes and no say nothing of a text, and so give none."""
    spelt = label.name if isinstance(label, Enum) else name
    if isinstance(spelt, str) and any(map(str.isalpha, spelt)):
        yield _WORD_BREAK.sub(" ", spelt).strip().lower()
    if description:
        yield description
