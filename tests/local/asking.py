"""Builds the requests that a task sends, with no engine in between."""

import asyncio
import json

from pydantic import TypeAdapter
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    InstructionPart,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from endturn.local import LocalModel

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
COLOURS = {"type": "string", "enum": ["red", "green", "blue"]}
# The grammar keeps this going until the token limit.
ENDLESS = {"type": "array", "items": {"type": "integer"}, "minItems": 5000}


def parameters(result, instructions="Answer the question.", **more):
    """`result` is a type or a JSON schema."""
    schema = dict(result) if isinstance(result, dict) else TypeAdapter(result).json_schema()
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    arguments = {"type": "object", "properties": {"result": schema}, "required": ["result"], **definitions}
    return ModelRequestParameters(
        output_mode="tool",
        allow_text_output=False,
        output_tools=[ToolDefinition(name="Finish", parameters_json_schema=arguments)],
        instruction_parts=[InstructionPart(instructions)],
        **more,
    )


def prompt(text, example=False):
    arguments = text if isinstance(text, dict) else {"text": text}
    parts = {"arguments": arguments, "sources": list(arguments.values()), "example": example}
    return ModelRequest([UserPromptPart(json.dumps(arguments))], metadata={"endturn": parts})


def example(text, answer):
    call = ToolCallPart("Finish", {"result": answer})
    returned = ToolReturnPart("Finish", "Done.", call.tool_call_id)
    return [prompt(text, example=True), ModelResponse([call]), ModelRequest([returned])]


def refusal(response, reason="No."):
    [call] = response.parts
    return [
        response,
        ModelRequest([ToolReturnPart(call.tool_name, reason, call.tool_call_id, outcome="failed")]),
    ]


async def ask_async(
    result, text, instructions="Answer the question.", *, source=SMALLEST, first=(), then=(), **settings
):
    return await model_request(
        LocalModel(source),
        [*first, prompt(text), *then],
        model_settings=settings,
        model_request_parameters=parameters(result, instructions),
    )


def ask(*args, **kwargs):
    return asyncio.run(ask_async(*args, **kwargs))


def result_of(response):
    [call] = response.parts
    return json.loads(call.args)["result"]


def probabilities_of(response):
    return response.provider_details["probabilities"]["result"]
