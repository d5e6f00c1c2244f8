"""The EndTurn tools of a turn, as a model is offered them. Built once for each combination."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from endturn.errors import LimitExceeded
from endturn.limits import MAX_CHARACTERS
from endturn.models.info import Mode
from endturn.results.adapters import Schema
from endturn.results.compiler import compile_result
from endturn.results.repair import parse_json
from endturn.results.result_type import ResultType
from endturn.tasks.end_turn import EndTurn, MarkTaskSuccessful

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_LONGEST_NAME = 64


class Ending(NamedTuple):
    tool: type[EndTurn]
    type: ResultType
    """Of the result for `MarkTaskSuccessful`, and of the tool itself for any other."""


class Offer:
    """Tools by their wire names. A model with no tool calling gets the same choice as JSON output."""

    def __init__(self, tools: Mapping[str, tuple[str | None, Schema]], mode: Mode) -> None:
        self.mode = mode
        self.names = tuple(tools)
        self.endings: dict[str, Ending] = {}
        self.definitions = [
            ToolDefinition(name=name, description=about, parameters_json_schema=schema, kind="output")
            for name, (about, schema) in tools.items()
        ]
        self.output: dict[str, Any] = {"output_mode": mode, "allow_text_output": mode != "tool"}
        if mode == "tool":
            self.output["output_tools"] = self.definitions
        else:
            self.output["output_object"] = OutputObjectDefinition(_one_of(tools), name="EndTurn")

    def parameters(self, **others: Any) -> ModelRequestParameters:
        return ModelRequestParameters(**self.output, **others)

    def calls_in(self, response: ModelResponse) -> list[ToolCallPart]:
        if self.mode == "tool":
            return response.tool_calls
        text = response.text or ""
        text = fenced[1] if (fenced := _FENCED.fullmatch(text)) else text
        try:
            chosen = arguments_of(text)
        except ValueError:
            return []
        if len(self.names) == 1:
            return [ToolCallPart(self.names[0], chosen)]
        return [ToolCallPart(name, args) for name, args in chosen.items() if isinstance(args, dict)]


def arguments_of(sent: str | dict[str, Any] | None) -> dict[str, Any]:
    """A call's arguments, or `ValueError`."""
    if not isinstance(sent, str):
        return sent or {}
    require_reply_size(len(sent))
    try:
        arguments = parse_json(sent.strip() or "{}")
        arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError as error:
        raise ValueError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ValueError("The arguments must be a JSON object.")
    return arguments


def require_reply_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitExceeded(f"the reply is longer than {MAX_CHARACTERS:,} characters")


def object_of(properties: Mapping[str, Schema]) -> Schema:
    """An object with all these properties. References are relative to the root, so their targets move up."""
    inner = {
        name: {k: v for k, v in s.items() if k not in ("$defs", "title")} for name, s in properties.items()
    }
    schema = {"type": "object", "properties": inner, "required": list(inner)}
    definitions = {name: d for each in properties.values() for name, d in each.get("$defs", {}).items()}
    return {**schema, "$defs": definitions} if definitions else schema


def _one_of(tools: Mapping[str, tuple[str | None, Schema]]) -> Schema:
    if len(tools) == 1:
        return next(iter(tools.values()))[1]
    choice = object_of(
        {name: {**schema, "description": about or name} for name, (about, schema) in tools.items()}
    )
    return {**choice, "required": [], "description": "Give exactly one of these keys."}


def legal_name(wanted: str, taken: Iterable[str]) -> str:
    base = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    name, number, taken = base[:_LONGEST_NAME], 1, set(taken)
    while name in taken:
        number += 1
        name = f"{base[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
    return name


@lru_cache(maxsize=512)
def offer_for(result: ResultType, tools: tuple[type[EndTurn], ...], by_name: bool, mode: Mode) -> Offer:
    endings: dict[str, Ending] = {}
    described: dict[str, tuple[str | None, Schema]] = {}
    for tool in tools:
        name = legal_name(tool.__name__, endings)
        if issubclass(tool, MarkTaskSuccessful):
            compiled = tool.task._type if tool.task else result
            schema = object_of({"result": compiled.schema(by_name)})
        else:
            compiled = compile_result(tool)
            schema = (
                _arguments_schema(compiled.schema())
                if dataclasses.fields(compiled.annotation)
                else object_of({})
            )
        endings[name] = Ending(tool, compiled)
        described[name] = inspect.cleandoc(tool.__doc__ or "") or None, schema
    offer = Offer(described, mode)
    offer.endings = endings
    return offer


def _arguments_schema(schema: Schema) -> Schema:
    if reference := schema.get("$ref"):  # a recursive class
        schema = {**schema["$defs"][reference.rpartition("/")[2]], "$defs": schema["$defs"]}
    return {key: value for key, value in schema.items() if key not in ("title", "description")}
