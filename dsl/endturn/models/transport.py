"""`send`: the one way by which a request reaches a model."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse

from endturn.models.reply_size import ReplySize
from endturn.models.request import Request
from endturn.models.transports.accounting import AccountingTransport
from endturn.models.transports.affinity import AffinityTransport
from endturn.models.transports.background import BackgroundTransport
from endturn.models.transports.base import nested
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

# A request passes these from first to last, and then reaches the provider.
_WHETHER_AND_WHEN = (
    FallbackTransport,
    RetryTransport,
    PaceTransport,
    RateLimitTransport,
    AccountingTransport,
)
_HOW = (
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

_whole = nested((*_WHETHER_AND_WHEN, *_HOW), ProviderTransport(is_traced=True))
_onward = nested((FallbackTransport, *_HOW), ProviderTransport(is_traced=False))


async def send(request: Request) -> ModelResponse:
    """Get a model's reply. It raises pydantic-ai's errors, which `errors.provider_errors` makes ours."""
    response = await _whole.send(request)
    ReplySize().add_response(response)  # once it is counted, since it was paid for
    return response


async def pass_on(request: Request) -> ModelResponse:
    """For a model that stands in for another: send a request that was already paced, counted and traced."""
    return await _onward.send(request)
