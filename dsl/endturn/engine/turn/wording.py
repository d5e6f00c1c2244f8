"""`OutputFormat`: how a request asks for an ending in each output mode."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from endturn.engine.turn.schemas import object_of
from endturn.json_schemas import Schema
from endturn.models.output_mode import Mode
from endturn.models.profile import Kind

_SCHEMA_IN_PROMPT = "Reply with JSON that fits this schema:\n{schema}"


class ToolSchema(NamedTuple):
    """What a model is told of one EndTurn tool."""

    description: str | None
    arguments: Schema


class OutputFormat:
    """A choice of tools, offered as tools or as one JSON reply."""

    def __init__(self, tools: Mapping[str, ToolSchema], kind: Kind, mode: Mode) -> None:
        self.names = tuple(tools)
        self.uses_tools = mode in ("tool", "optional tool")
        self.definitions = [
            ToolDefinition(name=name, description=about, parameters_json_schema=schema, kind="output")
            for name, (about, schema) in tools.items()
        ]
        self._tools = tools
        self._kind = kind
        self._mode = mode
        self._with_plain_instructions = lru_cache(maxsize=64)(self._parameters_for)

    @property
    def how_to_finish(self) -> str:
        if self.uses_tools:
            return f"Finish by calling {' or '.join(self.names)}."
        return "Finish by sending JSON that fits the schema."

    def parameters(self, instructions: str, tools: Sequence[ToolDefinition] = ()) -> ModelRequestParameters:
        """Without ordinary tools, equal instructions give the very same object."""
        parameters = self._with_plain_instructions(instructions)
        return replace(parameters, function_tools=list(tools)) if tools else parameters

    def _parameters_for(self, instructions: str) -> ModelRequestParameters:
        parts = [InstructionPart(instructions)] if instructions else []
        return self.added_to(ModelRequestParameters(instruction_parts=parts))

    def added_to(self, parameters: ModelRequestParameters) -> ModelRequestParameters:
        """The parameters, with this format in place of the output that they ask for."""
        if self._mode == "tool":
            return replace(
                parameters, output_mode="tool", output_tools=self.definitions, allow_text_output=False
            )
        if self._mode == "optional tool":
            told = self._also_told(parameters, self.how_to_finish)
            return replace(told, output_mode="tool", output_tools=self.definitions, allow_text_output=True)
        schema = self._reply_schema()
        parameters = replace(
            parameters,
            output_mode="native" if self._mode == "json" else "prompted",
            output_tools=[],
            output_object=OutputObjectDefinition(schema, name="EndTurn"),
            allow_text_output=True,
        )
        if self._kind != "self-hosted":
            return parameters
        # Such a server turns the schema into a grammar, and does not show it to the model.
        shown = _SCHEMA_IN_PROMPT.format(schema=json.dumps(schema, ensure_ascii=False))
        return replace(self._also_told(parameters, shown), prompted_output_template=False)

    def _also_told(self, parameters: ModelRequestParameters, text: str) -> ModelRequestParameters:
        parts = [*(parameters.instruction_parts or ()), InstructionPart(text)]
        if self._kind == "self-hosted":
            # Each part becomes a system message, and many chat templates refuse or drop a second.
            parts = [InstructionPart("\n\n".join(part.content for part in parts))]
        return replace(parameters, instruction_parts=parts)

    def _reply_schema(self) -> Schema:
        """A lone tool's arguments, or else an object with the chosen tool's name as its one key."""
        if len(self._tools) == 1:
            return self._tools[self.names[0]].arguments
        choices = {
            name: {**schema, "description": about or name} for name, (about, schema) in self._tools.items()
        }
        return {**object_of(choices), "required": [], "description": "Give exactly one of these keys."}

    def as_json(self, name: str, arguments: object) -> object:
        """A call, as a reply in JSON spells it."""
        return arguments if len(self.names) == 1 else {name: arguments}
