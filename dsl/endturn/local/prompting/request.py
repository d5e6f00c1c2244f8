"""A pydantic-ai request, reduced to the text and tools that the embedded model works from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters, sendable_request_parts
from pydantic_ai.settings import ModelSettings, ToolOrOutput
from pydantic_ai.tools import ToolDefinition


class Prompt(NamedTuple):
    text: str


class Answer(NamedTuple):
    """An earlier reply in prose."""

    text: str


class Feedback(NamedTuple):
    """Text from the application, in the middle of an exchange."""

    text: str


class Call(NamedTuple):
    """An earlier tool call, and what came of it."""

    tool: str
    arguments: dict[str, Any]
    result: str
    succeeded: bool


Event = Prompt | Answer | Feedback | Call


@dataclass(frozen=True)
class Request:
    instructions: str
    history: Sequence[Event]
    function_tools: Sequence[ToolDefinition]
    output_tools: Sequence[ToolDefinition]
    allow_text: bool
    settings: ModelSettings

    @classmethod
    def read(
        cls, messages: Sequence[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> Request:
        standing, history = _read_messages(messages)
        if parameters.instruction_parts is not None:
            standing += [part.content for part in parameters.instruction_parts]
        else:
            given = [m.instructions for m in messages if isinstance(m, ModelRequest) and m.instructions]
            standing += given[-1:]

        functions, outputs = parameters.declared_function_tools, parameters.output_tools
        allow_text = parameters.allow_text_output
        match settings.get("tool_choice"):
            case "none":
                functions = []
            case "required" if functions:
                outputs, allow_text = [], False
            case ToolOrOutput(function_tools=names):
                functions = [tool for tool in functions if tool.name in names]
            case [_, *_] as names:
                functions = [tool for tool in functions if tool.name in names]
                outputs, allow_text = [tool for tool in outputs if tool.name in names], False
        if not (functions or outputs or allow_text):
            raise UserError("The request allows neither text nor any tool: check `tool_choice`.")
        return cls("\n\n".join(standing), history, functions, outputs, allow_text, settings)

    @property
    def recent_calls(self) -> list[Call]:
        """The calls made since the last prompt."""
        calls: list[Call] = []
        for event in self.history:
            if isinstance(event, Prompt):
                calls.clear()
            elif isinstance(event, Call):
                calls.append(event)
        return calls


def _read_messages(messages: Sequence[ModelMessage]) -> tuple[list[str], list[Event]]:
    standing: list[str] = []
    history: list[Event] = []
    arguments: dict[str, dict[str, Any]] = {}
    for message in messages:
        if isinstance(message, ModelResponse):
            for reply in message.parts:
                if isinstance(reply, TextPart):
                    history.append(Answer(reply.content))
                elif isinstance(reply, ToolCallPart):
                    arguments[reply.tool_call_id] = reply.args_as_dict()
            continue
        for part in sendable_request_parts(message.parts):
            if isinstance(part, SystemPromptPart) and not history:
                standing.append(part.content)
            elif isinstance(part, SystemPromptPart):
                history.append(Feedback(part.content))
            elif isinstance(part, UserPromptPart):
                history.append(Prompt(_text_of(part.content)))
            elif isinstance(part, RetryFeedbackPart):
                history.append(Feedback(part.model_response()))
            elif isinstance(part, ToolReturnPart):
                result, files = part.model_response_str_and_user_content(wrap_if_error=False)
                _text_of(files)
                called_with = arguments.get(part.tool_call_id, {})
                history.append(Call(part.tool_name, called_with, result, part.outcome == "success"))
    return standing, history


def _text_of(content: str | Sequence[UserContent]) -> str:
    """Raises for an attachment."""
    texts: list[str] = []
    for item in [content] if isinstance(content, str) else content:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, TextContent):
            texts.append(item.content)
        elif not isinstance(item, CachePoint):
            raise UserError(
                f"The embedded model reads only text, and was given an attachment ({type(item).__name__}): "
                "pass its text instead, or use a model that reads files."
            )
    return "\n".join(texts)
