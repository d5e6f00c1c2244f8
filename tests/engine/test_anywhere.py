"""A call works from any thread, loop or process, over real HTTP."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from endturn import SetupError, TaskFailed, task
from tests.fakes import python


@task
def same(text: str) -> str:
    """Repeat it."""


def unused() -> None: ...


@pytest.fixture(params=["name", "instance", "instance-with-tools"])
def function(request, server):
    if request.param == "name":
        return same
    model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=server.base_url))
    return same.with_options(model=model, tools=[unused] if "tools" in request.param else [])


def in_new_loop(function, text):
    return asyncio.run(function.task(text).run_async())


def test_a_sync_call_works_inside_a_running_loop(function):
    async def main():
        return [function("ECHO:a"), await function.task("ECHO:b").run_async(), function("ECHO:c")]

    assert asyncio.run(main()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "call", [lambda function, text: function(text), in_new_loop], ids=["sync", "own-loops"]
)
def test_many_threads_share_one_task(function, server, call):
    server.reset(latency_ms=10)
    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(lambda n: call(function, f"ECHO:r{n}"), range(64)))
    assert (results, server.stats.requests) == ([f"r{n}" for n in range(64)], 64)


def test_loops_that_follow_each_other_repeat_no_request(function, server):
    results = [in_new_loop(function, "ECHO:a"), in_new_loop(function, "ECHO:b"), function("ECHO:c")]
    assert (results, in_new_loop(function, "ECHO:d"), server.stats.requests) == (["a", "b", "c"], "d", 4)


def test_a_users_own_client_survives_its_first_loop(server):
    client = AsyncOpenAI(base_url=server.base_url)
    function = same.with_options(model=OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client)))
    assert [in_new_loop(function, "ECHO:a"), in_new_loop(function, "ECHO:b"), function("ECHO:c")] == [
        "a",
        "b",
        "c",
    ]


def test_an_instance_serves_threads_from_the_applications_loop_unless_that_is_blocked(server):
    function = same.with_options(
        model=OpenAIChatModel("mock", provider=OpenAIProvider(base_url=server.base_url))
    )

    async def main():
        await function.task("x").run_async()
        assert len(await asyncio.to_thread(lambda: list(function.stream("x")))) > 5
        with pytest.raises(SetupError, match="give the model by name"):
            function("x")
        await asyncio.sleep(0.1)

    asyncio.run(main())
    assert (server.stats.requests, server.stats.connections <= 2) == (2, True)


def test_a_server_that_is_not_started_is_named(monkeypatch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        port = unlistening.getsockname()[1]
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
        with pytest.raises(TaskFailed, match=f"ConnectionRefusedError.*{port}"):
            same.with_options(model="openai-chat:mock", model_settings={"max_retries": 0})("x")


def test_sync_calls_reuse_one_connection(server):
    for _ in range(5):
        same("x")
    assert server.stats.connections <= 1


SCRIPT = """
import asyncio, multiprocessing, os, signal, sys, threading
from endturn import Thread, task

@task
def same(text: str) -> str: ...
"""


def test_it_works_after_a_fork(server, tmp_path):
    code = f"""
cached = same.with_options(cache={str(tmp_path / "cache.db")!r})
def call(text): return cached(text)
call("ECHO:parent")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(call, ["ECHO:a", "ECHO:b"]), call("ECHO:again"))
"""
    done = python(SCRIPT + code, "-Wignore::DeprecationWarning")
    assert (done.stdout, done.stderr) == ("['a', 'b'] again\n", "")


@pytest.mark.parametrize(
    "code",
    [
        "same('x')",
        "asyncio.run(same.task('x').run_async())",
        "asyncio.new_event_loop().run_until_complete(same.task('x').run_async())",
        "loop = asyncio.new_event_loop(); loop.run_until_complete(same.task('x').run_async()); loop.close()",
        "rows = same.imap(['x'] * 999); next(rows); events = same.stream('x'); next(events)",
        "same.with_options(tools=[lambda: 1])('x')",
    ],
    ids=range(6),
)
def test_a_script_prints_nothing_and_exits(server, code):
    done = python(SCRIPT + code)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_ctrl_c_cancels_a_sync_call(server):
    server.reset(latency_ms=60_000)
    code = """
from endturn.events import TurnStartEvent
def interrupt(event):
    if isinstance(event, TurnStartEvent):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
job = same.with_options(handlers=[interrupt]).task("x")
try:
    job.run()
except KeyboardInterrupt:
    print(job.state)
"""
    started = time.monotonic()
    done = python(SCRIPT + code)
    assert (done.stdout, done.stderr, time.monotonic() - started < 55) == ("pending\n", "", True)


def test_system_exit_from_a_body_reaches_the_caller_and_breaks_nothing(server):
    @task
    def leave(code: int) -> str:
        raise SystemExit(code)

    for call in (lambda: leave(3), lambda: leave.map([3])):
        with pytest.raises(SystemExit):
            call()
    assert same("ECHO:alive") == "alive"
