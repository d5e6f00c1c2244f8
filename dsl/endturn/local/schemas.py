"""Recognises the results that the embedded model need not write as JSON."""

from __future__ import annotations

from endturn.json_schemas import DEFINITIONS, Schema, subschema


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
