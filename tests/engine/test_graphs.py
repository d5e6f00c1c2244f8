import asyncio
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from endturn import DependencyFailed, Task, TaskDefinitionError, run_tasks, run_tasks_async, task, using
from tests.fakes import Fake, answering, call, echo, success


@task
def same(value: object) -> str:
    """Repeat it."""


def failing():
    return Task(
        "Fail.", name="broken", allow_fail=True, model=Fake(call("MarkTaskFailed", message="no luck"))
    )


def skipped():
    return Task("Skip.", allow_skip=True, model=Fake(call("MarkTaskSkipped")))


def test_tasks_in_arguments_are_replaced_by_their_results():
    with using(model=echo()):
        first, second = same.task("a"), same.task("b")
    model = answering("joined")
    join = same.with_options(model=model).task({"all": [first, (second.ref,)], "again": first})
    assert (join.run(), join.depends_on) == ("joined", {first, second})
    assert model.requests[0].prompt == '<context>{"value":{"all":["a",["b"]],"again":"a"}}</context>'


def test_a_placeholder_reads_an_earlier_result():
    @task(model=(model := answering("ok")))
    def greet(user: dict) -> str:
        """Greet {user.name}."""

    greet.task(Task("Who?", dict[str, str], model=answering({"name": "Al"}))).run()
    assert "Greet Al." in model.requests[0].prompt


def test_a_failed_argument_fails_with_no_request_and_names_the_root():
    root = failing()
    with using(model=(model := echo())), pytest.raises(DependencyFailed, match="given as 'value'") as caught:
        same.task([same.task(root)]).run()
    assert (model.requests, caught.value.__cause__.task) == ([], root)


def test_a_skipped_argument_needs_a_parameter_that_admits_none():
    @task(model=answering("ok"))
    def f(
        strict: str = "", loose: str | None = "", many: list[str | None] = (), few: list[str] | None = None
    ) -> str: ...

    assert f.task(loose=skipped(), many=[skipped()]).run() == "ok"
    for arguments in ({"strict": skipped()}, {"few": [skipped()]}):
        with pytest.raises(DependencyFailed, match="admits no None"):
            f.task(**arguments).run()


def test_a_failed_dependency_does_not_block_and_is_told():
    @task
    def crash() -> str:
        raise KeyError("hunter2")

    last = Task("Report.", depends_on=[failing(), crash.task()], model=(model := answering("ok")))
    with last:
        Task("Part.", int, model=answering(7))
    assert last.run() == "ok"
    assert model.requests[0].prompt == (
        '<earlier-tasks>[{"task":"broken","state":"failed","error":"no luck"},'
        '{"task":"crash","state":"failed","error":"KeyError"},'
        '{"task":"Part.","state":"successful","result":7}]</earlier-tasks>'
    )


def test_a_cycle_is_named_before_any_request():
    with using(model=(model := answering("x"))):
        free, egg = Task("free"), Task("egg")
        egg.depends_on.add(Task("hen", depends_on=[egg]))
    with pytest.raises(TaskDefinitionError, match=r'cycle: .*"egg".* -> .*"hen".* -> .*"egg"'):
        run_tasks([free, egg])
    assert model.requests == []


def test_a_long_chain_neither_recurses_nor_grows(server):
    with using(model=(model := echo())):
        link = "x"
        for _ in range(2000):
            link = same.task(link)
    assert link.run() == "x"
    assert {request.prompt for request in model.requests} == {'<context>{"value":"x"}</context>'}


def test_ready_tasks_run_together_up_to_concurrency(server):
    server.reset(latency_ms=200)
    with using(concurrency=5):
        same.task([same.task(n) for n in range(12)]).run()
    assert (server.stats.requests, server.stats.max_in_flight) == (13, 5)


def test_a_task_starts_without_waiting_for_unrelated_ones():
    released = asyncio.Event()

    @task
    async def step(name: str, after: object = None) -> str:
        await released.wait() if name == "slow" else None
        released.set() if name == "second" else None
        return name

    tasks = [step.task("slow"), step.task("second", step.task("first"))]
    assert [t.result for t in asyncio.run(run_tasks_async(tasks))] == ["slow", "second"]


def test_a_task_shared_by_callers_runs_once(server):
    server.reset(latency_ms=100)
    shared = same.task("shared")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: same.task(shared).run(), range(8)))
    assert server.stats.requests == 9


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_run_each_task_once_never_early_and_to_the_end(seed):
    chance, tasks, runs, early = random.Random(seed), [], Counter(), []

    async def reply(request):
        number = request.context["n"]
        runs[number] += 1
        early.extend(t for t in tasks[number].depends_on | tasks[number].subtasks if t.is_incomplete())
        await asyncio.sleep(chance.random() / 500)
        if chance.random() < 0.1:
            raise ConnectionError
        return chance.choice(
            [success("ok")] * 5 + [call("MarkTaskFailed", message="no"), call("MarkTaskSkipped")]
        )

    def some():
        return chance.sample(tasks, min(len(tasks), chance.randrange(3)))

    for number in range(40):
        context = {"n": number, "inputs": some()}
        made = Task(
            "Go.", context=context, depends_on=some(), model=Fake(reply), allow_fail=True, allow_skip=True
        )
        made.subtasks = some()
        tasks.append(made)
    run_tasks(chance.sample(tasks, 40), concurrency=chance.randrange(1, 9))
    assert (max(runs.values()), early) == (1, [])
    assert all(t.is_complete() for t in tasks)
    assert all(runs[n] != any(each.is_failed() for each in t.context["inputs"]) for n, t in enumerate(tasks))
