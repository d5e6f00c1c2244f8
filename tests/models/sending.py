"""Requests for the tests of the transports."""

import asyncio
import functools

from pydantic_ai.messages import InstructionPart, ModelRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from endturn.models.request import Request
from endturn.models.resolve import resolve_model

SCHEMA = {"type": "object", "properties": {"result": {"type": "string"}}, "required": ["result"]}


def tool_mode(schema=SCHEMA, **more):
    return ModelRequestParameters(
        output_mode="tool",
        output_tools=[ToolDefinition(name="final", parameters_json_schema=schema, kind="output")],
        allow_text_output=False,
        instruction_parts=[InstructionPart("Repeat the text.")],
        **more,
    )


def json_mode(schema=SCHEMA):
    return ModelRequestParameters(
        output_mode="native",
        output_object=OutputObjectDefinition(schema, name="final"),
        instruction_parts=[InstructionPart("Repeat the text.")],
    )


def prompt(text="Hello."):
    return ModelRequest.user_text_prompt(text)


async def request_for(model="openai-chat:mock", messages=None, parameters=None, settings=None, **more):
    messages = messages or [prompt()]
    return Request(await resolve_model(model), messages, settings, parameters or tool_mode(), **more)


def in_loop(test):
    """Make a plain test of an `async def`."""
    return functools.wraps(test)(lambda *args, **kwargs: asyncio.run(test(*args, **kwargs)))
