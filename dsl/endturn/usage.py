"""What requests consumed."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from endturn.sync import ProcessLock

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

_MOST_UNPRICED = 1000

# Calls on several threads can share one budget, and so one Usage.
lock = ProcessLock()


def price_of(response: ModelResponse) -> Decimal | None:
    if response.usage.cost is not None:
        return response.usage.cost
    try:
        return response.cost().total_price if response.model_name else None
    except LookupError:
        return None


@dataclass
class Usage:
    """Requests sent, failed ones too, and the tokens and money that their replies reported."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __post_init__(self) -> None:
        self._cost: Decimal | None = Decimal(0)
        # A price takes longer to look up than the rest of a call, so it waits until it is read.
        self._unpriced: list[tuple[ModelResponse, int]] = []

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> Decimal | None:
        """US dollars, or `None` if a model with no known price was used."""
        with lock:
            self._look_up_prices()
            return self._cost

    def add_reply(self, response: ModelResponse, row: int = 0, rows: int = 1) -> None:
        """Count a reply, or the share of one `row` among the `rows` that were packed into it."""
        with lock:
            self.input_tokens += (response.usage.input_tokens + row) // rows
            self.output_tokens += (response.usage.output_tokens + row) // rows
            self._unpriced.append((response, rows))
            if len(self._unpriced) > _MOST_UNPRICED:
                self._look_up_prices()

    def _look_up_prices(self) -> None:
        while self._unpriced:
            response, rows = self._unpriced.pop()
            if self._cost is not None:
                price = price_of(response)
                self._cost = None if price is None else self._cost + price / rows

    def to_data(self) -> dict[str, Any]:
        """The totals as JSON values."""
        cost = self.cost
        counts = {name: getattr(self, name) for name in ("requests", "input_tokens", "output_tokens")}
        return {**counts, "cost": None if cost is None else str(cost)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Usage:
        usage = cls(data["requests"], data["input_tokens"], data["output_tokens"])
        usage._cost = None if data["cost"] is None else Decimal(data["cost"])
        return usage

    def __reduce__(self) -> tuple[Any, ...]:
        return Usage.from_data, (self.to_data(),)
