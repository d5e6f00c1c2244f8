"""`Usage`: the requests, tokens and money that work consumed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from endturn.sync import ProcessLock

if TYPE_CHECKING:
    from datetime import datetime

    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.usage import RequestUsage

_COUNTS = ("requests", "input_tokens", "output_tokens", "cache_read_tokens")
_MOST_UNPRICED = 1000

# Calls on several threads can share one budget, and so one Usage.
lock = ProcessLock()


def is_measured(response: ModelResponse) -> bool:
    """Whether a reply says how many tokens it took. Some servers leave that out, or send zeros."""
    usage = response.usage
    if usage.unmeasured_requests:
        return False
    return bool(usage.input_tokens or usage.output_tokens or not (response.provider_url and response.parts))


def price_of(response: ModelResponse) -> Decimal | None:
    """US dollars, or `None` if the model has no known price or the reply has no token counts."""
    if response.usage.cost is not None:
        return response.usage.cost
    if not is_measured(response):
        return None
    try:
        return response.cost().total_price
    except (LookupError, ValueError):
        return None


class _Charge(NamedTuple):
    """All that a reply's price depends on, without its content."""

    usage: RequestUsage
    model_name: str | None
    timestamp: datetime
    provider_name: str | None
    provider_url: str | None
    pricing_provider: str | None
    details: dict[str, str]
    """Such as the service tier."""
    rows: int

    @classmethod
    def of(cls, response: ModelResponse, rows: int) -> Self:
        details = response.provider_details or {}
        return cls(
            response.usage,
            response.model_name,
            response.timestamp,
            response.provider_name,
            response.provider_url,
            response.pricing_provider,
            {name: value for name, value in details.items() if isinstance(value, str)},
            rows,
        )

    def price(self) -> Decimal | None:
        """Of one row."""
        from pydantic_ai.messages import ModelResponse

        response = ModelResponse(
            [],
            usage=self.usage,
            model_name=self.model_name,
            timestamp=self.timestamp,
            provider_name=self.provider_name,
            provider_url=self.provider_url,
            pricing_provider=self.pricing_provider,
            provider_details=self.details,
        )
        price = price_of(response)
        return None if price is None else price / self.rows


@dataclass
class Usage:
    """Requests sent, failed ones too, and the tokens and money that their replies reported."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    """The input tokens that the provider read from its prompt cache, at a lower price."""

    def __post_init__(self) -> None:
        self._cost: Decimal | None = Decimal(0)
        # A price takes longer to look up than the rest of a call, so it waits until it is read.
        self._unpriced: list[_Charge] = []

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> Decimal | None:
        """US dollars, or `None` if a model had no known price or a server reported no usage."""
        with lock:
            self._look_up_prices()
            return self._cost

    def add_reply(self, response: ModelResponse, row: int = 0, rows: int = 1) -> None:
        """Count a reply, or the share of one `row` among the `rows` that were packed into it."""
        used = response.usage
        with lock:
            self.input_tokens += (used.input_tokens + row) // rows
            self.output_tokens += (used.output_tokens + row) // rows
            self.cache_read_tokens += (used.cache_read_tokens + row) // rows
            if used.cost is None and not is_measured(response):
                self._cost = None
            self._add_charges([_Charge.of(response, rows)])

    def add(self, other: Self) -> None:
        """Count all that `other` has counted so far, such as the usage of a nested call."""
        with lock:
            for name in _COUNTS:
                setattr(self, name, getattr(self, name) + getattr(other, name))
            self._add_cost(other._cost)
            self._add_charges(other._unpriced)

    def _add_cost(self, cost: Decimal | None) -> None:
        if self._cost is None or cost is None:
            self._cost = None
        else:
            self._cost += cost

    def _add_charges(self, charges: list[_Charge]) -> None:
        if self._cost is not None:
            self._unpriced += charges
        if len(self._unpriced) > _MOST_UNPRICED:
            self._look_up_prices()

    def _look_up_prices(self) -> None:
        while self._unpriced and self._cost is not None:
            self._add_cost(self._unpriced.pop().price())
        self._unpriced.clear()

    def to_data(self) -> dict[str, Any]:
        """The totals as JSON values."""
        cost = self.cost
        counts = {name: getattr(self, name) for name in _COUNTS}
        return {**counts, "cost": None if cost is None else str(cost)}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        usage = cls(*(data.get(name, 0) for name in _COUNTS))
        usage._cost = None if data["cost"] is None else Decimal(data["cost"])
        return usage

    def __reduce__(self) -> tuple[object, ...]:
        return Usage.from_data, (self.to_data(),)

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}={getattr(self, name)}" for name in _COUNTS)
        if (cost := self.cost) is None:
            return f"Usage({counts}, cost=None)"
        return f"Usage({counts}, cost=${round(cost, 8).normalize():f})"
