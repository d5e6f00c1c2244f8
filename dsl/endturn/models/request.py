"""`Request`, the value that describes one request to a model, and `Transport`, which carries it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pydantic_ai.messages import PartStartEvent

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponseStreamEvent
    from pydantic_ai.models import Model, ModelRequestParameters
    from pydantic_ai.settings import ModelSettings

    from endturn.budgets import Budget
    from endturn.pacing import RateLimit
    from endturn.usage import Usage


class Listener(Protocol):
    """Receives a reply while it arrives."""

    async def on_event(self, event: ModelResponseStreamEvent) -> None: ...

    def start_over(self) -> bool:
        """Forget a reply that broke off. `False` if part of it is already with the caller."""


class Request(NamedTuple):
    """All that is sent to a model, and on whose account."""

    model: Model
    messages: Sequence[ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters
    """The instructions and tools. Equal calls share one object, so its identity can key a cache."""
    listener: Listener | None = None
    usages: Sequence[Usage] = ()
    """Of each task that shares the request."""
    budgets: Sequence[Budget] = ()
    rate_limit: RateLimit | None = None
    slots: asyncio.Semaphore | None = None
    """Bounds the requests in flight of one map or graph. A lone call has none."""
    timeouts: Sequence[asyncio.Timeout] = ()
    """Of each task that has a `timeout`, which a pause that all requests share must not use up."""
    prefix_is_reused: bool = False
    """Whether later requests start alike, as in a map, a thread or a tool round."""

    @property
    def is_lone_call(self) -> bool:
        """Whether it is no row of a map or graph, so that someone may be waiting for it."""
        return self.slots is None

    async def tell_whole_reply(self, response: ModelResponse) -> None:
        """Give the listener a reply that did not come in a stream."""
        if self.listener:
            for index, part in enumerate(response.parts):
                await self.listener.on_event(PartStartEvent(index=index, part=part))


class Transport(Protocol):
    """Carries a request to a model. Each does one job, and most pass the request on to another."""

    async def send(self, request: Request) -> ModelResponse: ...
