"""What the transports have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

from pydantic_ai.messages import ModelResponse

from endturn.models.info import model_info
from endturn.models.request import Request, Transport
from endturn.models.timeouts import clocks_stopped

_RETRIES = 2


class WrapperTransport(ABC):
    """A transport that passes requests on to an `inner` one."""

    def __init__(self, inner: Transport) -> None:
        self.inner = inner

    @abstractmethod
    async def send(self, request: Request) -> ModelResponse: ...


def nested(wrappers: Sequence[type[WrapperTransport]], innermost: Transport) -> Transport:
    """A transport that passes each request through `wrappers`, from first to last."""
    transport = innermost
    for wrapper in reversed(wrappers):
        transport = wrapper(transport)
    return transport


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
    return clocks_stopped(() if request.is_lone_call else request.timeouts)
