"""Keeping requests under the caller's `RateLimit`."""

from __future__ import annotations

from functools import partial

from pydantic_ai.messages import ModelResponse

from endturn.budgets import require_unspent
from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport, shared_wait
from endturn.models.transports.pace import longest_pause

_CHARACTERS_OF_OTHER_PART = 200


class RateLimitTransport(WrapperTransport):
    """Starts each request when its `RateLimit` allows, and then reports the tokens that it took."""

    async def send(self, request: Request) -> ModelResponse:
        if request.rate_limit is None:
            return await self.inner.send(request)
        schedule = request.rate_limit.schedule
        endpoint = model_info(request.model).endpoint
        characters = _characters(request) if request.rate_limit.tokens_per_minute else 0
        check_budgets = partial(require_unspent, request.budgets)  # or it would wait only to be refused
        with shared_wait(request):
            charged = await schedule.start(characters, check_budgets)
            # A pause may have begun meanwhile. After it the request queues again, or all would start at once.
            while endpoint.is_paused() and endpoint.is_worth_waiting(longest_pause(request)):
                await endpoint.start(longest_pause(request))
                charged = await schedule.start(characters, check_budgets)
        response = await self.inner.send(request)
        schedule.finish(characters, charged, response.usage.total_tokens)
        return response


def _characters(request: Request) -> int:
    """Roughly the size of a request. The schedule learns how many tokens that makes."""
    parameters = request.parameters
    fixed = (parameters.instruction_parts, parameters.function_tools, parameters.output_tools)
    size = len(repr((*fixed, parameters.output_object)))
    for message in request.messages:
        for part in message.parts:
            content = getattr(part, "content", None) or getattr(part, "args", None)
            size += len(content) if isinstance(content, str) else _CHARACTERS_OF_OTHER_PART
    return size
