"""Not claiming OpenAI's strict mode for a schema that it would reject.

pydantic-ai claims it wherever its own checks pass, and those miss the rules below.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer
from pydantic_ai.tools import ToolDefinition

from endturn.models.identity_cache import identity_cache
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport

Schema: TypeAlias = Mapping[str, Any]
Definition = TypeVar("Definition", ToolDefinition, OutputObjectDefinition)

_MOST_LEVELS = 10
_MOST_PROPERTIES = 5000
_MOST_ENUM_VALUES = 1000
_MOST_CHARACTERS = 120_000
_LONG_ENUM = 250
_MOST_CHARACTERS_OF_LONG_ENUM = 15_000
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')
_UNSUPPORTED = ("allOf", "not", "if", "prefixItems")


class StrictModeTransport(WrapperTransport):
    """Turns strict mode off for the tools and output schemas that OpenAI cannot enforce."""

    async def send(self, request: Request) -> ModelResponse:
        return await self.inner.send(with_valid_strict_mode(request))


def with_valid_strict_mode(request: Request) -> Request:
    transformer = request.model.profile.get("json_schema_transformer")
    if transformer is None or not issubclass(transformer, OpenAIJsonSchemaTransformer):
        return request
    return request._replace(parameters=_checked_parameters(request.parameters))


@identity_cache
def _checked_parameters(parameters: ModelRequestParameters) -> ModelRequestParameters:
    output = parameters.output_object
    checked = replace(
        parameters,
        function_tools=[_checked(tool, tool.parameters_json_schema) for tool in parameters.function_tools],
        output_tools=[_checked(tool, tool.parameters_json_schema) for tool in parameters.output_tools],
        output_object=output and _checked(output, output.json_schema),
    )
    return parameters if checked == parameters else checked


def _checked(definition: Definition, schema: Schema) -> Definition:
    if definition.strict is None and not can_be_strict(schema):
        return replace(definition, strict=False)
    return definition


def can_be_strict(schema: Schema) -> bool:
    names: list[str] = []
    values: list[object] = []
    for node, level in _nodes(schema, 0):
        if not isinstance(node, Mapping) or level > _MOST_LEVELS or any(key in node for key in _UNSUPPORTED):
            return False
        if not any(key in node for key in ("type", "$ref", "anyOf")):
            return False
        enum = node.get("enum", ())
        if len(enum) > _LONG_ENUM and sum(len(str(value)) for value in enum) > _MOST_CHARACTERS_OF_LONG_ENUM:
            return False
        names += [*node.get("properties", ()), *node.get("$defs", ())]
        values += [node["const"]] if "const" in node else enum
    texts = [*names, *map(str, values)]
    return (
        len(names) <= _MOST_PROPERTIES
        and len(values) <= _MOST_ENUM_VALUES
        and sum(map(len, texts)) <= _MOST_CHARACTERS
        and not any(map(_NEEDS_ESCAPE.search, texts))
        and not any(isinstance(value, list | dict) for value in values)
    )


def _nodes(schema: Schema | bool, level: int) -> Iterator[tuple[Schema | bool, int]]:
    """A schema and all those within it, each with the number of objects around it."""
    yield schema, level
    if isinstance(schema, bool):
        return
    for child in schema.get("properties", {}).values():
        yield from _nodes(child, level + 1)
    for child in [*schema.get("$defs", {}).values(), *schema.get("anyOf", ())]:
        yield from _nodes(child, level)
    if "items" in schema:
        yield from _nodes(schema["items"], level)
