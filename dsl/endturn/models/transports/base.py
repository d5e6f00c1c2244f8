"""What the transports have in common."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from pydantic_ai.messages import ModelResponse

from endturn.models.info import model_info
from endturn.models.request import Request, Transport

_RETRIES = 2


class WrapperTransport(ABC):
    """A transport that passes requests on to an `inner` one."""

    def __init__(self, inner: Transport) -> None:
        self.inner = inner

    @abstractmethod
    async def send(self, request: Request) -> ModelResponse: ...


def setting(request: Request, name: str) -> object:
    """A model setting of the request, or else of its model."""
    for settings in (request.settings, request.model.settings):
        if settings and name in settings:
            return settings.get(name)
    return None


def max_retries(request: Request) -> int:
    """How often a request that fails in transport may be sent again."""
    for retries in (setting(request, "max_retries"), model_info(request.model).sdk_retries):
        if isinstance(retries, int):
            return retries
    return _RETRIES


def shared_wait(request: Request) -> AbstractContextManager[None]:
    """A wait that the rows of a map share, which is no row's fault. A lone call's `timeout` runs on."""
    return clock_stopped(request.timeout if request.slots else None)


@contextmanager
def clock_stopped(timeout: asyncio.Timeout | None) -> Iterator[None]:
    """Keep the time spent in the block from counting against `timeout`."""
    deadline = timeout and timeout.when()
    if timeout is None or deadline is None or timeout.expired():
        yield
        return
    now = asyncio.get_running_loop().time
    left = deadline - now()
    timeout.reschedule(None)
    try:
        yield
    finally:
        with suppress(RuntimeError):  # the timeout's own block has ended, and cancelled this task
            timeout.reschedule(now() + left)
