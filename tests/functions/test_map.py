import asyncio
import gc
import itertools
import json
import pickle
import sqlite3
import weakref

import pytest
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse

from endturn import (
    LimitExceeded,
    MapError,
    SetupError,
    Task,
    TaskDefinitionError,
    TaskFailed,
    budget,
    run_tasks,
    task,
    using,
)
from tests.fakes import Fake, call, echo, python, success


@task
def same(value: object, suffix: str = "") -> str:
    """Repeat it."""


@task
async def same_async(value: object) -> str:
    """Repeat it."""


def rows(count):
    return [f"ECHO:r{n}" for n in range(count)]


def test_each_interface_gives_results_in_order(server):
    async def source():
        for row in rows(100):
            yield row

    async def main():
        return [
            await same_async.map(rows(100)),
            await same_async.map(source()),
            [t.result async for t in same_async.imap(rows(100))],
            [t.result async for t in same_async.imap(source())],
        ]

    results = [same.map(iter(rows(100))), [t.result for t in same.imap(rows(100))], *asyncio.run(main())]
    assert results == [[f"r{n}" for n in range(100)]] * 6
    assert (same.map([]), list(same.imap([]))) == ([], [])


def test_other_arguments_go_to_every_row():
    with using(model=(model := echo())):
        same.map(["a", "b"], suffix="!")
        with pytest.raises(TypeError, match="sufix"):
            same.imap(["a"], sufix="!")
    assert [request.context["suffix"] for request in model.requests] == ["!", "!"]


def test_data_frame_columns_are_rows():
    import pandas
    import polars

    with using(model=Fake(lambda request: success(str(request.context["value"])))):
        assert (
            same.map(pandas.Series([1, None], dtype="Int64"))
            == same.map(polars.Series([1, None]))
            == ["1", "None"]
        )
        assert same.map(pandas.Series(["a", "b"], index=[5, 3]).to_numpy()) == ["a", "b"]
    with pytest.raises(TaskDefinitionError, match="one column"):
        same.map(pandas.DataFrame({"a": [1]}))


def test_a_bare_string_is_refused():
    with pytest.raises(TaskDefinitionError, match="not one str"):
        same.imap("abc")


def test_one_bad_row_loses_none_of_the_others(server):
    server.reset(script=["ok"] * 77 + ["400"])
    with pytest.raises(MapError, match="1 of 200 rows failed") as caught:
        same.map(rows(200))
    for tasks in (caught.value.tasks, pickle.loads(pickle.dumps(caught.value)).tasks):
        assert [t.result == f"r{n}" for n, t in enumerate(tasks) if t.is_successful()] == [True] * 199
    assert caught.value.__cause__.__cause__.status_code == 400


def test_imap_is_lazy_bounded_and_keeps_no_finished_row():
    read = itertools.count()
    finished = same.with_options(model=echo(), concurrency=4).imap(str(n) for n in read)
    first = weakref.ref(next(finished))
    assert [t.result for t in itertools.islice(finished, 100)] == [str(n) for n in range(1, 101)]
    gc.collect()
    assert (first(), next(read) <= 101 + 32) == (None, True)
    finished.close()


def test_imap_reads_a_cursor_on_the_callers_thread():
    cursor = sqlite3.connect(":memory:").execute("SELECT 'a' UNION SELECT 'b'")
    assert [t.result for t in same.with_options(model=echo()).imap(row[0] for row in cursor)] == ["a", "b"]
    cursor.connection.close()


def test_imap_yields_what_is_paid_for_before_its_sources_error():
    def source():
        yield from "abc"
        raise OSError("disk")

    got = []
    with pytest.raises(OSError, match="disk"):
        got.extend(t.result for t in same.with_options(model=echo()).imap(source()))
    assert got == ["a", "b", "c"]


@pytest.mark.parametrize("batch_size", [1, 5])
def test_a_bad_key_stops_early(server, batch_size):
    server.reset(default="401")
    function = same.with_options(batch_size=batch_size)
    with pytest.raises(MapError, match=r"stopped early.*Check the API key") as caught:
        function.map(rows(1000))
    assert (len(caught.value.tasks), server.stats.requests <= 17) == (1000, True)
    with pytest.raises(TaskFailed, match="401"):
        list(function.imap(itertools.repeat("x")))
    server.reset()
    assert run_tasks(caught.value.tasks)[-1].result == "r999"


def test_a_missing_model_stops_early():
    with pytest.raises(MapError, match="no-model-was-chosen") as caught:
        same.map(rows(100))
    assert isinstance(caught.value.__cause__, SetupError)


def test_a_server_that_is_down_stops_early(server):
    server.reset(default="drop")
    with pytest.raises(MapError, match="stopped early"):
        same.with_options(model_settings={"max_retries": 0}).map(rows(1000))
    assert server.stats.requests < 100


def test_a_429_pauses_every_row(server):
    server.reset(script=["429"], retry_after=1, latency_ms=20)
    assert len(same.with_options(concurrency=4).map(rows(30))) == 30
    refused, *others = (record["time"] for record in server.records)
    assert sum(time < refused + 1 for time in others) <= 6  # only those already on their way


def test_ctrl_c_keeps_finished_rows(server):
    server.reset(latency_ms=30)
    done = python("""
        import os, signal
        from endturn import task
        from endturn.events import RunEndEvent

        def interrupt(event):
            if isinstance(event, RunEndEvent) and event.task.context["n"] == 20:
                os.kill(os.getpid(), signal.SIGINT)

        @task(handlers=[interrupt], concurrency=4)
        def f(n: int) -> str: ...

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            f.map(range(1000))
        except KeyboardInterrupt as stop:
            print(len(stop.tasks), stop.tasks[20].result, sorted({t.state.value for t in stop.tasks}))
    """)
    assert (done.stdout, done.stderr) == ("1000 mock value ['pending', 'successful']\n", "")


def test_a_budget_lets_exactly_n_requests_out(server):
    server.reset(latency_ms=10, script=["500"] * 3)
    with budget(requests=25) as outer, budget(requests=99) as inner, pytest.raises(MapError) as caught:
        same.map(rows(100))
    assert server.stats.requests == outer.usage.requests == inner.usage.requests == 25
    assert sum(t.is_successful() for t in caught.value.tasks) == 22
    assert isinstance(caught.value.__cause__, LimitExceeded)


def test_a_budget_also_bounds_tasks_that_were_made_before_it():
    with using(model=(model := echo())):
        lone, graph, lazy = same.task("a"), same.task(same.task("b")), same.imap(["c"])
    with budget(requests=0):
        with pytest.raises(LimitExceeded):
            lone.run()
        assert [task.state for task in (*run_tasks([graph]), *lazy)] == ["failed"] * 2
    assert model.requests == []


def test_an_option_given_as_an_argument_points_to_with_options():
    with pytest.raises(TypeError, match=r"with_options\(concurrency="):
        same.map(["a"], concurrency=2)


def test_budgets_of_tokens_and_cost(server):
    with using(model="openai-chat:gpt-4o"), budget(cost=1e-9) as spent:
        (first := same.task("a")).run()
        with pytest.raises(LimitExceeded, match=r"\$"):
            same("b")
    assert 0 < spent.usage.cost == first.usage.cost < 0.01
    with budget(tokens=1) as spent, pytest.raises(LimitExceeded, match="tokens"):
        same(same("a"))
    assert (spent.usage.requests, spent.usage.cost) == (1, None)
    with budget(cost=1), pytest.raises(SetupError, match="no known price"):
        same("a")
    assert server.stats.requests == 2


def packed(change=lambda results: results):
    def reply(request):
        if "value" in request.context:
            return success(f"alone {request.context['value']}")
        changed = change({key: row["value"] for key, row in request.context.items()})
        return changed if isinstance(changed, ModelResponse) else success(changed)

    return Fake(reply)


def test_packs_are_full_and_usage_adds_up():
    with using(model=(model := packed()), batch_size=10, concurrency=2), budget() as spent:
        tasks = list(same.imap(map(str, range(205))))
    assert [t.result for t in tasks] == list(map(str, range(205)))
    assert model.requests[0].schema["required"] == [str(n) for n in range(1, 11)]
    assert sum(t.usage.requests for t in tasks) == len(model.requests) <= 23
    assert sum(t.usage.total_tokens for t in tasks) == spent.usage.total_tokens


def refuse(_):
    raise ModelHTTPError(400, "fake")


ALL_ALONE = ["alone a", "alone b", "alone c"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda results: results | {"2": 5}, ["a", "alone b", "c"]),
        (lambda results: {"1": "a"}, ["a", "alone b", "alone c"]),
        (json.dumps, ["a", "b", "c"]),
        (lambda results: {"0": "a", "1": "b", "2": "c"}, ALL_ALONE),
        (lambda results: ModelResponse([success(results)], finish_reason="length"), ALL_ALONE),
        (refuse, ALL_ALONE),
    ],
)
def test_a_bad_row_of_a_pack_is_asked_again_alone(change, expected):
    assert same.with_options(model=packed(change), batch_size=3).map(["a", "b", "c"]) == expected


def test_rows_with_effects_or_other_options_go_alone():
    with using(model=packed(), batch_size=3):
        assert same.with_options(tools=[lambda: 1]).map(["a", "b", "c"]) == ALL_ALONE
        tasks = [same.with_options(model_settings={"seed": n}).task(v) for n, v in enumerate("abc")]
    assert [t.result for t in run_tasks(tasks)] == ALL_ALONE


def test_different_tasks_in_one_request_get_suffixed_tools():
    model = Fake(
        [call("MarkTaskSuccessful_1", result={"1": 5}), call("MarkTaskSuccessful_2", result={"2": 1})]
    )
    with using(model=model, batch_size=2):
        tasks = run_tasks([Task("Count.", int), Task("Choose.", ["a", "b"], context={"x": 1})])
    assert [t.result for t in tasks] == [5, "b"]
    assert model.requests[0].prompt == (
        '<task id="1">Count.</task>\n'
        '<task id="2"><instructions>Choose.</instructions>\n<context>{"x":1}</context></task>'
    )
