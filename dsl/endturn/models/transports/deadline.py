"""A deadline for each request, since an SDK's timeout starts afresh with every byte that arrives."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from pydantic_ai.exceptions import ModelRequestTimeout
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent

from endturn.models.info import model_info
from endturn.models.request import Listener, Request
from endturn.models.timeouts import clocks_stopped
from endturn.models.transports.base import WrapperTransport, setting

_SECONDS = 1200


class DeadlineTransport(WrapperTransport):
    """Ends a request to a server after 20 minutes, unless its settings allow it another time."""

    async def send(self, request: Request) -> ModelResponse:
        # pydantic-ai enforces the first of these, and the second is for requests that take very long.
        has_own = setting(request, "request_timeout") is not None or setting(request, "openai_background")
        if has_own or not model_info(request.model).is_remote:
            return await self.inner.send(request)
        seconds: float = _SECONDS
        if isinstance(allowed := setting(request, "timeout"), int | float):
            seconds = max(seconds, allowed)
        try:
            async with asyncio.timeout(seconds) as deadline:
                if request.listener:
                    request = request._replace(listener=_UntimedListener(request.listener, deadline))
                return await self.inner.send(request)
        except TimeoutError:
            if not deadline.expired():
                raise
        raise ModelRequestTimeout(request.model.model_name, seconds)


class _UntimedListener(NamedTuple):
    """A listener whose time is not the server's. The caller of an iterator may take long over an item."""

    listener: Listener
    deadline: asyncio.Timeout

    async def on_event(self, event: ModelResponseStreamEvent) -> None:
        with clocks_stopped([self.deadline]):
            await self.listener.on_event(event)

    def start_over(self) -> bool:
        return self.listener.start_over()
