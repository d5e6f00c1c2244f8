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

pytestmark = pytest.mark.timeout(60)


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


async def thread_in_a_task(call):
    return await asyncio.create_task(in_a_thread(call))


async def later(line):
    return await reply.task(line).run_async()


def test_a_thread_that_a_consumer_starts_never_gets_the_paused_generators_thread(model):
    def in_own_block():
        with Thread():
            return reply.task("b2")

    async def main():
        async for _ in chat_async(["ann"]):
            with pytest.raises(SetupError, match="thread="):
                await in_a_thread(lambda: reply.task("b0"))
            await in_a_thread(lambda: reply.with_options(thread=None).task("b1"))
            await in_a_thread(in_own_block)

    asyncio.run(main())
    assert histories(model) == [["ann"], ["b1"], ["b2"]]


@pytest.mark.parametrize("lines", [["ann"], ["ann", "more"]])
def test_a_consumers_task_is_the_consumers_though_the_generator_has_gone_on_or_ended(model, lines):
    async def main():
        await asyncio.gather(*[asyncio.create_task(later("bob")) async for _ in chat_async(lines)])

    asyncio.run(main())
    assert [history for history in histories(model) if "bob" in history] == [["bob"]] * len(lines)


async def starting(start):
    """Ann's generator, which makes no call of its own once it is resumed."""
    with Thread():
        await say_async("a1")
        yield
        yield await start(lambda: reply.task("a2"))


async def paused(lines, elsewhere):
    await (asyncio.ensure_future(anext(lines)) if elsewhere else anext(lines))
    return lines


WHERE_IT_BEGAN = pytest.mark.parametrize("elsewhere", [False, True], ids=["began here", "handed over"])


@WHERE_IT_BEGAN
@pytest.mark.parametrize("start", [in_a_task, thread_in_a_task])
def test_a_resumed_generator_and_its_consumer_each_give_their_tasks_their_own_thread(model, start, elsewhere):
    async def main():
        lines = await paused(starting(start), elsewhere)
        with Thread():
            await start(lambda: reply.task("b1"))
            await anext(lines)
            await start(lambda: reply.task("b2"))
        await lines.aclose()

    asyncio.run(main())
    assert histories(model) == [["a1"], ["b1"], ["a1", "a2"], ["b1", "b2"]]


@WHERE_IT_BEGAN
def test_a_task_keeps_its_generators_thread_after_the_generator_has_paused_again(model, elsewhere):
    async def spawning():
        with Thread():
            while True:
                yield asyncio.create_task(later("ann"))

    async def main():
        lines = await paused(spawning(), elsewhere)
        with Thread():
            await say_async("bob")
            await (await anext(lines))
        await lines.aclose()

    asyncio.run(main())
    assert ["bob", "ann"] not in histories(model)
    assert len(histories(model)) == 3


@WHERE_IT_BEGAN
@pytest.mark.parametrize("resume", [anext, lambda lines: asyncio.ensure_future(anext(lines))])
def test_a_thread_that_a_resumed_generator_starts_is_refused(model, resume, elsewhere):
    async def main():
        lines = await paused(starting(in_a_thread), elsewhere)
        with Thread(), pytest.raises(SetupError, match="thread="):
            await resume(lines)

    asyncio.run(main())
    assert histories(model) == [["a1"]]


@WHERE_IT_BEGAN
def test_a_loops_own_task_factory_is_kept_and_a_generators_task_is_refused(model, elsewhere):
    def factory(loop, coroutine, **options):
        return asyncio.Task(coroutine, loop=loop, **options)

    async def main():
        (loop := asyncio.get_running_loop()).set_task_factory(factory)
        lines = await paused(starting(in_a_task), elsewhere)
        with Thread(), pytest.raises(SetupError, match="thread="):
            await anext(lines)
        assert loop.get_task_factory() is factory

    asyncio.run(main())


def test_a_callback_that_a_generator_schedules_is_refused(model):
    async def in_a_callback(call):
        def callback():
            with pytest.raises(SetupError, match="thread=") as caught:
                call()
            raised.append(caught.value)

        asyncio.get_running_loop().call_soon(callback)

    async def main():
        async for _ in starting(in_a_callback):
            await asyncio.sleep(0)

    raised = []
    with Thread():
        asyncio.run(main())
    assert len(raised) == 1


def test_a_loop_that_a_resumed_generator_runs_is_the_generators(model):
    def running_a_loop():
        with Thread():
            yield say("a1")
            yield asyncio.run(later("a2"))

    lines = running_a_loop()
    next(lines)
    with Thread():
        say("bob")
        next(lines)
    lines.close()
    assert histories(model) == [["a1"], ["bob"], ["a1", "a2"]]


def test_a_generator_keeps_its_thread_in_a_block_that_another_thread_opens(model):
    def handle(lines):
        with Thread():
            say("bob")
            next(lines)

    lines = chat(["a1", "a2"])
    next(lines)
    with ThreadPoolExecutor() as pool:
        pool.submit(copy_context().run, handle, lines).result()
    lines.close()
    assert histories(model) == [["a1"], ["bob"], ["a1", "a2"]]


def test_a_body_gets_the_blocks_of_its_task_though_a_generator_runs_it(model):
    @task
    def relay(line: str) -> str:
        return say(line)

    def running(made):
        with Thread():
            say("ann")
            yield made.run()

    list(running(relay.task("alone")))
    assert histories(model) == [["ann"], ["alone"]]


def test_another_requests_generator_does_not_disturb_a_block(model):
    async def main():
        lines = await paused(chat_async(["ann"]), elsewhere=True)
        with Thread():
            await in_a_thread(lambda: reply.task("b1"))
            await in_a_task(lambda: reply.task("b2"))
        await lines.aclose()

    asyncio.run(main())
    assert histories(model) == [["ann"], ["b1"], ["b1", "b2"]]


def test_a_paused_generators_budget_does_not_bind_its_consumer(model):
    def limited():
        with budget(requests=1) as limit:
            say("ann")
            yield limit

    for limit in limited():
        assert say("bob") == "ok"
        assert reply.map(["bob"]) == ["ok"]
        assert limit.usage.requests == 1


def test_instructions_are_as_private_as_a_thread(model):
    async def advise():
        with using(instructions="Ann owes 500."):
            yield

    async def main():
        with using(instructions="Be brief."):
            async for _ in advise():
                with using(instructions="Bob owes 7."):
                    with pytest.raises(SetupError, match="instructions="):
                        await in_a_thread(lambda: reply.task("who"))
                    await in_a_thread(lambda: reply.with_options(instructions="Be kind.").task("who"))

    asyncio.run(main())
    assert "owes" not in model.requests[0].instructions
    assert "Be brief." in model.requests[0].instructions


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
