"""`send`: the one way by which a request reaches a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from pydantic_ai.messages import ModelResponse

from endturn.budgets import Budget
from endturn.models.rate_limit import Throttle
from endturn.models.request import Request, Transport
from endturn.models.transports.accounting import AccountingTransport
from endturn.models.transports.affinity import AffinityTransport
from endturn.models.transports.background import BackgroundTransport
from endturn.models.transports.compiled import CompiledTransport
from endturn.models.transports.deadline import DeadlineTransport
from endturn.models.transports.fallback import FallbackTransport
from endturn.models.transports.history import HistoryTransport
from endturn.models.transports.malformed import MalformedReplyTransport
from endturn.models.transports.masking import MaskingTransport
from endturn.models.transports.pace import PaceTransport
from endturn.models.transports.prompt_cache import PromptCacheTransport
from endturn.models.transports.provider import ProviderTransport
from endturn.models.transports.rate_limit import RateLimitTransport
from endturn.models.transports.retry import RetryTransport
from endturn.models.transports.strict_mode import StrictModeTransport
from endturn.usage import Usage

# A request passes these from first to last, and then reaches the provider.
_WRAPPERS = (
    FallbackTransport,
    RetryTransport,
    PaceTransport,
    RateLimitTransport,
    AccountingTransport,
    MalformedReplyTransport,
    MaskingTransport,
    DeadlineTransport,
    AffinityTransport,
    CompiledTransport,
    BackgroundTransport,
    HistoryTransport,
    StrictModeTransport,
    PromptCacheTransport,
)


def nest(innermost: Transport) -> Transport:
    """`innermost` inside all the wrappers."""
    transport = innermost
    for wrapper in reversed(_WRAPPERS):
        transport = wrapper(transport)
    return transport


_transport = nest(ProviderTransport())


async def send(request: Request) -> ModelResponse:
    """Get a model's reply. It raises pydantic-ai's errors, which `errors.provider_errors` makes ours."""
    return await _transport.send(request)


@dataclass
class Line:
    """The old engine's way to `send`."""

    budgets: Sequence[Budget]
    throttle: Throttle | None
    usages: Sequence[Usage]

    async def send(
        self, model: Any, messages: Any, settings: Any, parameters: Any, listener: Any = None
    ) -> ModelResponse:
        listener = listener and SimpleNamespace(on_event=listener.hear, start_over=listener.start_over)
        request = Request(model, messages, settings, parameters, listener, self.usages, self.budgets)
        return await send(request._replace(slots=self.throttle))
