"""Asking for the provider's prompt cache where a later request will read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import CachePoint, ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestParameters

from endturn.models.identity_cache import identity_cache
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport


class PromptCacheTransport(WrapperTransport):
    """Marks what is to be cached, and no more, since a write costs more than plain input."""

    async def send(self, request: Request) -> ModelResponse:
        return await self.inner.send(with_prompt_cache(request))


def with_prompt_cache(request: Request) -> Request:
    if not request.prefix_is_reused or not request.model.profile.get("supports_cache"):
        return request
    settings = request.settings or {}
    if any("cache" in name for name in (*settings, *(request.model.settings or ()))):
        return request  # the user has chosen
    if request.is_lone_call or request.parameters.function_tools:
        # The next request goes on from this one.
        return request._replace(settings={**settings, "cache": True})
    # The next row of a map has the same instructions and examples, but another prompt.
    request = request._replace(settings={**settings, "cache": {"messages": False}})
    *earlier, last = request.messages
    if earlier and _examples_seen(request.parameters).repeats(earlier):
        return request._replace(messages=[*_with_cache_point(earlier), last])
    return request


class _ExamplesSeen:
    """The earlier messages of a function's latest request. Those that each row picks anew are not cached."""

    def __init__(self) -> None:
        self._latest: Sequence[ModelMessage] = ()

    def repeats(self, messages: Sequence[ModelMessage]) -> bool:
        latest, self._latest = self._latest, messages
        return list(map(id, latest)) == list(map(id, messages))


@identity_cache
def _examples_seen(parameters: ModelRequestParameters) -> _ExamplesSeen:
    return _ExamplesSeen()


def _with_cache_point(messages: list[ModelMessage]) -> list[ModelMessage]:
    """The messages, with a cache point after the last prompt. No other kind of part can hold one."""
    for at, message in reversed(list(enumerate(messages))):
        if isinstance(message, ModelRequest) and isinstance(part := message.parts[-1], UserPromptPart):
            content = [part.content] if isinstance(part.content, str) else part.content
            marked = replace(part, content=[*content, CachePoint()])
            message = replace(message, parts=[*message.parts[:-1], marked])
            return [*messages[:at], message, *messages[at + 1 :]]
    return messages
