"""`SpendingGate`: holding a budget of tokens or money, though a batch's usage is known only at its end."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from decimal import Decimal

from endturn.budgets import Budget

_FIRST_REQUESTS = 16
_UNBOUNDED = nullcontext()


class SpendingGate:
    """Lets a few requests through first, and then as many as the rest of the budget pays for."""

    def __init__(self) -> None:
        self._in_flight = 0
        self._answered = 0
        self._waiting: deque[tuple[Sequence[Budget], asyncio.Future[None]]] = deque()

    def admission(self, budgets: Sequence[Budget]) -> AbstractAsyncContextManager[None]:
        """A block for one request, which is entered once the budgets are likely to pay for it."""
        if all(budget.tokens is None and budget.cost is None for budget in budgets):
            return _UNBOUNDED
        return self._in_turn(budgets)

    @asynccontextmanager
    async def _in_turn(self, budgets: Sequence[Budget]) -> AsyncIterator[None]:
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.append((budgets, admitted))
        self._admit()
        try:
            await admitted
            yield
            self._answered += 1
        finally:
            if not admitted.cancelled():
                self._in_flight -= 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting:
            budgets, admitted = self._waiting[0]
            # One is always let through, to meet the budget's error.
            if self._in_flight and self._in_flight >= min(map(self._affordable, budgets)):
                return
            self._waiting.popleft()
            if not admitted.cancelled():
                self._in_flight += 1
                admitted.set_result(None)

    def _affordable(self, budget: Budget) -> float:
        """How many more requests a budget pays for."""
        count = math.inf
        if budget.tokens is not None:
            count = self._requests_left(budget.tokens, budget.usage.total_tokens)
        if budget.cost is not None:
            count = min(count, self._requests_left(budget.cost, budget.usage.cost))
        return count

    def _requests_left(self, limit: float | Decimal, spent: float | Decimal | None) -> float:
        if not (spent and self._answered):
            return _FIRST_REQUESTS
        return (float(limit) - float(spent)) * self._answered / float(spent)
