"""Busy servers, missing usage and odd replies, as the caller of a task function meets them."""

import json
import pickle
from typing import Literal

import pytest
from pydantic_ai.models.fallback import FallbackModel

from endturn import LimitExceeded, MapError, RateLimit, TaskFailed, budget, task
from endturn.models.http import HttpTransport


@task
def mood(review: str) -> Literal["good", "bad"]:
    """Say how the guest felt."""
    ...


ROWS = [f"Review {number}." for number in range(100)]


def pending(error):
    return sum(row.is_incomplete() for row in error.tasks)


def test_all_rows_finish_after_an_overload(server):
    server.reset(outage_seconds=1)
    assert mood.map(ROWS) == ["good"] * 100
    assert server.stats.rejected > 0


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_shared_pause_does_not_use_up_the_timeout(server, batch_size):
    mood("Imports take time too.")
    server.reset(script=["429"], retry_after=3)
    assert mood.with_options(timeout=2.5, batch_size=batch_size).map(ROWS[:3]) == ["good"] * 3


def test_only_429s_stop_a_map_early(server):
    server.reset(default="429", retry_after=0.001)
    with pytest.raises(MapError, match="429") as caught:
        mood.map(ROWS)
    assert pending(caught.value) >= 100 - 32


def test_a_token_budget_that_cannot_be_kept_stops_a_map(server):
    server.reset(default="no-usage")
    with budget(tokens=10**6), pytest.raises(MapError, match="reported no usage") as caught:
        mood.map(ROWS)
    assert pending(caught.value) > 50
    assert server.stats.requests <= 16


def test_rows_succeed_and_pickle_without_usage(server):
    server.reset(default="no-usage")
    [row] = mood.with_options(model="openai-chat:gpt-4o").imap(ROWS[:1])
    assert row.result == "good"
    assert pickle.loads(pickle.dumps(row)).usage.cost is None


def test_a_budget_is_exact_inside_a_fallback_model(server):
    server.reset(default="500")
    model = FallbackModel("openai-chat:first", "openai-chat:second")
    with budget(requests=1), pytest.raises(LimitExceeded, match="mock HTTP 500"):
        mood.with_options(model=model)("Fine.")
    assert server.stats.requests == 1


@pytest.mark.parametrize("tools", [[], [lambda: 1]], ids=["alone", "with-tools"])
def test_a_reply_that_the_server_calls_malformed_goes_back(server, tools):
    server.reset(script=[{"action": "500", "error": {"message": "error parsing tool call: raw='{'"}}])
    job = mood.with_options(tools=tools).task("Fine.")
    assert job.run() == "good"
    assert "error parsing tool call" in job.attempts[0].reason
    assert "error parsing tool call" in json.dumps(json.loads(server.records[1]["body"])["messages"][-1])


def test_a_refusal_is_told_in_the_models_words(server):
    server.reset(default={"message": {"content": None, "refusal": "I will not judge guests."}})
    with pytest.raises(TaskFailed, match="the model refused: I will not judge guests"):
        mood("Fine.")


def test_a_paced_map_draws_no_429(server):
    server.reset(requests_per_second=50)
    paced = mood.with_options(rate_limit=RateLimit(requests_per_minute=30 * 60))
    assert len(paced.map(ROWS[:60])) == 60
    assert server.stats.rejected == 0


def look_up(guest: str) -> str:
    """A guest's earlier stays."""
    return "None."


@pytest.mark.parametrize(
    "options",
    [{}, {"output_mode": "tool"}, {"output_mode": "text"}, {"tools": [look_up]}],
    ids=["json", "tool", "text", "tool-round"],
)
def test_equal_calls_are_compiled(server, monkeypatch, options):
    spliced, post = [], HttpTransport.post
    monkeypatch.setattr(HttpTransport, "post", lambda *given: spliced.append(1) or post(*given))
    ending = {"value": {"result": "good"}}
    steps = [{"tool": "look_up"}, ending] if "tools" in options else [ending]
    server.reset(script=steps * 10)
    ask = mood.with_options(**options)
    assert [ask(row) for row in ROWS[:10]] == ["good"] * 10
    assert len(spliced) >= 8 * len(steps)
