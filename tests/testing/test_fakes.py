import asyncio
import functools
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel
from pydantic_ai import Agent as PlainAgent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.test import TestModel

from endturn import (
    DependencyFailed,
    InvalidResult,
    MapError,
    SetupError,
    TaskDefinitionError,
    Thread,
    ask,
    budget,
    events,
    run,
    task,
)
from endturn.distributed import workers
from endturn.testing import override
from endturn.testing.harness import Harness


class Person(BaseModel):
    name: str


@task
def pick(text: str, tone: str = "calm") -> Literal["a", "b"]:
    """Pick one."""


@task
async def count(text: str) -> int:
    """Count the words."""


@task
def find(text: str) -> Person:
    """Find the person."""


@task
def tags(words: list[str]) -> list[str]:
    """Tag them."""


@task
def numbers(text: str) -> Iterator[int]:
    """List the numbers."""


@task
async def numbers_async(text: str) -> AsyncIterator[int]:
    """List the numbers."""


class Desk:
    @task
    def reply(self, text: str) -> str:
        """Reply."""


def test_a_fake_answers_sync_and_async_calls(fake_tasks):
    fake_tasks.returns(pick, "b")
    fake_tasks.returns(count, 7)
    assert (pick("x"), asyncio.run(count("x"))) == ("b", 7)


def test_the_latest_fake_wins(fake_tasks):
    fake_tasks.raises(pick, KeyError)
    fake_tasks.returns(pick, "a")
    assert pick("x") == "a"


def test_a_fake_holds_for_variants_with_other_options(fake_tasks):
    fake_tasks.returns(pick.with_options(retries=0), "b")
    assert [pick("x"), pick.with_options(model="openai:gpt-5")("y")] == ["b", "b"]
    assert len(fake_tasks.calls(pick)) == 2


def test_a_method_is_faked_for_its_class_or_for_one_instance(fake_tasks):
    one, other = Desk(), Desk()
    fake_tasks.returns(Desk.reply, lambda text: text.upper())
    fake_tasks.returns(one.reply, "only me")
    assert (one.reply("x"), other.reply("y")) == ("only me", "Y")
    assert fake_tasks.calls(Desk.reply) == [{"text": "x"}, {"text": "y"}]
    assert fake_tasks.calls(other.reply) == [{"text": "y"}]


def test_a_task_function_under_another_decorator_is_found(fake_tasks):
    cached = functools.cache(pick)
    fake_tasks.returns(cached, "b")
    assert cached("x") == "b"


def test_an_iterator_yields_the_items_afresh_on_every_call(fake_tasks):
    async def collect():
        return [number async for number in numbers_async("x")]

    fake_tasks.returns(numbers, (n for n in (1, 2)))
    fake_tasks.returns(numbers_async, [3, 4])
    assert [list(numbers("x")), list(numbers("x")), asyncio.run(collect())] == [[1, 2], [1, 2], [3, 4]]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_function_computes_the_fake_of_each_row(fake_tasks, batch_size):
    fake_tasks.returns(pick, lambda text, tone: "ab"[int(text) % 2])
    rows = [str(n) for n in range(40)]
    assert pick.with_options(batch_size=batch_size).map(rows) == ["a", "b"] * 20
    assert [call["text"] for call in fake_tasks.calls(pick)] == rows


def test_fakes_hold_in_a_graph_and_calls_show_resolved_arguments(fake_tasks):
    fake_tasks.returns(pick, "b")
    fake_tasks.returns(find, Person(name="Ada"))
    assert find.task(pick.task("x")).run() == Person(name="Ada")
    assert fake_tasks.calls(pick) == [{"text": "x", "tone": "calm"}]
    assert fake_tasks.calls(find) == [{"text": "b"}]


def test_fakes_hold_in_tools(fake_tasks):
    def look_up() -> str:
        return find("x").name

    fake_tasks.returns(pick, "b")
    fake_tasks.returns(find, Person(name="Ada"))
    with override(model="test"):
        heard = []
        run("Use the tools.", tools=[pick, look_up], handlers=[heard.append])
    results = {event.tool: event.result for event in heard if isinstance(event, events.ToolResultEvent)}
    assert results == {"pick": "b", "look_up": "Ada"}


def test_fakes_hold_in_threads_of_both_kinds(fake_tasks):
    fake_tasks.returns(pick, "b")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pick, "x" * 32)) == ["b"] * 32
    with Thread():
        assert pick("x") == "b"
    assert len(fake_tasks.calls(pick)) == 33


def test_fakes_hold_in_a_fastapi_route(fake_tasks):
    app = FastAPI()

    @app.get("/")
    async def index() -> int:
        return await count("x")

    fake_tasks.returns(count, 7)
    with TestClient(app) as client:
        assert client.get("/").json() == 7


def test_a_faked_call_still_streams_its_start_and_end(fake_tasks):
    fake_tasks.returns(pick, "b")
    first, last = pick.stream("x")
    assert (type(first), last.task.result) == (events.RunStartEvent, "b")


def test_a_fake_replaces_the_body_and_the_validator(fake_tasks):
    @task(result_validator=str.upper)
    def shout(text: str) -> str:
        raise AssertionError("the body ran")

    fake_tasks.returns(shout, "quiet")
    assert shout("x") == "quiet"


def test_the_body_of_a_function_with_no_fake_runs(fake_tasks):
    @task
    def route(text: str) -> str:
        return pick(text) * 2

    fake_tasks.returns(pick, "b")
    assert route("x") == "bb"
    assert fake_tasks.calls(route) == [{"text": "x"}]


def test_none_skips_a_task_that_may_be_skipped(fake_tasks):
    @task(allow_skip=True)
    def maybe(text: str) -> int:
        """Count, if you can."""

    fake_tasks.returns(maybe, None)
    made = maybe.task("x")
    assert made.run() is None
    assert made.is_skipped()


def test_later_changes_reach_neither_the_fake_nor_the_calls(fake_tasks):
    fake_tasks.returns(tags, ["x"])
    words = ["one"]
    tags(words).append("y")
    words.append("two")
    assert tags([]) == ["x"]
    assert fake_tasks.calls(tags)[0] == {"words": ["one"]}


def test_an_error_is_raised_by_a_call_and_fails_a_row_or_a_dependant(fake_tasks):
    error = KeyError("boom")
    fake_tasks.raises(pick, error)
    with pytest.raises(KeyError):
        pick("x")
    with pytest.raises(MapError, match="2 of 2 rows") as caught:
        pick.map(["x", "y"])
    assert caught.value.__cause__.__cause__ is error
    with pytest.raises(DependencyFailed):
        find.task(pick.task("x")).run()


def test_a_faked_task_failure_belongs_to_each_task_in_turn(fake_tasks):
    fake_tasks.raises(pick, InvalidResult("no valid result"))
    for made in (pick.task("x"), pick.task("y")):
        with pytest.raises(InvalidResult) as caught:
            made.run()
        assert (caught.value.task, made.error) == (made, "no valid result")


async def _async_fake(text, tone):
    return "a"


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (pick, "c", "pick: the fake is 'c', which is no valid"),
        (pick, 0, "the fake is 0"),  # a value, never an index
        (pick, None, "the fake is None"),
        (count, "3", "no valid int"),
        (count, True, "no valid int"),
        (find, Person, "no valid Person"),
        (find, {"nom": "Ada"}, "no valid Person"),
        (numbers, [1, "2"], r"result\.1"),
        (numbers, "12", "valid list"),
        (pick, lambda text: "a", r"must take \(text, tone\)"),
        (pick, _async_fake, "cannot be async"),
        (len, 3, "a function made with @task"),
        ("pick", "a", "a function made with @task"),
    ],
)
def test_a_bad_fake_fails_where_it_is_set(fake_tasks, function, value, message):
    with pytest.raises(TaskDefinitionError, match=message):
        fake_tasks.returns(function, value)


def test_raises_takes_only_an_exception(fake_tasks):
    with pytest.raises(TaskDefinitionError, match="takes an exception"):
        fake_tasks.raises(pick, "boom")


def test_a_preview_is_no_request(fake_tasks):
    assert pick.preview("x").instructions == "Pick one."


def test_scripted_models_are_not_blocked(fake_tasks):
    assert pick.with_options(model=FallbackModel(TestModel(), TestModel()))("x") == "a"


def test_plain_pydantic_ai_is_blocked_too(fake_tasks, server):
    with pytest.raises(RuntimeError, match="not allowed"):
        asyncio.run(PlainAgent("openai-chat:mock").run("Hello"))
    assert server.stats.requests == 0


# These take the harness itself, since the fixture would fail the test that they are in.


def test_a_computed_fake_of_the_wrong_type_is_reported():
    with Harness() as harness:
        harness.fakes.returns(pick, lambda text, tone: "c")
        assert [row.is_failed() for row in pick.imap(["x"])] == [True]
    assert "pick: the fake returned 'c'" in harness.problems.take_report()


def test_the_report_names_the_task_that_asked_and_not_its_callers(server):
    @task
    def outer(text: str) -> str:
        ask(choice=pick(text))

    with Harness() as harness, budget(cost=1), pytest.raises(SetupError, match="blocked"):
        outer("x")
    assert harness.problems.take_report().startswith("pick: fake_tasks blocked a request")
    assert server.stats.requests == 0
    pick("x")
    assert server.stats.requests == 1


def length(text: str) -> int:
    return len(text)


@pytest.mark.parametrize("options", [{"batch_size": 2}, {"tools": [length]}, {"model": "local"}])
def test_every_way_to_a_model_is_blocked(server, options):
    with Harness() as harness, pytest.raises(MapError):
        pick.with_options(**options).map(["x", "y"])
    assert harness.problems.take_report().startswith("pick: fake_tasks blocked a request")
    assert server.stats.requests == 0


def test_no_task_is_sent_to_workers(postgres):
    with Harness() as harness, workers(postgres.new_database()):
        harness.fakes.returns(pick, "b")
        assert pick.map(["x"]) == ["b"]
        with pytest.raises(SetupError):
            find("x")
    assert harness.problems.take_report().startswith("find: it would run on a worker")


def test_each_call_gets_its_own_copy_of_a_faked_model(fake_tasks):
    class Basket(BaseModel):
        items: list[int]

    @task
    def fill() -> Basket:
        """Fill it."""

    fake_tasks.returns(fill, Basket(items=[1]))
    fill().items.append(2)
    assert fill().items == [1]
