"""Making the arguments of a paused call again, from the JSON that its model was sent."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress

from pydantic import TypeAdapter
from pydantic_core import SchemaValidator, core_schema

from endturn.functions.definition import Definition
from endturn.results import core_schemas
from endturn.results.core_schemas import Node
from endturn.values.serialise import Serialiser
from endturn.values.typed import Typed


def restore_arguments(definition: Definition, texts: Mapping[str, str]) -> dict[str, object]:
    """Each argument in its declared type, or as JSON data if no value of that type gives the same JSON."""
    return {name: _restore(definition, name, text) for name, text in texts.items()}


def _restore(definition: Definition, name: str, text: str) -> object:
    data = json.loads(text)
    for validator_of in (_as_declared, _without_conversions):
        with suppress(Exception):  # the type's own validators may raise anything, and must not block the turn
            value = validator_of(definition.annotations[name]).validate_json(text)
            if json.loads(Serialiser().as_json(name, Typed(value, definition.declared[name]))) == data:
                return value
    return data


def _as_declared(annotation: type[object]) -> SchemaValidator:
    return SchemaValidator(TypeAdapter(annotation).core_schema)


def _without_conversions(annotation: type[object]) -> SchemaValidator:
    # Without this keyword, pydantic-core uses each class's own validator.
    return SchemaValidator(_plain(TypeAdapter(annotation).core_schema), _use_prebuilt=False)


def _plain(node: Node) -> Node:
    """A schema that reads enums as prompts spell them, and runs none of the user's validators."""
    if node["type"] in core_schemas.VALIDATORS and core_schemas.is_users_validator(node):
        return core_schemas.in_place_of(node, _plain(node["schema"]))
    if node["type"] == "enum":
        members = {json.loads(Serialiser().as_json("member", member)): member for member in node["members"]}
        by_name = core_schema.no_info_after_validator_function(
            members.get, core_schema.literal_schema(list(members))
        )
        by_value = {key: value for key, value in node.items() if key != "ref"}
        return core_schemas.in_place_of(node, core_schema.union_schema([by_name, by_value]))
    return core_schemas.rewritten(node, _plain)
