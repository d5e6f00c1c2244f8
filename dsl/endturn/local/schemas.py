"""Takes JSON schemas apart, and describes them in words that a small model follows."""

from __future__ import annotations

import re

from endturn.json_schemas import DEFINITIONS, Schema, as_json, branches_of, labels_of, subschema

_LONGEST_ENUM_SHOWN = 100


def sole_argument(parameters: Schema) -> tuple[str, Schema] | None:
    """The name and schema of a tool's argument, if it takes exactly one."""
    parameters = subschema(parameters, parameters)
    properties = parameters.get("properties", {})
    if len(properties) != 1 or parameters.get("required") != list(properties):
        return None
    [(name, schema)] = properties.items()
    return name, subschema(schema, parameters)


def is_free_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and set(schema) <= {"type", "title", "description", *DEFINITIONS}


def is_quote(schema: Schema) -> bool:
    return schema.get("type") == "string" and schema.get("format") == "quote"


def has_quotes(schema: Schema) -> bool:
    """Whether a value of the schema can hold a quote. Definitions count only if they are referred to."""
    followed: set[str] = set()
    pending = [schema]
    for node in pending:
        if is_quote(node):
            return True
        if "$ref" in node and node["$ref"] not in followed:
            followed.add(node["$ref"])
            pending.append(subschema(node, schema))
        children = [*node.get("properties", {}).values(), *node.get("prefixItems", ()), *branches_of(node)]
        children += [node.get(key) for key in ("items", "additionalProperties", "propertyNames")]
        pending += [child for child in children if isinstance(child, dict)]
    return False


def in_object(name: str, schema: Schema) -> Schema:
    """The schema of an object whose only field has this schema."""
    field = {key: value for key, value in schema.items() if key not in DEFINITIONS}
    return subschema({"type": "object", "properties": {name: field}, "required": [name]}, schema)


def outline(schema: Schema, within: tuple[str, ...] = ()) -> str:
    """The schema as a sketch of a value, like `{"name": string, "tags": [string, ...]}`."""

    def inner(child: Schema | bool) -> str:
        reference = child.get("$ref") if isinstance(child, dict) else None
        if reference in within:
            return "the same kind of object"
        return outline(subschema(child, schema), (*within, reference) if reference else within)

    if labels := labels_of(schema):
        shown = [as_json(label.value) for label in labels[:_LONGEST_ENUM_SHOWN]]
        return " | ".join(shown + ["..."] * (len(labels) > len(shown)))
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
        case "string" if "format" in schema and not is_quote(schema):
            return f"string ({'YYYY-MM-DD' if schema['format'] == 'date' else schema['format']})"
        case list(kinds):
            return " | ".join(kinds)
        case kind:
            return str(kind or "any value")


def field_notes(schema: Schema) -> list[str]:
    """`name: description` for every described field, at any depth."""
    notes: list[str] = []
    pending: list[object] = [schema]
    for node in pending:
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            properties = node.get("properties")
            for name, child in properties.items() if isinstance(properties, dict) else ():
                if (
                    isinstance(child, dict)
                    and child.get("description")
                    and isinstance(child["description"], str)
                ):
                    notes.append(f"{name}: {child['description']}")
    return list(dict.fromkeys(notes))
