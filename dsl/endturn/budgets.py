"""Limits on what a block of work may spend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Self

from endturn import scope
from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.usage import Usage, is_measured, lock

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

_UNMEASURED = "the server reported no usage, so the {} budget cannot be kept. Use budget(requests=)"


@dataclass(eq=False)
class Budget:
    """The limits of one `with budget(...)` block, and its `usage` so far."""

    requests: int | None
    tokens: int | None
    cost: float | Decimal | None
    usage: Usage = field(default_factory=Usage)
    _is_measured: bool = field(default=True, init=False, repr=False)

    def __enter__(self) -> Self:
        outer = scope.current_scope().settings.budgets
        scope.enter(self, budgets=outer if self in outer else (*outer, self))
        return self

    def __exit__(self, *_: object) -> None:
        scope.leave(self)

    def add_reply(self, response: ModelResponse) -> None:
        self.usage.add_reply(response)
        if not is_measured(response):
            self._is_measured = False

    def why_spent(self) -> str | None:
        """The reason that this budget allows no further request, or `None` if it does."""
        if self.requests is not None and self.usage.requests + 1 > self.requests:
            return f"the budget of {self.requests} requests is spent"
        if self.tokens is not None and not self._is_measured:
            return _UNMEASURED.format("token")
        if self.tokens is not None and self.usage.total_tokens >= self.tokens:
            return f"the budget of {self.tokens} tokens is spent"
        if self.cost is not None:
            cost = self.usage.cost
            if cost is None and not self._is_measured:
                return _UNMEASURED.format("cost")
            if cost is None:
                return "a reply had no known price, so the cost budget cannot be kept"
            if cost >= Decimal(str(self.cost)):
                return f"the budget of ${self.cost} is spent"
        return None


def budget(
    *, requests: int | None = None, tokens: int | None = None, cost: float | Decimal | None = None
) -> Budget:
    """Bound all tasks made or run in a `with` block. Past a limit, they fail with `LimitExceeded`.

    `requests` is exact. Tokens and cost (US dollars) are known only from replies, so the requests
    in flight when one of those limits is reached still finish.
    """
    for name, limit in (("requests", requests), ("tokens", tokens), ("cost", cost)):
        if limit is not None and not _is_amount(limit):
            raise TaskDefinitionError(f"budget({name}=) takes a number from 0 up, not {limit!r}.")
    return Budget(requests, tokens, cost)


def _is_amount(limit: object) -> bool:
    """numpy's numbers are amounts. `True` and NaN are not."""
    return isinstance(limit, Real | Decimal) and not isinstance(limit, bool) and float(limit) >= 0


def require_unspent(budgets: Sequence[Budget]) -> None:
    """Raise `LimitExceeded` if any of the budgets allows no further request."""
    for each in budgets:
        if reason := each.why_spent():
            raise LimitExceeded(reason)


def reserve_request(budgets: Sequence[Budget]) -> None:
    """Take one request from every budget, or from none."""
    with lock:
        require_unspent(budgets)
        for each in budgets:
            each.usage.requests += 1
