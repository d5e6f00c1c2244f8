"""Budgets and usage see every request."""

import gc
import math
import pickle
import weakref
from decimal import Decimal

import numpy as np
import pytest
from pydantic_ai.exceptions import FallbackExceptionGroup
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.concurrency import ConcurrencyLimitedModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.usage import RequestUsage

from endturn import LimitExceeded, TaskDefinitionError, Usage, budget, run
from endturn.models.errors import describe, dooms_every_row
from endturn.models.transport import send
from tests.models.sending import in_loop, request_for

PRICED = "openai-chat:gpt-4o"
ZEROS = {"completion": {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("endturn.models.transports.retry._FIRST_WAIT", 0.001)


def reply(**details):
    usage = RequestUsage(input_tokens=2000, output_tokens=100, cache_read_tokens=1000)
    return ModelResponse([TextPart("x")], usage=usage, model_name="gpt-4o", provider_name="openai", **details)


@pytest.mark.parametrize("step", ["no-usage", ZEROS])
@in_loop
async def test_without_usage_the_cost_is_unknown_and_only_requests_can_be_budgeted(server, step):
    server.reset(default=step)
    usage, counted = Usage(), budget(requests=5)
    request = await request_for(PRICED, usages=[usage], budgets=[counted])
    await send(request)
    await send(request)
    assert usage.cost is None
    assert counted.usage.cost is None
    assert pickle.loads(pickle.dumps(usage)).cost is None

    for limit in (budget(tokens=10**6), budget(cost=10)):
        await send(request._replace(budgets=[limit]))
        with pytest.raises(LimitExceeded, match="reported no usage"):
            await send(request._replace(budgets=[limit]))


def test_usage_is_priced_as_its_replies_are_but_does_not_hold_them():
    usage, responses = Usage(), [reply(), reply(provider_details={"service_tier": "priority"})]
    prices = [response.cost().total_price for response in responses]
    held = [weakref.ref(response.parts[0]) for response in responses]
    while responses:
        usage.add_reply(responses.pop())
    gc.collect()
    assert [part() for part in held] == [None, None]
    assert prices[0] != prices[1]
    assert usage.cost == sum(prices)


def test_nested_usage_adds_up_and_shows_its_cost():
    parent, child = Usage(requests=1), Usage(requests=2)
    parent.add_reply(reply())
    child.add_reply(reply())
    parent.add(child)
    assert child.cost == Decimal("0.00475")
    assert repr(parent) == (
        "Usage(requests=3, input_tokens=4000, output_tokens=200, cache_read_tokens=2000, cost=$0.0095)"
    )


def fallback(**options):
    return FallbackModel("openai-chat:first", "openai-chat:second", **options)


@pytest.mark.parametrize(
    "model",
    [fallback, lambda: fallback(fallback_on=Exception), lambda: ConcurrencyLimitedModel(fallback(), 2)],
)
@pytest.mark.parametrize("status", ["400", "500"])
@in_loop
async def test_a_budget_is_exact_inside_a_fallback_model(server, model, status):
    server.reset(default=status)
    with pytest.raises(LimitExceeded, match=f"budget of 1 requests is spent.*mock HTTP {status}") as caught:
        await send(await request_for(model(), budgets=[budget(requests=1)]))
    assert caught.value.__cause__.status_code == int(status)
    assert server.stats.requests == 1


@in_loop
async def test_usage_counts_each_try_of_each_model(server):
    server.reset(script=["500"] * 4)
    usage = Usage()
    response = await send(await request_for(fallback(), usages=[usage]))
    assert response.model_name == "second"
    assert usage.requests == server.stats.requests == 5


@in_loop
async def test_a_reply_that_a_fallback_model_rejects_is_counted(server):
    def is_first(response: ModelResponse) -> bool:
        return response.model_name == "first"

    usage = Usage()
    response = await send(await request_for(fallback(fallback_on=is_first), usages=[usage]))
    assert usage.output_tokens == 2 * response.usage.output_tokens


@in_loop
async def test_when_every_model_fails_each_cause_is_told(server):
    server.reset(script=["401", "404"])
    with pytest.raises(FallbackExceptionGroup) as caught:
        await send(await request_for(fallback()))
    assert "mock HTTP 401" in describe(caught.value)
    assert "mock HTTP 404" in describe(caught.value)
    assert dooms_every_row(caught.value)


@pytest.mark.parametrize("limit", [True, -1, "5", math.nan, Decimal("NaN")], ids=repr)
def test_a_budget_refuses_what_is_no_amount(limit):
    with pytest.raises(TaskDefinitionError, match="takes a number"):
        budget(cost=limit)


@pytest.mark.parametrize("limit", [2, 2.5, np.int64(2)], ids=repr)
def test_a_budget_of_requests_is_never_passed(server, limit):
    with budget(requests=limit), pytest.raises(LimitExceeded):
        for _ in range(3):
            run("Say it.")
    assert server.stats.requests == 2


def test_a_cost_budget_is_spent_at_its_decimal_value():
    tenth = budget(cost=0.1)  # as a float it is a little more
    tenth.add_reply(ModelResponse([], usage=RequestUsage(input_tokens=1, cost=Decimal("0.1"))))
    assert tenth.why_spent() == "the budget of $0.1 is spent"
