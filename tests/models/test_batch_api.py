"""`batch_api` through the real SDKs, against loopback copies of their batch services."""

import asyncio
import gc
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from typing import Literal

import httpx2
import pytest
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.batch import EncodedBatchRequest
from pydantic_ai.models.openai import OpenAIResponsesModel

from endturn import (
    InvalidResult,
    MapError,
    Quote,
    Scored,
    SetupError,
    TaskDefinitionError,
    Thread,
    budget,
    task,
    using,
)
from endturn.testing import override
from tests.batch_services import MODELS, BatchServices
from tests.fakes import echo, wait_until

ROWS = [f"row {number}" for number in range(40)]
SHOUTED = [row.upper() for row in ROWS]
PROGRAM = """
import sys
from endturn import task

@task(batch_api=True, cache=sys.argv[1])
def shout(text: str) -> str:
    "Shout."

print(shout.map([f"row {number}" for number in range(40)]))
"""

every_provider = pytest.mark.parametrize("services", MODELS, indirect=True)


@task(batch_api=True)
def shout(text: str) -> str:
    """Shout."""


@task(batch_api=True)
async def shout_async(text: str) -> str:
    """Shout."""


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache.db"


@pytest.fixture
def services(request, no_real_provider, monkeypatch, cache):
    with BatchServices().running() as running, using(cache=cache):
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("ENDTURN_MODEL", MODELS[getattr(request, "param", "anthropic")])
        yield running


def stored_handles(cache):
    with closing(sqlite3.connect(cache)) as connection:
        return connection.execute("SELECT count(*) FROM endturn_batch_jobs").fetchone()[0]


def job_sizes(services):
    return [len(job.texts) for job in services.jobs.values()]


@every_provider
def test_a_map_is_one_job_whatever_its_concurrency_and_timeout(services, cache):
    rows = list(shout.with_options(concurrency=2, timeout=5).imap(ROWS))
    assert [row.result for row in rows] == SHOUTED
    assert job_sizes(services) == [40]
    assert {(row.source, row.usage.requests, row.usage.input_tokens) for row in rows} == {("model", 1, 100)}
    assert stored_handles(cache) == 0

    assert asyncio.run(shout_async.map(ROWS)) == SHOUTED
    assert len(services.jobs) == 1


def test_a_batch_costs_half(services):
    [row] = shout.imap(["a"])
    # Claude Sonnet 4.6 lists $3 and $15 a million tokens.
    assert float(row.usage.cost) == pytest.approx((100 * 3 + 10 * 15) / 1e6 / 2)


@every_provider
def test_rejected_and_overloaded_rows_go_in_a_further_job(services):
    services.replies = {"row 3": ["invalid"], "row 7": ["overloaded"], "row 9": ["bad request"]}
    with pytest.raises(MapError, match="1 of 40") as caught:
        shout.map(ROWS)
    rows = caught.value.tasks
    assert "bad request" in rows[9].error
    assert [row.result for row in rows if row.is_successful()] == SHOUTED[:9] + SHOUTED[10:]
    assert job_sizes(services) == [40, 2]
    assert shout.map(ROWS) == SHOUTED


@every_provider
def test_expired_rows_go_in_a_further_job_and_none_is_paid_for_twice(services):
    services.fates = ["expired"]
    assert shout.map(ROWS) == SHOUTED
    assert set(services.paid.values()) == {1}


@pytest.mark.parametrize("services", ["openai"], indirect=True)
def test_a_failed_job_names_its_cause_and_a_rerun_starts_another(services):
    services.fates = ["failed"]
    with pytest.raises(MapError, match="The job is no good"):
        shout.map(ROWS[:3])
    assert shout.map(ROWS[:3]) == SHOUTED[:3]


def test_a_row_that_stays_invalid_is_asked_anew_by_a_rerun(services):
    services.replies = {"a": ["invalid"] * 2}
    [row] = shout.with_options(retries=1).imap(["a"])
    with pytest.raises(InvalidResult):
        row.result  # noqa: B018
    assert shout.with_options(retries=1).map(["a"]) == ["A"]


def test_a_job_that_cannot_be_polled_is_kept_and_joined_later(services):
    services.on_step = lambda step: 401 if step == "poll" else None
    with pytest.raises(MapError, match="API key"):
        shout.map(ROWS)
    services.on_step = lambda step: None
    assert shout.map(ROWS) == SHOUTED
    assert job_sizes(services) == [40]


def test_a_stored_job_that_the_provider_has_dropped_is_sent_again(services):
    services.on_step = lambda step: 401 if step == "poll" else None
    with pytest.raises(MapError):
        shout.map(ROWS)
    services.on_step = lambda step: None
    services.jobs.clear()
    assert shout.map(ROWS) == SHOUTED


def test_a_create_that_may_have_worked_is_not_tried_again(services):
    steps = []
    services.on_step = lambda step: steps.append(step) or 500
    with pytest.raises(MapError, match="40 of 40"):
        shout.map(ROWS)
    assert steps == ["create"]


def test_a_create_that_never_reached_the_service_is_tried_again(services):
    class Unreachable(AnthropicModel):
        faults = 1

        async def batch_create(self, requests):
            self.faults -= 1
            if self.faults == 0:
                raise ModelConnectionError(self.model_name, "Timed out.") from httpx2.ConnectTimeout("")
            return await super().batch_create(requests)

    assert shout.with_options(model=Unreachable("claude-sonnet-4-6")).map(ROWS) == SHOUTED


@every_provider
def test_passing_faults_of_the_service_are_waited_out(services):
    faults = {"create": [429], "poll": [503], "download": [503]}
    services.on_step = lambda step: faults[step].pop() if faults[step] else None
    assert shout.map(ROWS) == SHOUTED
    assert job_sizes(services) == [40]


@pytest.mark.slow
@every_provider
def test_a_client_that_is_killed_at_each_step_pays_for_no_row_twice(services, cache):
    services.replies = {"row 3": ["invalid"]}
    command = [sys.executable, "-c", PROGRAM, cache]
    for step, jobs in [
        ("create", 0),
        ("poll", 1),
        ("download", 1),
        ("create", 1),
        ("poll", 2),
        ("download", 2),
    ]:
        with subprocess.Popen(command) as client:

            def kill(now, step=step, jobs=jobs, client=client):
                if (now, len(services.jobs)) == (step, jobs):
                    client.kill()
                    return 500
                return None

            services.on_step = kill
            assert client.wait(120) == -signal.SIGKILL
    services.on_step = lambda step: None
    assert subprocess.run(command, capture_output=True, text=True).stdout == f"{SHOUTED}\n"
    assert job_sizes(services) == [40, 1]


def test_ctrl_c_while_a_job_is_being_created_still_keeps_its_handle(services, cache):
    with subprocess.Popen([sys.executable, "-c", PROGRAM, cache]) as client:

        def interrupt(step):
            client.send_signal(signal.SIGINT)
            threading.Event().wait(0.3)

        services.on_step = interrupt
        assert client.wait(120) != 0
    services.on_step = lambda step: None
    assert shout.map(ROWS) == SHOUTED
    assert job_sizes(services) == [40]


def test_a_cancelled_map_leaves_its_job_running_on_each_database(services, store):
    async def cancel():
        running = asyncio.create_task(shout_async.with_options(cache=store).map(ROWS))
        await asyncio.to_thread(wait_until, lambda: services.jobs)
        running.cancel()
        await asyncio.wait([running])

    services.holding = True
    asyncio.run(cancel())
    services.holding = False
    assert shout.with_options(cache=store).map(ROWS) == SHOUTED
    assert job_sizes(services) == [40]


def test_budgets_hold(services):
    with budget(requests=10), pytest.raises(MapError, match="budget of 10"):
        shout.map(ROWS)
    assert services.paid.total() == 10
    with budget(tokens=2200) as spent, pytest.raises(MapError, match="budget of 2200"):
        shout.map(ROWS)
    assert spent.usage.total_tokens == 2200


def test_each_vote_is_a_request_of_its_own(services):
    assert shout.with_options(votes=3).map(["a", "b"]) == ["A", "B"]
    assert job_sizes(services) == [6]


def test_votes_that_a_budget_splits_between_jobs_are_each_asked(services):
    with budget(tokens=1_000_000) as spent:
        assert shout.with_options(votes=3).map(ROWS[:8]) == SHOUTED[:8]
    assert job_sizes(services) == [16, 8]
    assert spent.usage.total_tokens == 24 * 110


def test_a_row_equal_to_one_that_failed_is_asked_anew(services):
    services.replies = {"a": ["invalid"]}
    first, second = shout.with_options(retries=0).imap(["a", "a"])
    assert first.is_failed()
    assert second.result == "A"


def test_a_row_that_waits_for_its_job_does_not_hold_its_request(services):
    def requests_in_memory():
        gc.collect()
        return sum(type(each) is EncodedBatchRequest for each in gc.get_objects())

    held = []
    services.on_step = lambda step: held.append(requests_in_memory()) if step == "poll" else None
    assert shout.map(ROWS) == SHOUTED
    assert set(held) == {0}


def test_quotes_get_their_offsets_in_each_row_and_a_false_one_goes_back(services):
    @task(batch_api=True)
    def find(text: str) -> Quote:
        """Quote the name."""

    services.answers = {"I am Ann": ["ann"], "Bob here": ["Rob", "Bob"]}
    for _ in ("asked", "cached"):
        ann, bob = find.map(["I am Ann", "Bob here"])
        assert ann == "Ann"
        assert ann.start == 5
        assert bob.end == 3
        assert job_sizes(services) == [2, 1]


@task(batch_api=True)
def mood(text: str) -> Scored[Literal["good", "bad"]]:
    """Say how the guest felt."""


def test_scored_labels_get_their_figures_from_votes(services):
    services.answers = {"a": ["good", "bad", "good", "good"]}
    [scored] = mood.with_options(votes=4).map(["a"])
    assert scored.probabilities == {"good": 0.75, "bad": 0.25}


def test_scored_labels_with_no_source_of_figures_are_refused_before_any_job(services):
    with pytest.raises(MapError, match="votes"):
        mood.map(ROWS)
    assert not services.jobs


@every_provider
def test_examples_go_with_each_row_and_a_rerun_joins_their_job(services):
    taught = shout.with_examples([("an example", "AN EXAMPLE")])
    services.on_step = lambda step: 401 if step == "poll" else None
    with pytest.raises(MapError):
        taught.map(ROWS)
    services.on_step = lambda step: None
    assert taught.map(ROWS[::-1]) == SHOUTED[::-1]
    [job] = services.jobs.values()
    assert all("AN EXAMPLE" in body for body in job.bodies)


def test_only_the_rows_that_a_lists_first_model_fails_go_to_the_next(services):
    services.replies = {"row 1": ["invalid"], "row 2": ["bad request"]}
    listed = shout.with_options(model=[MODELS["anthropic"], MODELS["openai"]], retries=0)
    assert listed.map(ROWS) == SHOUTED
    assert [job.model for job in services.jobs.values()] == ["claude-sonnet-4-6", "gpt-6.1-sol"]
    assert job_sizes(services) == [40, 2]


@pytest.mark.parametrize("services", ["openai"], indirect=True)
def test_a_job_is_cut_at_the_providers_limit(services):
    class Small(OpenAIResponsesModel):
        batch_max_requests = 25

    assert shout.with_options(model=Small("gpt-6.1-sol")).map(ROWS) == SHOUTED
    assert sorted(job_sizes(services)) == [15, 25]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"cache": None}, TaskDefinitionError, "needs cache="),
        ({"model": "openai-chat:small"}, SetupError, "no batch service"),
        ({"model": [MODELS["openai"], "openai-chat:small"]}, SetupError, "no batch service"),
        ({"batch_size": 5}, TaskDefinitionError, "batch_size"),
        ({"thread": Thread()}, TaskDefinitionError, "thread"),
        ({"tools": [len]}, TaskDefinitionError, "tools"),
    ],
)
def test_what_cannot_work_is_refused_before_any_row(services, options, error, words):
    with pytest.raises(error, match=words):
        shout.with_options(**options).map(ROWS)
    assert not services.jobs


def test_a_tests_model_and_a_lone_call_are_asked_in_the_usual_way(cache):
    with override(model=echo()):
        assert shout.with_options(cache=cache).map(["a"]) == ["a"]
    assert shout.with_options(model=echo())("a") == "a"
