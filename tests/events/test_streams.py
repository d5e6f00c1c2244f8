import asyncio
import io
import json
import runpy
import threading
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from rich.console import Console

from endturn import Agent, ConsoleHandler, InvalidResult, Task, Thread, events, task, using
from tests.fakes import Fake, answering, call, echo, raw, success


def add(a: int, b: int) -> int:
    return a + b


def kinds(stream):
    names = [type(event).__name__.removesuffix("Event") for event in stream]
    return [name for name in names if "Delta" not in name and name != "PartialResult"]


def test_a_run_tells_its_whole_story():
    agent = Agent("Ada", tools=[add])
    model = Fake(["Let me add.", call("add", a=1, b=2)], success("x"), success("3"))
    job = Task("Add.", int, agent=agent, model=model)
    seen = list(job.stream())
    assert kinds(seen) == [
        *("RunStart", "UserMessage", "TurnStart", "ActorMessage", "ToolCall", "ToolResult"),
        *("EndTurnToolCall", "ToolRetry", "TurnEnd", "TurnStart", "EndTurnToolCall", "EndTurnToolResult"),
        *("TurnEnd", "RunEnd"),
    ]
    assert {(event.task, event.actor) for event in seen} == {(job, agent)}
    last = {type(event): event for event in seen}
    called, returned = last[events.ToolCallEvent], last[events.ToolResultEvent]
    assert (called.tool, called.arguments, returned.result) == ("add", {"a": 1, "b": 2}, 3)
    assert called.tool_call_id == returned.tool_call_id
    assert last[events.EndTurnToolResultEvent].result == 3
    assert [e.snapshot for e in seen if isinstance(e, events.ActorMessageDeltaEvent)] == [
        "Let me ",
        "Let me add.",
    ]
    assert last[events.ToolCallDeltaEvent].snapshot == '{"result": "3"}'
    assert isinstance(seen[seen.index(last[events.EndTurnToolCallEvent]) + 1], events.ToolCallDeltaEvent)


def test_nothing_is_streamed_unless_something_listens():
    model = answering("x")
    Task("Go.", model=model).run()
    assert model.streamed == 0
    Task("Go.", model=model, handlers=[id]).run()
    assert model.streamed == 1


def test_a_model_that_cannot_stream_still_gives_events():
    model = FunctionModel(lambda messages, info: ModelResponse([success("x")]))
    assert "EndTurnToolCall" in kinds(Task("Go.", model=model).stream())


def test_a_failing_handler_loses_nothing(caplog):
    seen = []

    async def works(event):
        seen.append(event)

    assert Task("Go.", model=answering("x"), handlers=[lambda event: 1 / 0, works]).run() == "x"
    assert (kinds(seen)[-1], "ZeroDivisionError" in caplog.text) == ("RunEnd", True)


def test_a_stream_covers_a_graph_and_raises_after_its_last_event():
    first = Task("First.", model=answering("x"))
    second, seen = Task("Second.", int, context={"a": first}, model=answering("x"), retries=0), []
    with pytest.raises(InvalidResult):
        seen.extend(second.stream())
    assert [event.task for event in seen if isinstance(event, events.RunEndEvent)] == [first, second]


@task
def numbers() -> Iterator[int]: ...
@task
async def numbers_async() -> AsyncIterator[int]: ...


def stalling():
    """Sends two items and then nothing, until it is cancelled."""
    cancelled = threading.Event()

    async def stream(messages, info):
        try:
            yield {0: DeltaToolCall("MarkTaskSuccessful", '{"result": [1, 2, 3')}
            await asyncio.sleep(600)
        finally:
            cancelled.set()

    return FunctionModel(stream_function=stream), cancelled


@pytest.mark.parametrize("tools", [[], [add]])
def test_items_come_before_the_reply_ends_and_abandoning_cancels(tools):
    model, cancelled = stalling()
    items = numbers.with_options(model=model, tools=tools)()
    assert [next(items), next(items)] == [1, 2]
    del items
    assert cancelled.is_set()


def test_an_abandoned_async_stream_cancels_its_request():
    model, cancelled = stalling()

    async def main():
        async for event in numbers_async.with_options(model=model).stream():
            if isinstance(event, events.ToolCallDeltaEvent):
                break
        await asyncio.to_thread(cancelled.wait, 30)
        return cancelled.is_set(), event.task

    was_cancelled, job = asyncio.run(main())
    assert (was_cancelled, job.is_pending()) == (True, True)


def test_an_async_iterator_works_awaited_or_not():
    async def main():
        function = numbers_async.with_options(model=answering([1, 2]))
        return [n async for n in function()], [n async for n in await function()]

    assert asyncio.run(main()) == ([1, 2], [1, 2])


@pytest.mark.parametrize(
    "first", [success(["x", 9]), "prose", success("[1, 2]"), raw('{"note": 1, "result": [1, 2]}')]
)
def test_before_the_first_item_anything_can_be_mended(first):
    assert list(numbers.with_options(model=Fake(first, success([1, 2])))()) == [1, 2]


@pytest.mark.parametrize(
    "first",
    [
        success([1, "x", 3]),
        raw('{"result": [1, '),
        raw('{"result": [1], "result": [7, 8]}'),
        [success([1]), success([7])],
    ],
)
def test_after_the_first_item_a_fault_raises_and_nothing_is_spliced(first):
    model, got = Fake(first, success([7, 8, 9])), []
    with pytest.raises(InvalidResult, match="after 1 items"):
        got.extend(numbers.with_options(model=model)())
    assert (got, len(model.requests)) == ([1], 1)


def test_an_iterator_is_streamed_over_http_and_cached(server, tmp_path):
    server.reset(default={"value": json.dumps({"result": list(range(500))})})
    cached = numbers.with_options(cache=tmp_path / "cache.db")
    assert list(cached()) == list(cached()) == list(cached.task().run()) == list(range(500))
    assert (server.stats.requests, json.loads(server.records[0]["body"])["stream"]) == (1, True)


def drawn(work, **options):
    screen = io.StringIO()
    work(ConsoleHandler(Console(file=screen, width=80, height=24, **options)))
    return screen.getvalue()


def test_the_console_fits_five_hundred_tasks_on_one_screen():
    @task(model=echo())
    def same(text: str) -> str: ...

    lines = drawn(
        lambda handler: same.with_options(handlers=[handler]).map(["long " * 50] * 500)
    ).splitlines()
    assert (lines[0], len(lines) <= 24, max(map(len, lines))) == ("500 successful", True, 80)


def test_model_text_is_no_markup_or_escape_code():
    model = Fake(call("MarkTaskFailed", message="[red]x[/red] \x1b]0;title\x07"))

    def work(handler):
        with Task("[bold]Parent", model=answering("ok"), handlers=[handler]) as parent:
            Task("Child.", model=model, allow_fail=True, handlers=[handler])
        parent.run()

    screen = drawn(work)
    assert "└── ✓ [bold]Parent  'ok'\n    └── ✗ Child.  [red]x[/red]" in screen
    assert "\x1b" not in screen


def test_the_example_page_gets_a_record_as_it_fills(server):
    record = {"team": "billing", "summary": "Charged twice for one order.", "reply": "We will refund you."}
    server.reset(default={"value": {"result": record}})
    app = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "streaming_page.py"))["app"]
    with TestClient(app) as client:
        lines = client.get("/triage", params={"ticket": "x"}).text.split("\n\n")[:-1]
    *partial, last = (json.loads(line.removeprefix("data: ")) for line in lines)
    assert last == {"state": "done", "record": record}
    assert any(each["record"] and "reply" not in each["record"] for each in partial)


def test_the_console_closes_when_the_tasks_that_wait_are_not_its_own():
    def work(handler):
        first = Task("First.", model=answering("one"), handlers=[handler])
        Task("Second.", depends_on=first, model=answering("two")).run()

    assert "✓ First.  'one'" in drawn(work)


@pytest.mark.parametrize("chunk", [1, 7, 100])
@pytest.mark.parametrize(
    "reply",
    [
        "[1] Smith wrote it.",
        "`ls` lists files.",
        "```python\nprint(1)\n```",
        '{"port": 80}',
        "`",
        '{"result": "a b"}',
        '```json\n{"result": "a b"}\n```',
    ],
)
def test_the_last_partial_result_of_a_text_is_the_result(reply, chunk):
    job = Task("Write.", output_mode="text", model=Fake(reply, chunk=chunk))
    partials = [event for event in job.stream() if isinstance(event, events.PartialResultEvent)]
    assert partials[-1].value == job.result


@pytest.mark.parametrize("mode", ["tool", "text"])
@pytest.mark.parametrize(
    ("result_type", "reply", "whole"),
    [
        (list[int], "Sure [see below]: [1, 22]", [1, 22]),
        (list[int], '1 list: {"result": [7]}', [7]),
        (list[int], '{"items": [7]}', [7]),
        (list[int], '{"name": "MarkTaskSuccessful", "arguments": {"result": [7]}}', [7]),
        (["red", "blue"], "blue", "blue"),
    ],
)
def test_the_last_partial_result_is_whole_in_any_form_that_is_accepted(result_type, reply, whole, mode):
    job = Task("Go.", result_type, output_mode=mode, model=Fake(reply))
    partials = [event for event in job.stream() if isinstance(event, events.PartialResultEvent)]
    assert partials[-1].value == whole


def test_an_ending_in_json_is_told_by_its_own_name():
    model = Fake('{"MarkTaskSkipped": {}}', chunk=3)
    seen = list(Task("Count.", int, output_mode="text", allow_skip=True, model=model).stream())
    assert {event.tool for event in seen if hasattr(event, "tool")} == {"MarkTaskSkipped"}


def test_snapshots_can_be_read_in_any_order():
    seen = Task("Write.", model=Fake(raw('{"result":"a"}'), chunk=5)).stream()
    first, second, last = [event for event in seen if isinstance(event, events.ToolCallDeltaEvent)]
    assert second.snapshot == '{"result":'
    assert first.snapshot == '{"res'
    assert last.snapshot == '{"result":"a"}'


def test_a_handler_that_edits_arguments_does_not_change_the_call():
    def redact(event):
        if isinstance(event, events.ToolCallEvent):
            event.arguments["a"] = 0

    model = Fake(ToolCallPart("add", {"a": 1, "b": 2}), success("x"))
    model.stream_function = None
    Task("Add.", tools=[add], handlers=[redact], model=model).run()
    assert model.requests[1].returns == ["3"]


@pytest.mark.parametrize("kind", [events.EndTurnToolResultEvent, events.RunEndEvent])
def test_a_handler_does_not_hear_its_own_calls_nor_add_them_to_the_thread(kind):
    reviews = []

    async def review(event):
        if isinstance(event, kind) and len(reviews) < 3:
            reviews.append(Task("Review."))
            await reviews[-1].run_async()

    with using(model=answering("fine"), handlers=[review]), Thread() as thread:
        Task("Write.").run()
    assert [each.result for each in reviews] == ["fine"]
    assert len(thread.get_messages()) == 3
