"""What the stages do together: sources, votes, lists of models, the cache and early stops."""

import asyncio
import pickle
import warnings
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, TypeAdapter
from pydantic_ai.capabilities import BatchModelRequests, Caching, ModelFallback
from pydantic_ai.exceptions import ModelHTTPError

from endturn import (
    Agent,
    InvalidResult,
    LimitExceeded,
    MapError,
    Scored,
    SetupError,
    Task,
    TaskDefinitionError,
    TaskFailed,
    Thread,
    ask,
    budget,
    task,
    using,
)
from endturn.store import cache as stored
from tests.fakes import Fake, answering, call, echo, success

Team = Literal["billing", "delivery", "other"]


@task
def pick(text: str) -> Team:
    """Pick."""


@task
def scored(text: str) -> Scored[Team]:
    """Pick."""


class Triage(BaseModel):
    team: Scored[Team]
    note: str


def failing(status, body="no"):
    def reply(request):
        raise ModelHTTPError(status, "fake", body)

    return Fake(reply, model_name="failing", settings={"max_retries": 0})


def finished(function, *args):
    [row] = function.imap(args)
    return row


# What a finished task tells


def test_a_task_tells_its_source_model_and_messages(tmp_path):
    @task(model=Fake(success("x"), success(1), model_name="small"), cache=tmp_path / "cache.db")
    def count(text: str) -> int:
        """Count."""
        return 0 if not text else ask()

    asked, cached, computed = (finished(count, text) for text in ("a", "a", ""))
    assert [row.source for row in (asked, cached, computed)] == ["model", "cache", "body"]
    assert [row.model_name for row in (asked, cached, computed)] == ["small", "small", None]
    assert [message.kind for message in asked.messages] == ["request", "response"] * 2 + ["request"]
    assert asked.messages[0].instructions == "Count."
    assert cached.messages == []


def test_a_pickled_task_still_knows_its_type():
    copy = pickle.loads(pickle.dumps(finished(pick.with_options(model=answering("other")), "x")))
    assert copy.is_classifier()
    assert copy.result == "other"
    assert "delivery" in copy.get_result_type_str()
    assert len(copy.messages) == 3


def test_none_is_as_good_as_no_dependencies():
    assert Task("Go.", depends_on=None, attachments=None, model=answering("ok")).run() == "ok"


def test_an_agents_model_settings_rank_below_the_tasks():
    model = answering("ok")
    agent = Agent(model=model, model_settings={"temperature": 0.1, "seed": 1})
    Task("Go.", agent=agent, model_settings={"seed": 2}).run()
    assert model.requests[0].info.model_settings == {"temperature": 0.1, "seed": 2}


def test_a_misspelt_model_setting_is_refused_before_any_request():
    model = answering(0)
    with pytest.raises(TaskDefinitionError, match="Did you mean 'temperature'"):
        pick.with_options(model=model, model_settings={"temprature": 0}).map(["a", "b"])
    assert not model.requests
    pick.with_options(model=model, model_settings={"openai_store": False, "groq_seed": 1})("a")


def test_a_rows_usage_includes_the_calls_that_its_body_made():
    @task
    def twice(text: str) -> str:
        return pick(text) + pick(text)

    with using(model=answering(0)), budget() as spent:
        rows = list(twice.imap(["a", "b"]))
    assert [row.usage.requests for row in rows] == [2, 2]
    assert sum(row.usage.total_tokens for row in rows) == spent.usage.total_tokens > 0


# Votes


def test_votes_give_the_commonest_valid_answer_and_its_share():
    model = answering("billing", 1, "nonsense", "Delivery", "delivery")
    row = finished(scored.with_options(model=model, votes=5, retries=0), "x")
    assert row.result.value == "delivery"
    assert row.result.probabilities == {"billing": 0.25, "delivery": 0.75, "other": 0}
    assert row.usage.requests == 5
    assert all(len(request.messages) == 1 for request in model.requests)


def test_records_that_all_differ_are_decided_by_their_labels():
    teams = ["billing", "other", "other"]
    model = answering(*({"team": team, "note": str(number)} for number, team in enumerate(teams)))
    result = Task("Triage.", Triage, model=model, votes=3).run()
    assert result.team.value == "other"
    assert result.team.confidence == pytest.approx(2 / 3)


def test_a_selection_is_the_same_vote_in_any_order():
    model = answering(["c"], ["a", "b"], ["b", "a"])
    assert sorted(Task("Tag.", [["a", "b", "c"]], model=model, votes=3).run()) == ["a", "b"]


@pytest.mark.parametrize(
    ("result_type", "answers"),
    [
        (dict[str, int], [{"c": 3}, {"a": 1, "b": 2}, {"b": 2, "a": 1}]),
        (set[int], [[1], [0, 8], [8, 0]]),
        (Decimal, ["1", "2.5", "2.50"]),
    ],
)
def test_equal_values_are_the_same_vote_however_they_are_spelt(result_type, answers):
    result = Task("Count.", result_type, model=answering(*answers), votes=3).run()
    assert result == TypeAdapter(result_type).validate_python(answers[1])


def test_most_votes_can_be_to_skip():
    model = Fake(success(1), call("MarkTaskSkipped"))
    assert Task("Count.", int, model=model, votes=3, allow_skip=True).run() is None


def test_votes_to_skip_lower_the_confidence():
    model = Fake(call("MarkTaskSkipped"), success("other"))
    result = Task("Pick.", Scored[Team], model=model, votes=4, allow_skip=True).run()
    assert result.confidence == 3 / 4


def test_a_thread_is_told_that_most_votes_were_to_give_up():
    thread = Thread()
    job = Task(
        "Pick.",
        model=Fake(call("MarkTaskFailed", message="Too vague.")),
        votes=2,
        allow_fail=True,
        thread=thread,
    )
    with pytest.raises(TaskFailed):
        job.run()
    assert "Too vague." in thread.get_messages()[-1].parts[0].content
    assert len(job.messages) == 6


def test_votes_differ_in_their_seed():
    model = answering(0)
    pick.with_options(model=model, votes=3, model_settings={"seed": 7})("x")
    assert sorted(request.info.model_settings["seed"] for request in model.requests) == [7, 8, 9]


def test_votes_are_cached_with_their_shares_and_leave_one_turn_in_a_thread(tmp_path):
    model = answering(0, 1, 1)
    voted = scored.with_options(model=model, votes=3, cache=tmp_path / "cache.db")
    threads = [Thread(), Thread()]
    first, again = (voted.with_options(thread=thread)("x") for thread in threads)
    assert first == again
    assert len(model.requests) == 3
    assert [len(thread.get_messages()) for thread in threads] == [3, 3]
    voted.with_options(votes=2, thread=Thread())("x")
    assert len(model.requests) == 5


def test_equal_rows_share_one_round_of_votes_and_a_single_answer_is_no_hit(tmp_path):
    model = answering(0, 1, 1, 2)
    cached = pick.with_options(model=model, cache=tmp_path / "cache.db")
    assert cached("x") == "billing"
    rows = list(cached.with_options(votes=3).imap(["x", "x"]))
    assert [row.result for row in rows] == ["delivery", "delivery"]
    assert sorted(row.source for row in rows) == ["cache", "model"]
    assert rows[0].probabilities == rows[1].probabilities
    assert len(model.requests) == 4
    assert cached("x") == "billing"


def test_votes_that_a_budget_cuts_short_give_no_shares():
    with budget(requests=2), pytest.raises(LimitExceeded):
        scored.with_options(model=answering(0), votes=3)("x")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"model_settings": {"temperature": 0}}, "temperature 0"), ({"tools": [len]}, "tools")],
)
def test_votes_that_cannot_work_are_refused(options, words):
    model = answering(0)
    with pytest.raises(TaskDefinitionError, match=words):
        pick.with_options(model=model, votes=3, **options)("x")
    assert not model.requests


def test_a_scored_result_with_no_figures_names_votes_and_stops_a_map():
    model = answering(0)
    with pytest.raises(SetupError, match="votes"):
        scored.with_options(model=model)("x")
    with pytest.raises(MapError, match="stopped early"):
        scored.with_options(model=model, concurrency=2).map(map(str, range(50)))
    assert len(model.requests) < 10


# Lists of models


@pytest.mark.parametrize(("cheap", "requests"), [(lambda: failing(500), 2), (lambda: answering("no"), 3)])
def test_the_next_model_starts_afresh_when_one_gives_no_result(cheap, requests):
    strong = Fake(success(1), model_name="strong")
    with budget() as spent:
        row = finished(pick.with_options(model=[cheap(), strong], retries=1), "x")
    assert row.result == "delivery"
    assert row.model_name == "strong"
    assert spent.usage.requests == requests
    assert len(strong.requests[0].messages) == 1


def test_a_mistake_in_a_later_model_is_found_before_it_is_needed():
    model = answering(0)
    with pytest.raises(SetupError, match="opnai"):
        pick.with_options(model=[model, "opnai:large"])("x")
    assert not model.requests


def test_the_last_models_failure_is_raised_with_every_attempt():
    with pytest.raises(InvalidResult) as caught:
        pick.with_options(model=[answering("no"), answering("nor")], retries=0)("x")
    assert len(caught.value.attempts) == 2


def test_the_next_model_is_told_what_tools_have_done():
    refunds = []

    def refund() -> str:
        refunds.append(1)
        return "Refunded."

    strong = answering("ok")
    Task("Refund.", tools=[refund], model=[Fake(call("refund"), "prose"), strong], retries=0).run()
    assert refunds == [1]
    assert "Refunded." in strong.requests[0].returns


def test_a_spent_budget_is_no_reason_to_try_the_next_model():
    strong = answering(0)
    with budget(requests=1), pytest.raises(LimitExceeded):
        pick.with_options(model=[answering("no"), strong])("x")
    assert not strong.requests


# Capabilities


def test_a_budget_sees_the_requests_of_a_fallback_capability():
    agent = Agent(model=failing(500), capabilities=[ModelFallback(answering("ok"))])
    with budget() as spent:
        assert Task("Go.", agent=agent).run() == "ok"
    assert spent.usage.requests == 2
    with budget(requests=1), pytest.raises(LimitExceeded):
        Task("Go.", agent=agent).run()


def test_a_capability_that_would_escape_budgets_is_refused():
    with pytest.raises(TaskDefinitionError, match="batch_api=True"):
        Task("Go.", agent=Agent(model=answering("ok"), capabilities=[BatchModelRequests()])).run()


# The cache


@pytest.mark.parametrize(
    "options",
    [
        {"model_settings": {"timeout": 9, "max_retries": 1, "cache": True}},
        {"agent": Agent(capabilities=[Caching()])},
        {"timeout": 9, "retries": 1},
    ],
)
def test_how_a_request_is_carried_is_no_part_of_its_key(tmp_path, options):
    cached = pick.with_options(model=answering(0), cache=tmp_path / "cache.db")
    cached("x")
    assert finished(cached.with_options(**options), "x").source == "cache"
    assert finished(cached.with_options(output_mode="tool"), "x").source == "model"


@pytest.mark.parametrize(
    "entry", ["", "[]", "{}", '{"result": 9}', '{"result": "other", "probabilities": 1}']
)
def test_a_damaged_entry_is_a_miss(tmp_path, monkeypatch, entry):
    async def read(location, key):
        return entry

    monkeypatch.setattr(stored, "read", read)
    assert pick.with_options(model=answering(0), cache=tmp_path / "cache.db")("x") == "billing"


def test_a_result_that_cannot_be_cached_is_returned_with_a_warning(tmp_path, monkeypatch):
    async def write(*_):
        raise SetupError("database or disk is full")

    monkeypatch.setattr(stored, "write", write)
    cached = pick.with_options(model=answering(0), cache=tmp_path / "cache.db")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert cached("x") == "billing"
        assert cached.map(["a", "b"]) == ["billing"] * 2
    assert sum("disk is full" in str(each.message) for each in caught) == 3


def test_a_conversation_is_cached_turn_by_turn_in_any_mode(server, tmp_path):
    for _ in range(2):
        with Thread(), using(cache=tmp_path / "cache.db"):
            pick("one"), pick("two"), pick("three")
    assert server.stats.requests == 3


# Early stops


@pytest.mark.parametrize("model", [lambda: answering("no"), lambda: failing(400)], ids=["invalid", "400"])
def test_a_map_stops_when_every_row_fails_alike(model):
    with pytest.raises(MapError, match="stopped early") as caught:
        pick.with_options(model=model(), retries=0).map(map(str, range(200)))
    assert sum(row.is_pending() for row in caught.value.tasks) > 150


def test_a_run_of_bad_rows_after_good_ones_stops_nothing():
    with pytest.raises(MapError, match="40 of 42 rows failed;"):
        pick.with_options(model=echo(), retries=0, concurrency=1).map(["other", *["no"] * 40, "other"])


def test_a_spent_budget_leaves_the_rest_pending():
    with budget(requests=5), pytest.raises(MapError, match="stopped early") as caught:
        pick.with_options(model=answering(0), concurrency=2).map(map(str, range(50)))
    assert sum(row.is_successful() for row in caught.value.tasks) == 5
    assert sum(row.is_pending() for row in caught.value.tasks) > 40


def test_an_async_task_votes_too():
    @task(votes=3, model=answering(1, 2, 2))
    async def count(text: str) -> int:
        """Count."""

    assert asyncio.run(count("x")) == 2


def test_a_failure_of_a_nested_call_is_not_the_models():
    def nested(value):
        return Task("Go.", model=failing(400)).run()

    strong = answering("ok")
    with pytest.raises(TaskFailed):
        Task("Go.", model=[answering("ok"), strong], result_validator=nested).run()
    assert not strong.requests


def test_a_graph_that_cannot_use_batch_api_is_refused_before_any_request():
    model = answering("x")
    first = Task("First.", model=model)
    with pytest.raises(TaskDefinitionError, match="needs cache="):
        Task("Second.", depends_on=first, model=model, batch_api=True).run()
    assert not model.requests


def test_a_task_that_was_ended_by_hand_stays_so_when_its_request_fails():
    async def reply(request):
        await job.mark_successful("by hand")
        raise ModelHTTPError(400, "fake")

    job = Task("Write.", model=Fake(reply))
    assert job.run() == "by hand"


def test_a_mistake_in_the_setup_is_shown_without_the_engines_frames():
    with pytest.raises(TaskDefinitionError) as caught:
        pick.with_options(model=answering(0), votes=2, tools=[len])("x")
    assert not [frame for frame in caught.traceback if "stages" in frame.path.parent.name]


def test_a_mistake_in_a_body_is_shown_with_its_line():
    @task
    def outer(text: str) -> str:
        return Task(text, retries=-1).run()

    with pytest.raises(TaskDefinitionError) as caught:
        outer("x")
    assert "outer" in [frame.name for frame in caught.traceback]


def test_the_failure_of_a_list_of_models_gives_each_cause():
    def outage(_):
        raise RuntimeError("no credit")

    job = pick.with_options(model=[Fake(outage, model_name="cheap"), answering("nor")], retries=0)
    with pytest.raises(InvalidResult, match=r"nor.*earlier in the list, cheap: .*no credit"):
        job("x")
    with budget(requests=1), pytest.raises(LimitExceeded, match=r"spent.*no credit"):
        job("x")
