"""`SpendingGate`: holding a budget of tokens or money, though a batch's usage is known only at its end."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from endturn.budgets import Budget

_FIRST_REQUESTS = 16


class SpendingGate:
    """Lets a few requests through first, and then as many as the rest of the budget pays for."""

    def __init__(self) -> None:
        self._in_flight = 0
        self._answered = 0
        self._waiting: deque[tuple[Sequence[Budget], asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def place(self, budgets: Sequence[Budget]) -> AsyncIterator[None]:
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.append((budgets, admitted))
        self._admit()
        try:
            await admitted
            yield
            self._answered += 1
        finally:
            self._in_flight -= admitted.done() and not admitted.cancelled()
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight < min(map(self._affordable, self._waiting[0][0])):
            _, admitted = self._waiting.popleft()
            if not admitted.cancelled():
                self._in_flight += 1
                admitted.set_result(None)

    def _affordable(self, budget: Budget) -> float:
        """How many more requests the budget pays for. One is always let through, to meet its error."""
        limits = (
            (budget.tokens, budget.usage.total_tokens),
            (budget.cost, budget.cost and budget.usage.cost),
        )
        counts = [math.inf]
        for limit, spent in limits:
            if limit is not None and not (spent and self._answered):
                counts.append(_FIRST_REQUESTS)
            elif limit is not None and spent:
                counts.append((float(limit) - float(spent)) * self._answered / float(spent))
        return max(min(counts), 1)
