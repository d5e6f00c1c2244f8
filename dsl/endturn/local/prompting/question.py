"""A choice of labels that a reply needs: the whole result, or a field of a record."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from endturn.json_schemas import Label, Schema, as_json, branches_of, item_labels_of, labels_of, subschema
from endturn.label_turns import label_words
from endturn.local.prompting.request import Path, Slot


@dataclass(frozen=True)
class Question:
    """The labels to choose from, and where the choice goes."""

    slot: Slot
    labels: Sequence[Label]
    array: Schema | None
    """The schema of the list, if several labels may be chosen."""
    field: str = ""
    """The name and description of the field, unless it is the whole result."""

    @classmethod
    def of(cls, slot: Slot, schema: Schema, field: str = "") -> Question | None:
        """The question, if the schema is of a label or a list of labels."""
        if labels := labels_of(schema):
            return cls(slot, labels, None, field)
        if labels := item_labels_of(schema):
            return cls(slot, labels, schema, field)
        return None

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(label_words(self.labels))

    @cached_property
    def meanings(self) -> tuple[str, ...]:
        """Each label's words, with its description if it has one."""
        return tuple(
            ": ".join(filter(None, [words, label.description]))
            for label, words in zip(self.labels, self.words, strict=True)
        )

    @property
    def is_yes_or_no(self) -> bool:
        return sorted(as_json(label.value) for label in self.labels) == ["false", "true"]

    def indices_of(self, answer: JsonValue) -> list[int]:
        """The positions of the labels in an answer."""
        values = answer if self.array and isinstance(answer, list) else [answer]
        return [self._positions[key] for key in map(as_json, values) if key in self._positions]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {as_json(label.value): index for index, label in enumerate(self.labels)}


def field_questions(slot: Slot, schema: Schema) -> list[Question]:
    """A question for each label field of a record, and of the records in it."""
    return list(_field_questions(slot, schema, (), []))


def with_answers(schema: Schema, answers: Mapping[Path, JsonValue]) -> Schema:
    """The schema of a record, narrowed so that the fields at these paths can only have these values."""
    if () in answers:
        return {"const": answers[()]}
    record = _record_in(schema)
    if record is None:
        return schema
    properties, required = dict(record["properties"]), list(record.get("required", ()))
    for name, child in record["properties"].items():
        if inner := {path[1:]: value for path, value in answers.items() if path[0] == name}:
            properties[name] = with_answers(subschema(child, schema), inner)
            if () in inner and name not in required:
                required.append(name)
    narrowed = record | {"properties": properties, "required": required}
    if branches := branches_of(schema):
        nulls = [branch for branch in branches if branch.get("type") == "null"]
        return subschema({"anyOf": [narrowed, *nulls]}, schema)
    return narrowed


def _field_questions(slot: Slot, schema: Schema, names: Path, within: list[Schema]) -> Iterator[Question]:
    record = _record_in(schema)
    if record is None or record["properties"] in within:
        return
    for name, child in record["properties"].items():
        field, path = subschema(child, schema), (*names, name)
        title = " ".join(path).replace("_", " ").capitalize()
        text = ": ".join(filter(None, [title, field.get("description")]))
        if question := Question.of(slot.at(name), field, text):
            yield question
        else:
            yield from _field_questions(slot.at(name), field, path, [*within, record["properties"]])


def _record_in(schema: Schema) -> Schema | None:
    """The schema if it is of a record, or the record's if it is of a record or null."""
    if "properties" in schema:
        return schema
    others = [subschema(branch, schema) for branch in branches_of(schema) if branch.get("type") != "null"]
    if len(others) == 1 and "properties" in others[0]:
        return others[0]
    return None
