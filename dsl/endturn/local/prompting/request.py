"""A pydantic-ai request, reduced to the text and tools that the embedded model works from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pydantic import JsonValue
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

from endturn.local.prompting.prompt import Prompt

Path = tuple[str, ...]


class Answer(NamedTuple):
    """An earlier reply in prose."""

    text: str


class Feedback(NamedTuple):
    """Text from the application, in the middle of an exchange."""

    text: str


class Call(NamedTuple):
    """An earlier tool call, and what came of it."""

    tool: str
    arguments: dict[str, JsonValue]
    result: str
    succeeded: bool


Event = Prompt | Answer | Feedback | Call


class Slot(NamedTuple):
    """Where a value goes: a tool, and the keys that lead to it in the tool's arguments."""

    tool: str | None
    """`None` for a reply in prose."""
    path: Path = ()

    def at(self, key: str) -> Slot:
        return Slot(self.tool, (*self.path, key))

    def value_in(self, call: Call) -> JsonValue:
        value: JsonValue = call.arguments
        for key in self.path:
            value = value.get(key) if isinstance(value, dict) else None
        return value


@dataclass(frozen=True)
class Request:
    """What the model is told, what has been said, and how it may reply."""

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

    @property
    def prompt(self) -> Prompt:
        """The last prompt."""
        return next((event for event in reversed(self.history) if isinstance(event, Prompt)), Prompt())

    @property
    def all_instructions(self) -> str:
        """The standing instructions, and those of the last prompt."""
        return " ".join(filter(None, [self.instructions, self.prompt.instructions]))

    @property
    def has_tool_results(self) -> bool:
        return any(call.succeeded for call in self.recent_calls)

    def refused_calls(self, tool: str | None) -> list[Call]:
        return [call for call in self.recent_calls if call.tool == tool and not call.succeeded]

    def examples(self, slot: Slot) -> list[tuple[Prompt, JsonValue]]:
        """Each example's prompt, and what its answer has in this slot."""
        return [
            (prompt, slot.value_in(call))
            for prompt, call in pairwise(self.history)
            if isinstance(prompt, Prompt) and prompt.example
            if isinstance(call, Call) and call.tool == slot.tool
        ]


def _read_messages(messages: Sequence[ModelMessage]) -> tuple[list[str], list[Event]]:
    standing: list[str] = []
    history: list[Event] = []
    arguments: dict[str, dict[str, JsonValue]] = {}
    for message in messages:
        if isinstance(message, ModelResponse):
            for reply in message.parts:
                if isinstance(reply, TextPart):
                    history.append(Answer(reply.content))
                elif isinstance(reply, ToolCallPart):
                    arguments[reply.tool_call_id] = reply.args_as_dict()
            continue
        parts = sendable_request_parts(message.parts)
        last_prompt = next((part for part in reversed(parts) if isinstance(part, UserPromptPart)), None)
        for part in parts:
            if isinstance(part, SystemPromptPart) and not history:
                standing.append(part.content)
            elif isinstance(part, SystemPromptPart):
                history.append(Feedback(part.content))
            elif isinstance(part, UserPromptPart):
                text = _text_of(part.content)
                given = (message.metadata or {}).get("endturn")
                history.append(Prompt(**given) if given and part is last_prompt else Prompt.of_text(text))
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
