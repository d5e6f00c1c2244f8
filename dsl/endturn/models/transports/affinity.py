"""Making the requests of a user's own `Model` on the event loop that has its connections."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent

from endturn.models.connections import on_loop
from endturn.models.info import model_info
from endturn.models.request import Listener, Request
from endturn.models.transports.base import WrapperTransport


class AffinityTransport(WrapperTransport):
    """Moves a request to its model's loop, and the events of the reply back."""

    async def send(self, request: Request) -> ModelResponse:
        affinity = model_info(request.model).affinity
        if affinity is None:
            return await self.inner.send(request)
        if request.listener:
            request = request._replace(listener=_LoopListener(request.listener, asyncio.get_running_loop()))
        return await affinity.run(request.model, lambda: self.inner.send(request))


class _LoopListener(NamedTuple):
    """A listener that gets its events on its own loop."""

    listener: Listener
    loop: asyncio.AbstractEventLoop

    async def on_event(self, event: ModelResponseStreamEvent) -> None:
        if asyncio.get_running_loop() is self.loop:
            await self.listener.on_event(event)
        else:
            await on_loop(self.loop, self.listener.on_event(event))

    def start_over(self) -> bool:
        return self.listener.start_over()
