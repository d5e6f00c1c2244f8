"""Reading a plain Chat Completions reply into the `ModelResponse` that pydantic-ai would give."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ToolCallPart
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS, ModelProfile
from pydantic_ai.usage import RequestUsage
from typing_extensions import TypedDict

from endturn.models.http import Reply

_MOST_FORMS = 64
_JSON = b"application/json"
# pydantic-ai takes these out where it put them in, to break up a model's special tokens.
_ZERO_WIDTH = re.compile(r"[\u200b-\u200d\u2060\ufeff]|\\u(?i:200[b-d]|2060|feff)")

_Text = Annotated[str, Field(min_length=1)]
_Nothing = Literal["", None]
_Count = Annotated[int, Field(ge=0)]
_CLOSED = ConfigDict(strict=True, extra="forbid")


@with_config(_CLOSED)
class _Function(TypedDict):
    """The tool that a call names, and its arguments."""

    name: _Text
    arguments: _Text


@with_config(_CLOSED)
class _Call(TypedDict):
    """A tool call."""

    id: _Text
    type: Literal["function"]
    function: _Function
    index: NotRequired[int]


@with_config(_CLOSED)
class _Message(TypedDict, total=False):
    """A message with no refusal, reasoning or citation. Servers spell their absence in several ways."""

    role: Literal["assistant"]
    content: str | None
    tool_calls: list[_Call] | None
    refusal: None
    reasoning: _Nothing
    reasoning_content: _Nothing
    annotations: Annotated[list[None], Field(max_length=0)] | None
    audio: None
    function_call: None


@with_config(ConfigDict(strict=True))
class _Choice(TypedDict):
    """A finished answer."""

    index: int
    message: _Message
    finish_reason: Literal["stop", "tool_calls"]
    logprobs: NotRequired[None]


@with_config(_CLOSED)
class _Usage(TypedDict):
    """Token counts."""

    prompt_tokens: _Count
    completion_tokens: _Count
    total_tokens: _Count
    prompt_tokens_details: NotRequired[dict[str, _Count | None] | None]
    completion_tokens_details: NotRequired[dict[str, _Count | None] | None]


@with_config(ConfigDict(strict=True))
class _Completion(TypedDict):
    """A plain reply. Whatever does not fit this is pydantic-ai's to read."""

    id: _Text
    object: Literal["chat.completion"]
    created: Annotated[int, Field(gt=0, lt=10**10)]
    model: str
    choices: Annotated[list[_Choice], Field(min_length=1, max_length=1)]
    usage: _Usage
    service_tier: NotRequired[str | None]
    system_fingerprint: NotRequired[str | None]
    moderation: NotRequired[None]
    metadata: NotRequired[None]


_validate = TypeAdapter(_Completion).validate_json


class PlainReader:
    """Reads the plain replies of one model.

    Each form of reply is first read by pydantic-ai too, and is read here only if the two agreed.
    """

    def __init__(self, profile: ModelProfile) -> None:
        self._opening_tag = profile.get("thinking_tags", DEFAULT_THINKING_TAGS)[0]
        self._breaks_tokens = profile.get("may_tokenize_special_tokens_in_content", False)
        self._examples: dict[object, ModelResponse | None] = {}

    def read(self, reply: Reply) -> ModelResponse | None:
        """The response, or `None` if pydantic-ai must read this reply."""
        completion = self._parse(reply)
        if completion and (example := self._examples.get(_form(completion))):
            return _response(completion, example, datetime.now(UTC))
        return None

    def compare(self, reply: Reply, theirs: ModelResponse) -> None:
        """Learn from pydantic-ai's reading of a reply whether those of its form can be read here."""
        completion = self._parse(reply)
        if completion is None or len(self._examples) >= _MOST_FORMS:
            return
        example = _stamped(theirs, [], RequestUsage(), theirs.timestamp)
        agrees = _response(completion, example, theirs.timestamp) == theirs
        self._examples.setdefault(_form(completion), example if agrees else None)

    def _parse(self, reply: Reply) -> _Completion | None:
        is_json = any(
            name.lower() == b"content-type" and value.startswith(_JSON) for name, value in reply.headers
        )
        if reply.status != 200 or not is_json:
            return None
        try:
            completion = _validate(reply.body)
        except ValidationError:
            return None
        message = completion["choices"][0]["message"]
        texts = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
        if content := message.get("content"):
            if self._opening_tag in content or content.isspace():
                return None
            texts.append(content)
        if (
            "role" not in message
            or not texts
            or (self._breaks_tokens and any(map(_ZERO_WIDTH.search, texts)))
        ):
            return None
        return completion


def _form(completion: _Completion) -> object:
    """All that may decide how a reply is read, but its texts and the sizes of its counts."""
    choice, usage = completion["choices"][0], completion["usage"]
    details = (usage.get("prompt_tokens_details"), usage.get("completion_tokens_details"))
    return (
        choice["finish_reason"],
        bool(choice["message"].get("content")),
        bool(choice["message"].get("tool_calls")),
        usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"],
        *(
            (counts and tuple((name, count and 1) for name, count in counts.items())) or ()
            for counts in details
        ),
    )


def _response(completion: _Completion, example: ModelResponse, now: datetime) -> ModelResponse:
    choice = completion["choices"][0]
    parts: list[ModelResponsePart] = []
    if content := choice["message"].get("content"):
        parts.append(TextPart(content))
    for call in choice["message"].get("tool_calls") or ():
        parts.append(ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"]))
    response = _stamped(example, parts, _usage(completion["usage"]), now)
    response.model_name = completion["model"]
    response.provider_response_id = completion["id"]
    response.provider_details = {"finish_reason": choice["finish_reason"]}
    if tier := completion.get("service_tier"):
        response.provider_details["service_tier"] = tier
    response.provider_details["timestamp"] = datetime.fromtimestamp(completion["created"], UTC)
    return response


def _stamped(
    example: ModelResponse, parts: list[ModelResponsePart], usage: RequestUsage, now: datetime
) -> ModelResponse:
    """A response with what all of one form have in common."""
    return ModelResponse(
        parts,
        usage=usage,
        timestamp=now,
        finish_reason=example.finish_reason,
        model_id=example.model_id,
        provider_name=example.provider_name,
        provider_url=example.provider_url,
        pricing_provider=example.pricing_provider,
        canonical_system=example.canonical_system,
    )


def _usage(counts: _Usage) -> RequestUsage:
    prompt = counts.get("prompt_tokens_details") or {}
    completion = counts.get("completion_tokens_details") or {}
    return RequestUsage(
        input_tokens=counts["prompt_tokens"],
        output_tokens=counts["completion_tokens"],
        cache_read_tokens=prompt.get("cached_tokens") or 0,
        cache_write_tokens=prompt.get("cache_write_tokens") or 0,
        output_reasoning_tokens=completion.get("reasoning_tokens") or 0,
        details={name: count for name, count in completion.items() if count is not None},
    )
