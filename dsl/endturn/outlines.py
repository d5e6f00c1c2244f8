"""Describes JSON schemas in words that a small model follows, and finds the quotes in them."""

from __future__ import annotations

import re

from endturn.json_schemas import DEFINITIONS, Schema, as_json, branches_of, descendants, labels_of, subschema

WRAPPER_FIELD = "answer"

_LONGEST_ENUM_SHOWN = 100


def is_quote(schema: Schema) -> bool:
    return schema.get("type") == "string" and schema.get("format") == "quote"


def has_quotes(schema: Schema) -> bool:
    """Whether a value of the schema can hold a quote."""
    return any(map(is_quote, descendants(schema, schema)))


def wrapped(schema: Schema) -> Schema:
    """The schema of an object whose only field has this schema."""
    field = {key: value for key, value in schema.items() if key not in DEFINITIONS}
    record = {"type": "object", "properties": {WRAPPER_FIELD: field}, "required": [WRAPPER_FIELD]}
    return subschema(record, schema)


def outline(schema: Schema, within: tuple[str, ...] = ()) -> str:
    """The schema as a sketch of a value, like `{"name": string, "tags": [string, ...]}`.

    `within` has the references that led here, so that a recursive type ends.
    """

    def inner(child: Schema | bool) -> str:
        reference = child.get("$ref") if isinstance(child, dict) else None
        if reference in within:
            return "the same kind of object"
        return outline(subschema(child, schema), (*within, reference) if reference else within)

    if labels := labels_of(schema):
        shown = [as_json(label.value) for label in labels[:_LONGEST_ENUM_SHOWN]]
        if len(labels) > len(shown):
            shown.append("...")
        return " | ".join(shown)
    if branches := branches_of(schema):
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
        case "string" if schema.get("format") == "date":
            return "string (YYYY-MM-DD)"
        case "string" if "format" in schema and not is_quote(schema):
            return f"string ({schema['format']})"
        case list(kinds):
            return " | ".join(kinds)
        case kind:
            return str(kind or "any value")


def field_notes(schema: Schema) -> list[str]:
    """`name: description` for every described field, at any depth."""
    notes = [
        f"{name}: {field['description']}"
        for record in descendants(schema, schema)
        for name, field in record.get("properties", {}).items()
        if isinstance(field, dict) and field.get("description")
    ]
    return list(dict.fromkeys(notes))
