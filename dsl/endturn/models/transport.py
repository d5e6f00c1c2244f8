"""Sending one request. Every request, from either agentlet or a pack, goes through here."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

from pydantic_ai import direct, exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponseStreamEvent, PartStartEvent
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from endturn.budgets import Budget, reserve_request
from endturn.engine.tracing import model_instrumentation
from endturn.errors import SetupError
from endturn.models.connections import on_loop
from endturn.models.info import has_price, model_info
from endturn.models.rate_limit import Throttle
from endturn.usage import Usage

_RETRIES = 2
_RATE_LIMIT_PATIENCE = 4  # in a batch, 429s are the normal sign to slow down, so they get more tries
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60
_UNTHROTTLED = nullcontext()


class Listener(Protocol):
    async def hear(self, event: ModelResponseStreamEvent) -> None: ...

    def start_over(self) -> bool:
        """Forget a reply that broke off, or say that part of it is already with the caller."""


@dataclass
class Line:
    """Budgets, pace, usage, and retries of faults in transport."""

    budgets: Sequence[Budget]
    throttle: Throttle | None
    usages: Sequence[Usage]
    """Of each task that shares the request."""

    async def send(
        self,
        model: Model,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
        listener: Listener | None = None,
    ) -> ModelResponse:
        info = model_info(model)
        if any(budget.cost is not None for budget in self.budgets) and not has_price(model):
            raise SetupError(f"{model.model_name} has no known price. Use budget(tokens=) or (requests=).")
        given = {**(model.settings or {}), **(settings or {})}.get("max_retries")
        retries = (
            given if isinstance(given, int) else _RETRIES if info.sdk_retries is None else info.sdk_retries
        )
        if info.sdk_retries or given:
            settings = {**(settings or {}), "max_retries": 0}
        here = asyncio.get_running_loop()

        def hear(event: ModelResponseStreamEvent) -> Awaitable[None]:
            assert listener is not None
            heard = listener.hear(event)
            return heard if asyncio.get_running_loop() is here else on_loop(here, heard)

        def exchange() -> Coroutine[Any, Any, ModelResponse]:
            return _exchange(model, messages, settings, parameters, hear if listener else None)

        for failures in count():
            try:
                async with self.throttle or _UNTHROTTLED:
                    if self.budgets:
                        reserve_request(self.budgets)
                    self.usages[0].requests += 1
                    response = await (info.home.run(model, exchange) if info.home else exchange())
                break
            except exceptions.ModelAPIError as error:
                if (listener and not listener.start_over()) or not await self._waited(
                    error, failures, retries
                ):
                    raise
        for row, usage in enumerate(self.usages):
            usage.add_reply(response, row, len(self.usages))
        for budget in self.budgets:
            budget.usage.add_reply(response)
        return response

    async def _waited(self, error: exceptions.ModelAPIError, failures: int, retries: int) -> bool:
        """Wait before the next try, or return `False` if there should be none."""
        status = getattr(error, "status_code", 0)
        seconds = error.retry_after or min(_FIRST_WAIT * 2**failures, 8) * random.uniform(0.75, 1)
        if not _is_passing(error) or seconds > _LONGEST_WAIT:
            return False
        if self.throttle and (status == 429 or isinstance(error, exceptions.ModelRateLimitError)):
            self.throttle.slow_down(seconds)
            return failures < retries * _RATE_LIMIT_PATIENCE
        if failures < retries:
            await asyncio.sleep(seconds)
        return failures < retries


def _is_passing(error: exceptions.ModelAPIError) -> bool:
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return False
    if isinstance(error, exceptions.ModelHTTPError) and not error.in_stream:
        hint = error.provider_retry_hint
        return (error.status_code in (408, 409, 429) or error.status_code >= 500) if hint is None else hint
    return isinstance(
        error,
        exceptions.ModelConnectionError
        | exceptions.ModelRateLimitError
        | exceptions.ModelServerError
        | exceptions.ModelUnavailableError
        | exceptions.ModelEmptyResponseError,
    )


async def _exchange(
    model: Model,
    messages: list[ModelMessage],
    settings: ModelSettings | None,
    parameters: ModelRequestParameters,
    hear: Callable[[ModelResponseStreamEvent], Awaitable[None]] | None,
) -> ModelResponse:
    request: dict[str, Any] = {
        "model_settings": settings,
        "model_request_parameters": parameters,
        "instrument": model_instrumentation(),
    }
    if hear and model_info(model).streams:
        async with direct.model_request_stream(model, messages, **request) as stream:
            async for event in stream:
                await hear(event)
            return stream.get()
    response = await direct.model_request(model, messages, **request)
    if hear:
        for index, part in enumerate(response.parts):
            await hear(PartStartEvent(index=index, part=part))
    return response
