"""On workers, a call gives what it gives here."""

import asyncio
import json
import math
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from datetime import date
from itertools import count, islice
from uuid import uuid4

import pandas as pd
import pytest
from opentelemetry import trace
from pydantic import SecretStr
from pydantic_ai import BinaryContent
from pydantic_ai.exceptions import ModelHTTPError

from endturn import DependencyFailed, LimitExceeded, MapError, TaskFailed, events, run_tasks, split, using
from endturn.distributed import forget_run, workers
from tests.distributed import app
from tests.distributed.fleet import rows_of, times_asked, until, words


def on_both(manned, server, work, **mock):
    """What `work` gave, after checking that it gave and asked the very same here and on a worker."""
    seen = []
    for place in (nullcontext(), workers(manned.url)):
        server.reset(**mock)
        with place:
            seen.append((work(), sorted(record["body"] for record in server.records)))
    assert seen[1] == seen[0]
    return seen[1][0]


def ending_of(task):
    """All that a caller can see of a task that fails."""
    with pytest.raises(Exception) as raised:
        task.run()
    error, cause = raised.value, raised.value.__cause__
    text = str(error).replace(task.id, "ID")
    return type(error), text, type(cause), str(cause), task.error, task.attempts, task.usage, task.state


def an_order():
    return app.RushOrder(itemName="tea", doubled=2, due=date(2027, 1, 2), note="private", hours=3)


def test_the_body_runs_on_the_worker(manned):
    with workers(manned.url):
        assert app.process_id() == manned.worker.pid
    assert app.process_id() == os.getpid()
    assert "tests.distributed.app:process_id successful" in manned.worker.log


@pytest.mark.parametrize(
    "function", [app.echo, app.route, app.read_order, app.first_page, app.maybe, app.twice, app.Desk.sign]
)
def test_results_and_requests_are_those_of_a_local_call(manned, server, function):
    def work():
        task = function.task("some \x00 téxt")
        return task.run(), type(task.result), task.usage, task.usage.cost

    assert on_both(manned, server, work)[0] is not None


def test_a_result_is_not_validated_into_something_else(manned, server):
    assert on_both(manned, server, lambda: app.read_order("x")).doubled == 2
    answer = {"value": {"result": "a b"}}
    assert on_both(manned, server, lambda: app.split("x"), default=answer) == ["a", "b"]


def test_labels_come_back_by_identity_with_their_probabilities(manned, server):
    with workers(manned.url):
        task = app.weigh.task("x")
        assert task.run() is app.Team.SUPPORT
        assert task.probabilities == {app.Team.BILLING: 0.25, app.Team.SUPPORT: 0.75}
    assert on_both(manned, server, lambda: app.tag("x"), default={"value": {"result": [2, 0]}}) == ["c", "a"]


def test_quotes_keep_their_offsets_and_scored_labels_their_figures(manned, server):
    server.reset(default={"value": {"result": ["al", "al"]}})
    with workers(manned.url):
        quotes = app.find(split("No one.\n\nAl and Al", 10)[1])
        scored = app.score("x")
    assert [each.start for each in quotes] == [9, 16]
    assert scored.value is app.Team.SUPPORT
    assert scored.probabilities == {app.Team.BILLING: 0.25, app.Team.SUPPORT: 0.75}


def test_votes_give_the_same_figures(manned, server):
    script = [{"value": {"team": name}} for name in ("BILLING", "SUPPORT", "SUPPORT", "SUPPORT")]
    voted = on_both(manned, server, lambda: app.triage.with_options(votes=4)("x"), script=script)
    assert voted.team.probabilities == {app.Team.BILLING: 0.25, app.Team.SUPPORT: 0.75}


def test_a_list_of_models_travels_and_says_who_answered(manned, server):
    def answering_model():
        call = app.echo.with_options(model=["openai-chat:small", "openai-chat:large"]).task("x")
        call.run()
        return call.model_name, call.usage.requests

    model_name, requests = on_both(manned, server, answering_model, script=["400"])
    assert model_name == "large"
    assert requests == 2


def test_a_body_can_call_a_function_with_examples(manned, server):
    on_both(manned, server, lambda: app.echo_as_taught("x"))
    assert "an example" in server.records[0]["body"]


def test_a_server_that_reports_no_usage_leaves_the_cost_unknown(manned, server):
    server.reset(default="no-usage")
    with workers(manned.url):
        [row] = app.echo.with_options(model="openai-chat:gpt-4o").imap(rows_of(["a"]))
    assert row.result == "a"
    assert row.usage.cost is None


@pytest.mark.parametrize("bad", [None, math.nan, pd.NA, "half \ud83d"], ids=ascii)
def test_a_row_that_cannot_be_asked_fails_alone_as_it_does_here(manned, server, bad):
    def errors():
        return [row.error for row in app.echo.imap(["a", bad, "b"])]

    first, _, last = on_both(manned, server, errors)
    assert first is None
    assert last is None


def test_iterators_give_their_items(manned, server):
    async def gathered():
        return [name async for name in app.names_async("ECHO:b")]

    with workers(manned.url):
        assert list(app.names("ECHO:a")) == ["a"] * 3
        assert asyncio.run(gathered()) == ["b"] * 3


def test_arguments_attachments_and_options_make_the_same_request(manned, server):
    def work():
        with using(instructions="Be brief.", model_settings={"seed": 7}, model="openai-chat:other"):
            call = app.describe.with_options(model_settings={"temperature": 0.1}, instructions="In French.")
            picture = BinaryContent(b"\x89PNG\xff", media_type="image/png")
            return call(an_order(), {1, 2}, app.Team.BILLING, picture=picture, when=float("nan"))

    on_both(manned, server, work)
    request = json.loads(server.records[0]["body"])
    assert (request["model"], request["temperature"], request["seed"]) == ("other", 0.1, 7)
    assert "image/png" in server.records[0]["body"]


def test_calls_in_a_body_inherit_the_callers_using_block(manned, server):
    def work():
        with using(model="openai-chat:other"):
            return app.twice("ECHO:a")

    assert on_both(manned, server, work) == "aa"
    assert [json.loads(record["body"])["model"] for record in server.records] == ["other"] * 2


def test_a_body_gets_the_very_value(manned):
    order = an_order()
    order._seen = 4
    with workers(manned.url):
        [back] = app.same(order)
    assert (type(back), back, back.note, back._seen) == (app.RushOrder, order, "private", 4)


def test_tools_of_the_decorator_run_on_the_worker(manned, server):
    on_both(manned, server, lambda: app.weather("ECHO:Oslo"), script=[{"tool": "look_up"}])
    assert "sunny in Oslo" in server.records[-1]["body"]


def test_a_secret_never_reaches_the_database(manned, server):
    login = app.Login("ann", SecretStr("hunter2"))
    on_both(manned, server, lambda: app.greet(login))
    with workers(manned.url, run_id="secrets"):
        app.greet(login)
        assert app.key_length() == len("on every machine")
    stored = str(manned.sql("SELECT inputs FROM endturn_queue.workflow_input"))
    assert "ann" in stored
    assert "hunter2" not in stored
    assert "on every machine" not in stored


def test_a_graph_passes_labels_iterators_and_outcomes_as_it_does_here(manned, server):
    def work():
        last = app.hand_over.task(app.route.task("x"), app.names.task("ECHO:n"))
        failed, child = app.go_wrong.task("key"), app.read_order.task("y")
        last.depends_on.add(failed)
        child.parent = last
        return last.run(), failed.state, child.result

    on_both(manned, server, work)
    last = server.records[-1]["body"]
    assert all(part in last for part in ("BILLING", "KeyError", "2027-01-01"))
    assert any("<parent>Write to the team." in record["body"] for record in server.records)


def test_a_failed_argument_fails_the_later_task_with_no_request(manned, server):
    with workers(manned.url), pytest.raises(DependencyFailed):
        app.echo.task(app.go_wrong.task("key")).run()
    assert server.stats.requests == 0


@pytest.mark.parametrize("action", ["invalid", "length", "400", "401", {"tool": "Failed"}])
def test_a_failure_is_the_same_error_with_the_same_attempts(manned, server, action):
    call = app.maybe.with_options(retries=1)
    ending = on_both(manned, server, lambda: ending_of(call.task("x")), default=action)
    assert issubclass(ending[0], TaskFailed)


@pytest.mark.parametrize("how", ["custom", "key", "file", "type", "validation"])
def test_a_bodys_exception_is_raised_as_itself(manned, server, how):
    assert on_both(manned, server, lambda: ending_of(app.go_wrong.task(how)))[-1] == "failed"


def test_an_exception_keeps_its_attributes_and_says_where_it_was_raised(manned, server):
    server.reset(default="400")
    with workers(manned.url):
        with pytest.raises(app.OutOfStock) as own:
            app.go_wrong("custom")
        with pytest.raises(TaskFailed) as failed:
            app.echo("x")
        with pytest.raises(LookupError, match=r"(?s)no luck.*it was a .*Unnamed"):
            app.go_wrong("local class")
    assert own.value.left == 2
    assert "in go_wrong" in own.value.__notes__[-1]
    assert isinstance(failed.value.__cause__, ModelHTTPError)
    assert failed.value.__cause__.status_code == 400
    assert pickle.loads(pickle.dumps(failed.value)).task.usage.requests == 1


def test_a_skip_and_a_timeout_travel(manned, server):
    assert on_both(manned, server, lambda: app.maybe("x"), default={"tool": "Skipped"}) is None
    server.reset(latency_ms=3000)
    with workers(manned.url), pytest.raises(LimitExceeded, match=r"timeout=0\.1"):
        app.echo.with_options(timeout=0.1)("x")


def test_a_body_that_exits_fails_its_row_and_not_the_worker(manned):
    with workers(manned.url), pytest.raises(MapError, match="SystemExit") as raised:
        app.go_wrong.map(["a", "exit", "b"])
    assert [task.state for task in raised.value.tasks] == ["successful", "failed", "successful"]


def test_a_bad_key_stops_a_map_early(manned, server):
    server.reset(default="401")
    with workers(manned.url), pytest.raises(MapError, match="stopped early"):
        app.echo.map(words(2000))
    assert server.stats.requests < 1000


def test_batch_size_packs_rows_on_the_worker(manned, server):
    with workers(manned.url):
        assert app.echo.with_options(batch_size=10).map(["ECHO:a"] * 60) == ["a"] * 60
    assert server.stats.requests < 60


def test_one_block_serves_many_threads_and_loops(manned):
    def work(word):
        return asyncio.run(app.echo_async.map([f"ECHO:{word}"] * 3)) + [app.echo(f"ECHO:{word}")]  # noqa: RUF005

    with workers(manned.url), ThreadPoolExecutor(8) as threads:
        futures = [threads.submit(copy_context().run, work, word) for word in words(8)]
        assert [future.result() for future in futures] == [[word] * 4 for word in words(8)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_go_on_calling(manned):
    def child():
        assert app.process_id() == manned.worker.pid

    with workers(manned.url):
        child()
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(60)
        child()
    assert process.exitcode == 0


def test_a_task_made_in_the_block_runs_on_workers_after_it(manned):
    with workers(manned.url):
        task = app.process_id.task()
    assert run_tasks([task])[0].result == manned.worker.pid


def test_the_callers_trace_goes_on_in_the_worker(manned):
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(123, 456, False))), workers(manned.url):
        assert app.trace_id() == 123


def test_handlers_hear_the_start_and_end(manned):
    heard = []
    with workers(manned.url), using(handlers=[heard.append]):
        app.echo("x")
    assert [type(event) for event in heard] == [events.RunStartEvent, events.RunEndEvent]


def test_imap_is_lazy_and_closing_it_leaves_nothing_in_the_database(manned):
    before = manned.statuses()
    with workers(manned.url):
        tasks = app.same.imap(count())
        assert [task.result for task in islice(tasks, 20)] == [[number] for number in range(20)]
        tasks.close()
    assert until(lambda: manned.statuses() <= before)


def test_a_rerun_pays_only_for_changed_and_failed_rows(manned, server):
    run_id, call = uuid4().hex, app.echo.with_options(retries=0)
    server.reset(script=["invalid"])
    with workers(manned.url, run_id=run_id), pytest.raises(MapError) as raised:
        call.map(rows_of(["a", "b", "c"]))
    [failed] = [word for word, task in zip("abc", raised.value.tasks, strict=True) if task.is_failed()]

    server.reset()
    with workers(manned.url, run_id=run_id):
        assert call.map(rows_of(["new", "c", "b", "a"])) == ["new", "c", "b", "a"]
    assert times_asked(server) == {"new": 1, failed: 1}

    server.reset()
    with workers(manned.url, run_id=run_id):
        assert call.map(rows_of(["a", "b", "c"])) == ["a", "b", "c"]
        assert server.stats.requests == 0
        call.with_options(instructions="Shout.")("ECHO:a")
    assert times_asked(server) == {"a": 1}


def test_equal_rows_are_each_asked_and_forget_run_forgets_them(manned, server):
    for expected in (3, 3):
        with workers(manned.url, run_id="equal"):
            app.echo.map(["x"] * 3)
        assert server.stats.requests == expected
    assert forget_run(manned.url, "equal") == 3
    with workers(manned.url, run_id="equal"):
        app.echo("x")
    assert server.stats.requests == 4
