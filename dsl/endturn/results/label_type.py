"""Labels as a result type: answered by index where that is safe, and by name elsewhere."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Mapping
from enum import Enum
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter

from endturn.results.adapters import Schema
from endturn.results.annotations import member_docstring
from endturn.results.classifier import Classifier
from endturn.results.labels import Labels, Name, name_as_text, telling_value
from endturn.results.repair import decode_containers
from endturn.results.result_type import ResultType
from endturn.text import one_line

# Providers cap an enum's size: OpenAI limits its total length above 250 values.
_LARGEST_ENUM = 250
_PLAIN_WORD = re.compile(r"[\w./-]+")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class LabelType(ResultType):
    labels: Labels

    def __init__(self, annotation: Any, classifier: Classifier) -> None:
        self.annotation = annotation
        self.labels = labels = classifier.labels
        self._optional = classifier.optional
        self._always_by_name = labels.indices_would_mislead()
        self._index_of_name = {name_as_text(name): index for index, name in enumerate(labels.names)}
        for index, label in enumerate(labels.labels):
            if isinstance(label, Enum) and isinstance(label.value, str):  # the legend shows it
                self._index_of_name.setdefault(label.value, index)
        self._descriptions = [
            given or member_docstring(label)
            for label, given in zip(labels.labels, labels.descriptions, strict=True)
        ]
        self._constraints: TypeAdapter[Any] | None = (
            TypeAdapter(annotation, config=ConfigDict(strict=True)) if classifier.annotated else None
        )

    def raw_type(self) -> Any:
        one: Any = Literal[self.labels.names] if self._always_by_name else int
        if one is not int and set(map(repr, self.labels.names)) == {"True", "False"}:
            one = bool
        whole = list[one] if self.labels.many else one
        return whole | None if self._optional else whole

    def describe(self) -> str:
        return self._legend(self._always_by_name)

    def schema(self, by_name: bool = False) -> Schema:
        schema = self._name_schema(by_name) if by_name or self._always_by_name else self._index_schema()
        declared = self._declared_schema()
        notes = [declared.get("description") or self._enum_docstring(), schema.pop("description", None)]
        if self.labels.many:
            schema = {"type": "array", "items": schema}
            if not self.labels.allow_empty:
                schema["minItems"] = 1
            schema |= {key: declared[key] for key in ("minItems", "maxItems") if key in declared}
        if self._optional:
            schema = {"anyOf": [schema, {"type": "null"}]}
        if any(notes):
            schema["description"] = "\n".join(filter(None, notes))
        return schema

    def _declared_schema(self) -> Schema:
        declared = self._constraints.json_schema() if self._constraints else {}
        return {**declared.get("anyOf", [{}])[0], **declared}

    def _enum_docstring(self) -> str | None:
        first = self.labels.labels[0]
        return vars(type(first)).get("__doc__") if isinstance(first, Enum) else None

    def _index_schema(self) -> Schema:
        last = len(self.labels.labels) - 1
        return {"type": "integer", "minimum": 0, "maximum": last, "description": self._legend(by_name=False)}

    def _name_schema(self, only_enums: bool) -> Schema:
        names = self.labels.names
        kinds = list(dict.fromkeys(_JSON_TYPES.get(type(name), "string") for name in names))
        typed: Schema = {"type": kinds[0]} if len(kinds) == 1 else {}
        details = [self._detail(index) for index in range(len(names))]
        if len(names) > _LARGEST_ENUM and not only_enums:
            open_ended = typed or {"anyOf": [{"type": kind} for kind in kinds]}
            return {**open_ended, "description": self._legend(by_name=True)}
        if any(details) and only_enums:
            options = zip(names, details, strict=True)
            return {"anyOf": [{"const": n} | ({"description": d} if d else {}) for n, d in options]}
        schema = typed if kinds == ["boolean"] and len(names) == 2 else {**typed, "enum": list(names)}
        return {**schema, "description": self._legend(by_name=True)} if any(details) else schema

    def _legend(self, by_name: bool) -> str:
        details = [self._detail(index) for index in range(len(self.labels.names))]
        entries = [
            f"{'' if by_name else f'{index}='}{_quoted(name)}{f': {detail}' if detail else ''}"
            for index, (name, detail) in enumerate(zip(self.labels.names, details, strict=True))
        ]
        return ("\n" if any(details) else " ").join(["One of:" if by_name else "Index of:", *entries])

    def _detail(self, index: int) -> str:
        label = self.labels.labels[index]
        parts = [telling_value(label) if isinstance(label, Enum) else None, self._descriptions[index]]
        return " ".join(" ".join(filter(None, parts)).split())

    def decode(self, raw: Any, by_name: bool = False) -> Any:
        if raw is None and self._optional:
            return None
        value = self.labels.validate(self._indices(raw, by_name))
        return self._constraints.validate_python(value) if self._constraints else value

    def _indices(self, raw: Any, by_name: bool) -> Any:
        if not self.labels.many:
            return self._index(raw, by_name)
        raw = decode_containers(raw, {"type": "array"})
        return [self._index(item, by_name) for item in raw] if isinstance(raw, list) else raw

    def _index(self, answer: Any, by_name: bool) -> Any:
        by_name = by_name or self._always_by_name
        if isinstance(answer, str) or (by_name and isinstance(answer, int | float | None)):
            index = self._index_of_name.get(name_as_text(answer))
            if index is None and type(answer) in (int, float):
                equal = (i for i, x in enumerate(self.labels.labels) if type(x) is not bool and x == answer)
                index = next(equal, None)
            if index is not None:
                return index
        if by_name:
            raise ValueError(
                f"{one_line(repr(answer), 100)} is no label. {one_line(self._legend(True), 500)}"
            )
        # Gemini sends every number as a float.
        return int(answer) if type(answer) is float and answer.is_integer() else answer

    def coerce(self, given: Any) -> Any:
        try:
            return self.decode(given)
        except ValueError as error:
            try:
                return self.check(given)
            except ValueError:
                raise error from None

    def check(self, value: Any) -> Any:
        if value is None and self._optional:
            return None
        if self.labels.many and not isinstance(value, list):
            raise ValueError(f"Expected a list of labels, got {one_line(repr(value), 100)}.")
        indices = [self._position(item) for item in value] if self.labels.many else self._position(value)
        chosen = self.labels.validate(indices)
        return self._constraints.validate_python(chosen) if self._constraints else chosen

    def _position(self, value: Any) -> int:
        for index, label in enumerate(self.labels.labels):
            if label is value or (type(label) is type(value) and (label == value) is True):
                return index
        raise ValueError(f"{one_line(repr(value), 100)} is not one of {one_line(str(self), 300)}.")

    def _each(self, chosen: Any, convert: Callable[[Any], Any]) -> Any:
        if chosen is None and self._optional:
            return None
        return [convert(each) for each in chosen] if self.labels.many else convert(chosen)

    def without_indices(self, raw: Any, by_name: bool) -> Any:
        indices = None if raw is None and self._optional else self._indices(raw, by_name)
        return self._each(indices, self.labels.names.__getitem__)

    def with_indices(self, stored: Any, by_name: bool) -> Any:
        if by_name or self._always_by_name:
            return stored
        return self._each(stored, lambda name: self._index_of_name.get(name_as_text(name)))

    def as_data(self, value: Any) -> Any:
        return self._each(value, lambda label: self.labels.names[self._position(label)])

    def probabilities(self, by_key: Mapping[str, float]) -> dict[Any, float] | None:
        found: dict[Any, float] = {}
        for key, probability in by_key.items():
            if (index := self._index_of_name.get(key)) is not None:
                label = self.labels.labels[index]
                found[label if isinstance(label, Hashable) else key] = probability
            elif key == "null" and self._optional:
                found[None] = probability
        return found or None

    def __str__(self) -> str:
        return repr(list(self.labels.labels))


def _quoted(name: Name) -> str:
    plain = isinstance(name, str) and _PLAIN_WORD.fullmatch(name)
    return str(name) if plain else json.dumps(name, ensure_ascii=False)
