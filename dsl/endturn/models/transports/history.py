"""Fitting a history to the model that is to read it, whichever models wrote it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from endturn.models.request import Request
from endturn.models.special_tokens import TOKEN_LIKE
from endturn.models.transports.base import WrapperTransport

_MISTRAL_NAMES = ("mistral", "mixtral", "ministral", "magistral", "codestral", "devstral", "pixtral")
_RULES_FOR_CALLS = (
    "tool_call_id_length",
    "restricts_tool_call_id_characters",
    "needs_json_string_tool_returns",
)
_PLAIN_PARTS = (UserPromptPart, TextPart, ToolCallPart, ToolReturnPart)


def needs_preparing(request: Request) -> bool:
    """Whether `Model.prepare_messages` has work to do. It would treble the CPU of a long, plain history."""
    if request.parameters.function_tools:
        return True  # from the first round on, since all rounds must start alike
    if len(request.messages) == 1:
        return False
    return any(map(request.model.profile.get, _RULES_FOR_CALLS)) or not all(map(_is_plain, request.messages))


def _is_plain(message: ModelMessage) -> bool:
    if len(message.parts) != 1 or type(part := message.parts[0]) not in _PLAIN_PARTS:
        return False
    return not isinstance(part, ToolReturnPart) or isinstance(part.content, str)


def goes_as_it_is(messages: Sequence[ModelMessage]) -> bool:
    """Whether `pydantic_ai.direct` would pass these messages to a model unchanged."""
    texts = []
    for message in messages:
        for part in message.parts:
            if type(part) is ToolCallPart:
                text: object = str(part.args)
            elif type(part) in _PLAIN_PARTS:
                text = getattr(part, "content", None)
            else:
                return False
            if not isinstance(text, str):
                return False
            texts.append(text)
    joined = "\n".join(texts)
    return "\\u" not in joined and TOKEN_LIKE.search(joined) is None  # an escape could hide a token


class HistoryTransport(WrapperTransport):
    """Makes a history valid for its model: the ids of calls, the order of roles, and earlier thinking."""

    async def send(self, request: Request) -> ModelResponse:
        return await self.inner.send(with_valid_history(request))


def with_valid_history(request: Request) -> Request:
    if len(request.messages) == 1 and not needs_preparing(request):
        return request
    model, messages = request.model, list(request.messages)
    if model.profile.get("anthropic_binds_thinking_blocks"):
        messages = _without_earlier_thinking(messages)
    if _needs_alternation(model):
        messages = list(_alternating(messages))
    if needs_preparing(request):
        messages = model.prepare_messages(messages, request.parameters)
    return request._replace(messages=messages)


def _without_earlier_thinking(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Claude rejects a thinking block unless all before it is unchanged, and a thread's tasks differ.

    pydantic-ai would then send the request again, unseen. Only the tool rounds under way need their thinking.
    """
    prompts = (
        at
        for at, message in enumerate(messages)
        if isinstance(message, ModelRequest) and not _is_results(message)
    )
    start = max(prompts, default=0)
    earlier = (_without_thinking(message) for message in messages[:start])
    return [*(message for message in earlier if message.parts), *messages[start:]]


def _is_results(request: ModelRequest) -> bool:
    return all(isinstance(part, ToolReturnPart) for part in request.parts)


def _without_thinking(message: ModelMessage) -> ModelMessage:
    if isinstance(message, ModelResponse) and any(isinstance(part, ThinkingPart) for part in message.parts):
        return replace(message, parts=[part for part in message.parts if not isinstance(part, ThinkingPart)])
    return message


def _needs_alternation(model: Model) -> bool:
    """Mistral's chat templates, on any server. pydantic-ai sees to it only on Mistral's own API."""
    name = model.model_name.lower()
    return model.system != "mistral" and any(family in name for family in _MISTRAL_NAMES)


def _alternating(messages: Sequence[ModelMessage]) -> Iterator[ModelMessage]:
    """The messages, with a reply before each prompt that follows a tool's result or another prompt."""
    awaits_reply = False
    for message in messages:
        if isinstance(message, ModelResponse):
            awaits_reply = awaits_reply and not message.parts
            yield message
            continue
        start = 0
        for at, part in enumerate(message.parts):
            if awaits_reply and isinstance(part, UserPromptPart):
                if at > start:
                    yield replace(message, parts=message.parts[start:at])
                yield ModelResponse([TextPart("OK")])
                start = at
            awaits_reply = awaits_reply or isinstance(part, UserPromptPart | ToolReturnPart)
        yield replace(message, parts=message.parts[start:]) if start else message
