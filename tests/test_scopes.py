"""`with` blocks that stay open across a `yield`, or around new threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

import pytest
from fastapi import Depends, FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

from endturn import LimitExceeded, SetupError, Thread, budget, say, say_async, scope, task, using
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


async def in_a_task(call):
    async def later():
        return await call().run_async()

    return await asyncio.create_task(later())


async def in_a_thread(call):
    return await asyncio.to_thread(lambda: call().run())


@task
def reply(line: str) -> str:
    """{line}"""


@pytest.mark.parametrize("start", [in_a_task, in_a_thread])
def test_what_a_consumer_starts_never_gets_the_paused_generators_thread(model, start):
    def in_own_block():
        with Thread():
            return reply.task("b2")

    async def main():
        async for _ in chat_async(["ann"]):
            with pytest.raises(SetupError, match="thread="):
                await start(lambda: reply.task("b0"))
            await start(lambda: reply.with_options(thread=None).task("b1"))
            await start(in_own_block)

    asyncio.run(main())
    assert histories(model) == [["ann"], ["b1"], ["b2"]]


@pytest.mark.parametrize("lines", [["ann"], ["ann", "more"]])
def test_a_consumers_task_is_refused_though_the_generator_has_gone_on_or_ended(model, lines):
    async def bob():
        return await say_async("bob")

    async def main():
        started = [asyncio.create_task(bob()) async for _ in chat_async(lines)]
        return await asyncio.gather(*started, return_exceptions=True)

    assert all(isinstance(outcome, SetupError) for outcome in asyncio.run(main()))


def test_a_paused_generators_instructions_are_as_private_as_its_thread(model):
    async def advise():
        with using(instructions="Ann owes 500."):
            yield

    async def main():
        async for _ in advise():
            with pytest.raises(SetupError, match="instructions="):
                await in_a_task(lambda: reply.task("bob"))
            await in_a_task(lambda: reply.with_options(instructions="Be kind.").task("bob"))

    asyncio.run(main())
    assert "Ann" not in model.requests[0].instructions


def test_a_loop_that_the_consumer_runs_is_the_consumers(model):
    for _ in chat(["ann"]):
        asyncio.run(in_a_task(lambda: reply.task("bob")))
    assert histories(model) == [["ann"], ["bob"]]


def test_a_consumer_is_not_taken_for_a_fixture_or_a_context_manager_by_its_name(model):
    def load_fixtures(lines):
        next(lines)
        say("bob")

    class Session:
        def __enter__(self):
            self.lines = chat(["ann"])
            next(self.lines)

        def __exit__(self, *_):
            self.lines.close()

    load_fixtures(chat(["ann"]))
    with Session():
        say("bob")
    assert histories(model) == [["ann"], ["bob"], ["ann"], ["bob"]]


def in_a_pool(call):
    with ThreadPoolExecutor() as pool:
        return pool.submit(call).result()


def test_the_main_thread_lends_its_model_settings_and_budget_and_nothing_else():
    def in_own_block():
        with Thread():
            return say("two")

    private = answering("ok")
    with (
        using(model=private, model_settings={"seed": 1}, instructions="Ann's."),
        budget(requests=3),
        Thread(),
    ):
        say("ann")
        in_a_pool(lambda: say("one"))
        in_a_pool(in_own_block)
        with pytest.raises(LimitExceeded):
            in_a_pool(lambda: say("three"))
    assert histories(private) == [["ann"], ["one"], ["two"]]
    assert private.requests[1].info.model_settings == {"seed": 1}
    assert "Ann" not in private.requests[1].instructions
    assert in_a_pool(scope.current_scope).settings.model is None


def test_a_paused_generator_an_asyncio_task_and_another_thread_lend_nothing(model):
    def lent():
        return in_a_pool(scope.current_scope).settings.model

    def generator():
        with using(model="private"):
            yield lent()

    async def in_task():
        with using(model="private"):
            return lent()

    def in_thread():
        with using(model="private"):
            return lent()

    for while_running in generator():
        assert while_running == "private"
        assert lent() is model
    assert asyncio.run(in_task()) is model
    assert in_a_pool(in_thread) is model
