"""Calls, one after another or many at once, in any library."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any

from benchmarks.libraries import load
from benchmarks.probes.job import Job, check_answers, expect
from benchmarks.workloads import Workload, workload_named

WARM_UP = 3
Runner = Callable[[list[str]], list[Any]]

# One loop for the life of the process, as in a service, so that connections stay open.
on_loop = asyncio.new_event_loop().run_until_complete


def one_by_one(function: Callable[[str], Any], mode: str) -> Runner:
    async def each(rows: list[str]) -> list[Any]:
        return [await function(row) for row in rows]

    if mode == "async":
        return lambda rows: on_loop(each(rows))
    return lambda rows: [function(row) for row in rows]


def runner(library: str, workload: Workload, mode: str, **options: Any) -> Runner:
    module = load(library)
    return one_by_one(
        (module.async_function if mode == "async" else module.function)(workload, **options), mode
    )


_reused_runner = cache(runner)


def job(library: str, workload: Workload, run: Runner, count: int, warm_up: int = WARM_UP) -> Job:
    module, rows = load(library), workload.rows(count)
    result_type = module.result_type(workload) if hasattr(module, "result_type") else workload.result_type
    run(rows[:warm_up])
    return Job(lambda: run(rows), lambda answers: check_answers(answers, result_type, count))


def over_http(library: str, count: int, workload: str, mode: str) -> Job:
    work = workload_named(workload)
    return job(library, work, _reused_runner(library, work, mode), count)


def first_call(library: str, workload: str) -> None:
    """Not a probe: it is timed from outside, imports and all."""
    work = workload_named(workload)
    call = job(library, work, runner(library, work, "sync"), count=1, warm_up=0)
    call.check(call.run())


def on_fake(library: str, count: int, workload: str, mode: str) -> Job:
    from benchmarks.probes.fake import Fake  # only two of the environments can import it

    work, fake = workload_named(workload), Fake()
    return fake.counting(job(library, work, runner(library, work, mode, model=fake.model), count), count)


def with_tool(library: str, count: int, mode: str) -> Job:
    asked = []

    async def look_up_plan(customer: str) -> str:
        """The plan that a customer is on."""
        asked.append(customer)
        return "Business, billed monthly"

    work = workload_named("W1")
    calls = job(library, work, runner(library, work, mode, tools=[look_up_plan]), count)
    asked.clear()

    def check(answers: list[Any]) -> None:
        expect("the number of tool calls", len(asked), count)
        calls.check(answers)

    return Job(calls.run, check)


def with_history(library: str, count: int, turns: int) -> Job:
    from pydantic_ai import ModelRequest, ModelResponse, TextPart

    work, history = workload_named("W1"), []
    for row in work.rows(turns):
        history += [ModelRequest.user_text_prompt(row), ModelResponse([TextPart("That is one for billing.")])]
    return job(library, work, one_by_one(load(library).with_history(work, history), "async"), count, 1)


@cache
def _mapper(library: str, workload: Workload, concurrency: int, **options: Any) -> Runner:
    module = load(library)
    if hasattr(module, "mapper"):
        return module.mapper(workload, concurrency=concurrency, **options)
    function, slots = module.async_function(workload), asyncio.Semaphore(concurrency)

    async def one(row: str) -> Any:
        async with slots:
            return await function(row)

    async def gathered(rows: list[str]) -> list[Any]:
        return await asyncio.gather(*map(one, rows))

    return lambda rows: on_loop(gathered(rows))


def mapped(library: str, count: int, workload: str, concurrency: int, **options: Any) -> Job:
    work = workload_named(workload)
    # The warm-up opens the connections.
    return job(library, work, _mapper(library, work, concurrency, **options), count, warm_up=concurrency)


def joined(library: str, count: int, width: int) -> Job:
    work = workload_named("W1")
    run, rows = load(library).join(work, width), work.rows(width)
    run(rows[:1])
    return Job(lambda: [run(rows) for _ in range(count)], lambda a: check_answers(a, work.result_type, count))
