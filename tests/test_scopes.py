"""`with` blocks that stay open across a `yield`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

import pytest
from fastapi import Depends, FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

from endturn import SetupError, Thread, budget, say, say_async, scope, task, using
from tests.fakes import answering


@pytest.fixture
def model():
    with using(model=(model := answering("ok"))):  # a fixture lends its block to the test
        yield model
    assert not scope._open_in


def histories(model):
    return [request.prompts for request in model.requests]


@contextmanager
def wrapped(thread):
    with thread:
        yield


@contextmanager
def wrapped_in_a_stack(thread):
    with ExitStack() as stack:
        stack.enter_context(thread)
        yield


def chat(lines, opening=lambda thread: thread):
    with opening(Thread()), using(retries=0):
        for line in lines:
            yield say(line)


async def chat_async(lines):
    with Thread():
        for line in lines:
            yield await say_async(line)


@pytest.mark.parametrize("opening", [lambda thread: thread, wrapped, wrapped_in_a_stack])
def test_interleaved_generators_and_their_consumer_each_keep_their_own_thread(model, opening):
    for _ in zip(chat(["a1", "a2"], opening), chat(["b1", "b2"], opening), strict=True):
        say("alone")
    assert histories(model) == [["a1"], ["b1"], ["alone"], ["a1", "a2"], ["b1", "b2"], ["alone"]]


def test_a_consumers_own_block_holds_between_items_and_outlasts_a_dropped_generator(model):
    lines = chat(["a1", "a2", "a3"])
    next(lines)
    with Thread():
        say("c1")
        next(lines)
        del lines
        say("c2")
    say("alone")
    assert histories(model) == [["a1"], ["c1"], ["a1", "a2"], ["c1", "c2"], ["alone"]]


def test_a_generator_passes_its_blocks_to_what_it_calls(model):
    @task
    def relay(line: str) -> str:
        return say(line)

    async def later(line):
        return await say_async(line)

    def outer():
        with budget() as spent, Thread():
            yield relay("a1")
            yield from chat(["b1"])
            yield asyncio.run(later("a2"))
            yield spent.usage.requests

    assert list(outer())[-1] == 3
    assert histories(model) == [["a1"], ["b1"], ["a1", "a2"]]


def test_a_generator_keeps_its_thread_when_each_item_is_read_in_a_new_context(model):
    lines = chat(["a1", "a2"])
    for _ in range(3):
        with ThreadPoolExecutor() as pool:
            pool.submit(copy_context().run, next, lines, None).result()
    assert histories(model) == [["a1"], ["a1", "a2"]]


def test_an_abandoned_async_generator_leaves_no_thread_behind(model):
    async def later(line):
        return await say_async(line)

    async def main():
        async for _ in chat_async(["secret", "more"]):
            break
        await say_async("at once")
        while scope._open_in:
            await asyncio.sleep(0)
        await asyncio.gather(later("in a new task"))

    asyncio.run(main())
    assert histories(model) == [["secret"], ["at once"], ["in a new task"]]


def test_tasks_that_an_async_generator_starts_keep_its_budget_after_it_has_ended(model):
    async def later():
        await asyncio.sleep(0)
        return await say_async("Hi.")

    async def start(limit):
        with limit:
            yield asyncio.create_task(later())

    async def main():
        limit = budget()
        await asyncio.gather(*[started async for started in start(limit)])
        return limit.usage.requests

    assert asyncio.run(main()) == 1


def test_in_fastapi_a_block_holds_or_is_refused(model):
    async def works():
        with Thread():
            yield

    def cannot_work():
        with Thread():
            yield

    def twice():
        return [say("d1"), say("d2")]

    app = FastAPI()
    app.get("/stream")(lambda: StreamingResponse(chat(["s1", "s2"])))
    app.get("/async", dependencies=[Depends(works)])(twice)
    app.get("/sync", dependencies=[Depends(cannot_work)])(lambda: None)
    with TestClient(app) as client:
        assert [client.get(path).status_code for path in ("/stream", "/async")] == [200, 200]
        with pytest.raises(SetupError, match="make the dependency async"):
            client.get("/sync")
    assert histories(model) == [["s1"], ["s1", "s2"], ["d1"], ["d1", "d2"]]
