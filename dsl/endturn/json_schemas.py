"""Reads JSON schemas: follows references, walks their parts, and finds the labels that a schema lists."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pydantic import JsonValue

Schema = dict[str, Any]

# Keys that belong to the document, and so go with any part that is cut out of it.
DEFINITIONS = ("$defs", "definitions")

# The keys that hold one schema, a list of schemas, or schemas by name.
_ONE = ("items", "additionalProperties", "propertyNames", "contentSchema", "not")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties")


class Label(NamedTuple):
    """One of the values that a schema lists."""

    value: JsonValue
    description: str | None = None

    @property
    def key(self) -> str:
        return as_text(self.value)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)


def target_of(reference: str, document: Schema) -> Schema | None:
    """The schema that a `$ref` names, or `None` if the document does not hold it."""
    if not reference.startswith("#/"):
        return None
    target: object = document
    for step in reference.split("/")[1:]:
        if not isinstance(target, dict):
            return None
        target = target.get(step.replace("~1", "/").replace("~0", "~"))
    return target if isinstance(target, dict) else None


def subschema(schema: Schema | bool, document: Schema) -> Schema:
    """A subschema as a document of its own, with references at its top followed."""
    found = dict(schema) if isinstance(schema, dict) else {}
    followed: set[str] = set()
    while (reference := found.get("$ref")) and reference not in followed:
        followed.add(reference)
        if (target := target_of(reference, document)) is not None:
            del found["$ref"]
            found = target | found
    return {key: document[key] for key in DEFINITIONS if key in document} | found


def rewritten(schema: Schema, rewrite: Callable[[Schema], Schema]) -> Schema:
    """A copy with `rewrite` applied to each schema directly inside it. Definitions and data stay."""

    def visit(child: object) -> object:
        return rewrite(child) if isinstance(child, dict) else child

    new = dict(schema)
    for key, value in schema.items():
        if key in _ONE:
            new[key] = visit(value)
        elif key in _LISTED:
            new[key] = [visit(each) for each in value]
        elif key in _NAMED:
            new[key] = {name: visit(each) for name, each in value.items()}
    return new


def descendants(schema: Schema, document: Schema) -> Iterator[Schema]:
    """A schema and all that it holds or refers to, outer ones first. Each reference is followed once."""
    followed: set[str] = set()
    found = [schema]

    def note(child: Schema) -> Schema:
        found.append(child)
        return child

    for each in found:
        yield each
        rewritten(each, note)
        if (reference := each.get("$ref")) and reference not in followed:
            followed.add(reference)
            if target := target_of(reference, document):
                found.append(target)


def labels_of(schema: Schema, depth: int = 0) -> list[Label] | None:
    """Every value that the schema allows, if it lists them."""
    if "const" in schema:
        return [Label(schema["const"], schema.get("description") if depth else None)]
    if "enum" in schema:
        return [Label(value) for value in schema["enum"]] or None
    if schema.get("type") == "boolean":
        return [Label(True), Label(False)]
    if schema.get("type") == "null":
        return [Label(None)]
    if depth > 8:  # a union that contains itself
        return None
    labels: dict[str, Label] = {}
    for branch in branches_of(schema):
        if (found := labels_of(subschema(branch, schema), depth + 1)) is None:
            return None
        labels |= {as_json(label.value): label for label in found}
    return list(labels.values()) or None


def item_labels_of(schema: Schema) -> list[Label] | None:
    """The labels of a list of labels."""
    if schema.get("type") != "array" or "prefixItems" in schema:
        return None
    return labels_of(subschema(schema.get("items", {}), schema))


def branches_of(schema: Schema) -> list[Schema]:
    """The members of a union."""
    return schema.get("anyOf") or schema.get("oneOf") or []
