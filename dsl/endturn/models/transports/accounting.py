"""Counting a request against its budgets and in its tasks' usage."""

from __future__ import annotations

from pydantic_ai.messages import ModelResponse

from endturn.budgets import reserve_request
from endturn.errors import SetupError
from endturn.models.info import has_price
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport


class AccountingTransport(WrapperTransport):
    """Refuses a request that a budget does not allow, and records what the others consume."""

    async def send(self, request: Request) -> ModelResponse:
        count_request(request)
        response = await self.inner.send(request)
        count_reply(request, response)
        return response


def count_request(request: Request) -> None:
    if request.budgets:
        if any(budget.cost is not None for budget in request.budgets) and not has_price(request.model):
            name = request.model.model_name
            raise SetupError(f"{name} has no known price. Use budget(tokens=) or (requests=).")
        reserve_request(request.budgets)
    if request.usages:
        request.usages[0].requests += 1


def count_reply(request: Request, response: ModelResponse) -> None:
    for row, usage in enumerate(request.usages):
        usage.add_reply(response, row, len(request.usages))
    for budget in request.budgets:
        budget.add_reply(response)
