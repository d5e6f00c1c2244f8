"""Reads JSON schemas: finds labels, and describes the rest in words that a small model follows."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

Schema = dict[str, Any]

# Keys that belong to the document, and so go with any part that is cut out of it.
_DEFINITIONS = ("$defs", "definitions")
_LONGEST_ENUM_SHOWN = 100


class Label(NamedTuple):
    value: Any
    description: str | None = None

    @property
    def key(self) -> str:
        return as_text(self.value)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)


def part(schema: Schema | bool, document: Schema) -> Schema:
    """A subschema as a document of its own, with references at its top followed."""
    found = dict(schema) if isinstance(schema, dict) else {}
    followed: set[str] = set()
    while (reference := found.get("$ref", "")).startswith("#/") and reference not in followed:
        followed.add(reference)
        target: Any = document
        for step in reference.split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if target else None
        if not isinstance(target, dict):
            break
        del found["$ref"]
        found = target | found
    return {key: document[key] for key in _DEFINITIONS if key in document} | found


def sole_argument(parameters: Schema) -> tuple[str, Schema] | None:
    """The name and schema of a tool's argument, if it takes exactly one."""
    parameters = part(parameters, parameters)
    properties = parameters.get("properties", {})
    if len(properties) != 1 or parameters.get("required") != list(properties):
        return None
    [(name, schema)] = properties.items()
    return name, part(schema, parameters)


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
    for branch in _branches(schema):
        if (found := labels_of(part(branch, schema), depth + 1)) is None:
            return None
        labels |= {as_json(label.value): label for label in found}
    return list(labels.values()) or None


def item_labels_of(schema: Schema) -> list[Label] | None:
    """The labels of a list of labels."""
    if schema.get("type") != "array" or "prefixItems" in schema:
        return None
    return labels_of(part(schema.get("items", {}), schema))


def is_free_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and set(schema) <= {"type", "title", "description", *_DEFINITIONS}


def in_object(name: str, schema: Schema) -> Schema:
    """The schema of an object whose only field has this schema."""
    field = {key: value for key, value in schema.items() if key not in _DEFINITIONS}
    return part({"type": "object", "properties": {name: field}, "required": [name]}, schema)


def outline(schema: Schema, within: tuple[str, ...] = ()) -> str:
    """The schema as a sketch of a value, like `{"name": string, "tags": [string, ...]}`."""

    def inner(child: Schema | bool) -> str:
        reference = child.get("$ref") if isinstance(child, dict) else None
        if reference in within:
            return "the same kind of object"
        return outline(part(child, schema), (*within, reference) if reference else within)

    if labels := labels_of(schema):
        shown = [as_json(label.value) for label in labels[:_LONGEST_ENUM_SHOWN]]
        return " | ".join(shown + ["..."] * (len(labels) > len(shown)))
    if branches := _branches(schema):
        union = " | ".join(dict.fromkeys(map(inner, branches)))
        # That is how a Decimal looks, and in a string the model would add a currency sign.
        return re.sub(r"^number \| string\b", "number", union)
    if "properties" in schema:
        fields = (f"{as_json(name)}: {inner(child)}" for name, child in schema["properties"].items())
        return "{" + ", ".join(fields) + "}"
    if "prefixItems" in schema:
        return "[" + ", ".join(map(inner, schema["prefixItems"])) + "]"
    match schema.get("type"):
        case "object":
            return f"{{<key>: {inner(schema.get('additionalProperties', {}))}, ...}}"
        case "array":
            return f"[{inner(schema.get('items', {}))}, ...]"
        case "string" if "format" in schema:
            return f"string ({'YYYY-MM-DD' if schema['format'] == 'date' else schema['format']})"
        case list(kinds):
            return " | ".join(kinds)
        case kind:
            return str(kind or "any value")


def field_notes(schema: Schema) -> list[str]:
    """`name: description` for every described field, at any depth."""
    notes: list[str] = []
    pending: list[Any] = [schema]
    for node in pending:
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            properties = node.get("properties")
            for name, child in properties.items() if isinstance(properties, dict) else ():
                if isinstance(child, dict) and isinstance(child.get("description"), str):
                    notes.append(f"{name}: {child['description']}")
    return list(dict.fromkeys(notes))


def _branches(schema: Schema) -> list[Schema]:
    return schema.get("anyOf") or schema.get("oneOf") or []
