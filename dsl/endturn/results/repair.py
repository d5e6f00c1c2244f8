"""Decoding containers that a model sent as JSON strings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from endturn.limits import MAX_NESTING

Schema = dict[str, Any]


def parse_json(text: str) -> Any:
    """Whole, standard JSON, or `ValueError`."""
    return from_json(text.encode(), allow_inf_nan=False)


def decode_containers(value: Any, schema: Schema) -> Any:
    """`value` with each string decoded where the schema wants a container and allows no string."""
    return _repair(value, [schema], schema.get("$defs", {}), 0)


def _repair(value: Any, schemas: list[Any], definitions: Schema, depth: int) -> Any:
    if depth > MAX_NESTING or not isinstance(value, str | list | dict):
        return value
    options = list(_alternatives(schemas, definitions, set()))
    kinds = {kind for option in options for kind in _kinds(option)}
    if not kinds or "any" in kinds:
        return value
    if isinstance(value, str):
        wanted = {"[": "array", "{": "object"}.get(value.lstrip()[:1])
        if "string" in kinds or wanted not in kinds:
            return value
        try:
            value = parse_json(value)
        except ValueError:
            return value
    if isinstance(value, list):
        arrays = [option for option in options if "array" in _kinds(option)]
        return [
            _repair(item, [_item_schema(array, index) for array in arrays], definitions, depth + 1)
            for index, item in enumerate(value)
        ]
    objects = [option for option in options if "object" in _kinds(option)]
    return {
        key: _repair(item, [s for each in objects for s in _value_schemas(each, key)], definitions, depth + 1)
        for key, item in value.items()
    }


def _alternatives(schemas: list[Any], definitions: Schema, followed: set[str]) -> Iterator[Schema]:
    for schema in schemas:
        if not isinstance(schema, dict):
            yield {}
        elif reference := schema.get("$ref"):
            if reference not in followed:
                followed.add(reference)
                target = definitions.get(reference.rpartition("/")[2], {})
                yield from _alternatives([target], definitions, followed)
        elif branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            yield from _alternatives(branches, definitions, followed)
        else:
            yield schema


def _kinds(schema: Schema) -> list[str]:
    kind = schema.get("type", "any")
    return kind if isinstance(kind, list) else [kind]


def _item_schema(array: Schema, index: int) -> Any:
    leading = array.get("prefixItems", ())
    return leading[index] if index < len(leading) else array.get("items", {})


def _value_schemas(record: Schema, key: str) -> list[Any]:
    if key in record.get("properties", ()):
        return [record["properties"][key]]
    others = [*record.get("patternProperties", {}).values(), record.get("additionalProperties")]
    return [schema for schema in others if schema]
