"""Each fault of a server, through each interface."""

import asyncio
from collections.abc import AsyncIterator, Iterator

import pytest

from endturn import (
    InvalidResult,
    LimitExceeded,
    MapError,
    OutputTruncated,
    TaskFailed,
    budget,
    run_tasks,
    task,
    using,
)
from endturn.sync import run_sync


@task
def numbers(x: object) -> list[int]: ...
@task
async def numbers_async(x: object) -> list[int]: ...
@task
def one_by_one(x: object) -> Iterator[int]: ...
@task
async def one_by_one_async(x: object) -> AsyncIterator[int]: ...


async def other_tasks():
    await asyncio.sleep(0)
    return asyncio.all_tasks() - {asyncio.current_task()}


def in_loop(make):
    async def main():
        try:
            return await make()
        finally:
            assert not await other_tasks()

    return asyncio.run(main())


async def collect():
    return [item async for item in one_by_one_async("x")]


def mapped(**options):
    try:
        first, second = numbers.with_options(**options).map(["x", "y"])
    except MapError as error:
        raise error.__cause__ from None
    assert first == second
    return first


INTERFACES = {
    "sync": lambda: numbers("x"),
    "async": lambda: in_loop(lambda: numbers_async("x")),
    "map": mapped,
    "packed": lambda: mapped(batch_size=2),
    "graph": lambda: run_tasks([first := numbers.task("x"), numbers.task(first)])[0].result,
    "stream": lambda: list(numbers.stream("x"))[-1].task.result,
    "iterator": lambda: list(one_by_one("x")),
    "async-iterator": lambda: in_loop(collect),
    "tools": lambda: numbers.with_options(tools=[lambda: 1])("x"),
}
LASTING = {
    "invalid": InvalidResult,
    "text": InvalidResult,
    "truncated": OutputTruncated,
    "drop": TaskFailed,
    "429": TaskFailed,
    "500": TaskFailed,
    "529": TaskFailed,
    "cut": TaskFailed,
    "slow": LimitExceeded,
}


@pytest.fixture(params=INTERFACES)
def interface(request, server, monkeypatch):
    monkeypatch.setattr("endturn.models.transports.retry._FIRST_WAIT", 0.01)
    monkeypatch.setattr("endturn.models.transports.retry._LONGEST_BACKOFF", 0.02)
    yield INTERFACES[request.param]
    assert not run_sync(other_tasks())


@pytest.mark.parametrize("fault", ["invalid", "text", "drop", "cut", "429", "500", "529"])
def test_a_passing_fault_ends_in_the_right_value(server, interface, fault):
    server.reset(script=[fault], retry_after=0.01)
    assert interface() == [1, 1, 1]


def test_missing_usage_costs_no_value(server, interface):
    server.reset(default="no-usage")
    with budget(requests=100) as spent:
        assert interface() == [1, 1, 1]
    assert spent.usage.cost is None


def test_a_long_retry_after_is_waited_out_by_rows_but_not_by_a_lone_call(server, interface, monkeypatch):
    monkeypatch.setattr("endturn.models.transports.retry._LONGEST_WAIT", 0.05)
    server.reset(script=["429"], retry_after=0.1)
    if interface in (INTERFACES["map"], INTERFACES["packed"], INTERFACES["graph"]):
        assert interface() == [1, 1, 1]
    else:
        with pytest.raises(TaskFailed, match="429"):
            interface()
        assert server.stats.requests == 1


@pytest.mark.parametrize(("fault", "error"), LASTING.items())
def test_a_lasting_fault_ends_in_the_right_error(server, interface, fault, error):
    server.reset(**{"latency_ms": 60_000} if fault == "slow" else {"default": fault}, retry_after=0.01)
    with using(timeout=0.1 if fault == "slow" else None), pytest.raises(TaskFailed) as caught:
        interface()
    assert type(caught.value) is error
    assert server.stats.requests <= 27
