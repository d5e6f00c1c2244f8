"""Splitting a request's messages into what equal calls share and the texts that change."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_core import to_json

_MOST_MESSAGES = 1000  # more are a thread's, which no other call shares
_MOST_ROUNDS = 4
_CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)

Round = tuple[str | None, tuple[str, ...]]
"""A reply that called tools: its provider, and the names of the tools."""


class Turn(NamedTuple):
    """A prompt and the tool rounds after it, with the earlier messages, such as examples."""

    earlier: Sequence[ModelMessage]
    messages: Sequence[ModelMessage]
    rounds: tuple[Round, ...]
    texts: list[str]
    """The prompt, and then the id, arguments and result of each call."""

    def with_markers(self, padding: str) -> Turn:
        """The same turn with a marker for each text."""
        marked = list(_marked(self.messages, padding))
        turn = plain_turn([*self.earlier, *marked])
        assert turn is not None
        return turn


def plain_turn(messages: Sequence[ModelMessage]) -> Turn | None:
    """The last turn, if it has only a text prompt, calls, and their successful results."""
    if len(messages) > _MOST_MESSAGES:
        return None
    rounds: list[Round] = []
    texts: list[str] = []
    for at in range(len(messages) - 1, -1, -2):
        request = messages[at]
        if not isinstance(request, ModelRequest) or request.instructions or not request.parts:
            return None
        if (prompt := _plain_prompt(request)) is not None:
            return Turn(messages[:at], messages[at:], tuple(rounds), [prompt, *texts])
        response = messages[at - 1]
        if not isinstance(response, ModelResponse) or len(rounds) == _MOST_ROUNDS:
            return None
        if (round_texts := _round_texts(response, request)) is None:
            return None
        rounds.insert(0, (response.provider_name, tuple(call.tool_name for call in response.tool_calls)))
        texts[:0] = round_texts
    return None


def _plain_prompt(request: ModelRequest) -> str | None:
    part = request.parts[0]
    if len(request.parts) == 1 and type(part) is UserPromptPart and isinstance(part.content, str):
        return part.content if part.content.strip() else None
    return None


def _round_texts(response: ModelResponse, request: ModelRequest) -> list[str] | None:
    if len(response.parts) != len(request.parts):
        return None
    texts = []
    for call, result in zip(response.parts, request.parts, strict=True):
        if (
            type(call) is not ToolCallPart
            or call.provider_details
            or not _CALL_ID.fullmatch(call.tool_call_id)
        ):
            return None
        if type(result) is not ToolReturnPart or result.outcome != "success":
            return None
        text, files = result.model_response_str_and_user_content()
        if files or not text.strip() or result.tool_call_id != call.tool_call_id:
            return None
        texts += [call.tool_call_id, call.args_as_json_str(), text]
    return texts


def _marked(messages: Sequence[ModelMessage], padding: str) -> Iterator[ModelMessage]:
    for at, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            calls = [_marked_call(part, f"{at}-{n}", padding) for n, part in enumerate(message.parts)]
            yield replace(message, parts=calls)
        else:
            parts = [_marked_part(part, f"{at - 1}-{n}", padding) for n, part in enumerate(message.parts)]
            yield replace(message, parts=parts)


def _call_id(place: str, padding: str) -> str:
    return f"endturn-marker-{place}".ljust(min(len(padding), 40), "_")


def _marked_call(part: ModelResponsePart, place: str, padding: str) -> ModelResponsePart:
    assert isinstance(part, ToolCallPart)
    arguments = to_json({f"endturn-marker-{place}": padding}).decode()
    return replace(part, tool_call_id=_call_id(place, padding), args=arguments)


def _marked_part(part: ModelRequestPart, place: str, padding: str) -> ModelRequestPart:
    marker = f"endturn marker {place}{padding}"
    if isinstance(part, ToolReturnPart):
        return ToolReturnPart(part.tool_name, marker, _call_id(place, padding))
    assert isinstance(part, UserPromptPart)
    return replace(part, content=marker)
