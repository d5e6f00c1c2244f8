import asyncio
import threading
from collections.abc import Iterator
from typing import Literal

import pytest

from endturn import (
    InvalidResult,
    MapError,
    Task,
    TaskDefinitionError,
    TaskFailed,
    ask,
    run_tasks,
    task,
    using,
)
from tests.fakes import Fake, answering, call, success


def only_docstring() -> str | None:
    """Return something."""


def dots() -> str | None: ...
def passes() -> str | None:
    pass


def raises() -> str | None:
    """Doc."""
    raise NotImplementedError


def raises_with_text() -> str | None:
    raise NotImplementedError("the model answers")


async def awaited() -> str | None:
    """Doc."""
    ...


def asks() -> str | None:
    ask()


def returns_none() -> str | None:
    """Doc."""
    return None


@pytest.mark.parametrize("function", [only_docstring, dots, passes, raises, raises_with_text, awaited, asks])
def test_the_model_answers_for_an_empty_body(function):
    assert task(model=answering("model"))(function).task().run() == "model"


def test_an_explicit_none_is_a_result():
    assert task(returns_none)() is None


def test_a_body_may_return_or_ask():
    @task(model=(model := answering(1)))
    def pick(x: str) -> Literal["a", "b"]:
        if not x:
            return "a"
        try:
            ask(length=len(x))
        except Exception:
            return "a"

    assert (pick(""), model.requests) == ("a", [])
    assert pick("xyz") == "b"
    assert model.requests[0].context == {"x": "xyz", "length": 3}


@pytest.mark.parametrize(("value", "says"), [(0, "not one of"), ("c", "not one of"), (None, r"ask\(\)")])
def test_a_returned_value_is_checked_and_is_never_an_index(value, says):
    @task
    def pick() -> Literal["a", "b"]:
        return value

    with pytest.raises(InvalidResult, match=says):
        pick()


def test_a_sync_body_runs_once_on_the_callers_thread_with_the_very_arguments():
    @task(model=answering("ok"))
    def f(log: list) -> str:
        log.append(threading.current_thread().name)
        ask()

    log = []
    f.task(log), f.preview(log)
    assert (f(log), log) == ("ok", [threading.current_thread().name])


def test_a_body_that_never_asks_may_take_anything():
    @task
    def count(rows: object) -> int:
        return len(list(rows))

    assert count(iter("abc")) == count.task(iter("abc")).run() == 3


def test_an_exception_propagates_directly_and_is_the_cause_in_bulk():
    @task
    def invert(n: int) -> float:
        return 1 / n

    with pytest.raises(ZeroDivisionError):
        invert(0)
    with pytest.raises(MapError) as caught:
        invert.map([1, 0, 2])
    good, bad, _ = caught.value.tasks
    with pytest.raises(TaskFailed) as failure:
        _ = bad.result
    assert (good.result, type(failure.value.__cause__)) == (1, ZeroDivisionError)
    assert [t.state for t in run_tasks([invert.task(0), invert.task(1)])] == ["failed", "successful"]


def test_blocking_bodies_and_validators_stall_nobody():
    together = threading.Barrier(60, timeout=30)

    @task(concurrency=60, result_validator=lambda n: together.wait() * 0 + n)
    def meet(n: int) -> int:
        together.wait()
        return n

    assert meet.map(range(60)) == list(range(60))


def test_bodies_nest_in_every_mix():
    @task
    def leaf(n: int) -> int: ...

    @task
    async def middle(n: int) -> int:
        return leaf(n) + await leaf.task(n).run_async()

    @task(concurrency=1)
    def top(n: int) -> int:
        return asyncio.run(middle(n)) + (sum(top.map([n - 1])) if n else 0)

    with using(model=answering(1)):
        assert top(5) == 12


def test_ask_takes_tasks_as_context():
    @task
    def inner() -> str: ...

    @task
    def outer() -> str:
        ask(found=inner.task())

    with using(model=(model := answering("first", "second"))):
        assert outer() == "second"
    assert model.requests[1].context == {"found": "first"}


def test_a_generator_body_gives_its_items():
    @task
    def numbers() -> Iterator[int]:
        yield from (1, 2)

    assert list(numbers()) == [1, 2]


def test_ask_outside_a_body_is_refused():
    with pytest.raises(TaskDefinitionError, match="body of a @task"):
        ask()


@pytest.mark.timeout(60)
def test_stop_iteration_from_a_body_a_validator_or_a_tool_is_an_error_and_no_hang():
    def first(items: list[int]) -> int:
        return next(iter(items))

    with pytest.raises(RuntimeError, match="StopIteration"):
        task(first)([])
    assert [each.is_failed() for each in task(first).imap([[1], []])] == [False, True]
    with pytest.raises(RuntimeError, match="StopIteration"):
        Task("Go.", list[int], result_validator=first, model=answering([])).run()
    model = Fake(call("first", items=[]), success("done"))
    assert Task("Go.", tools=[first], model=model).run() == "done"
    assert model.requests[1].returns == ["The tool raised RuntimeError."]


def test_a_body_cannot_change_an_earlier_tasks_result():
    @task
    def last(numbers: list[int]) -> int:
        return numbers.pop()

    earlier = Task("List.", list[int], model=answering([1, 2, 3]))
    assert [each.result for each in run_tasks([last.task(earlier), last.task(earlier)])] == [3, 3]
    assert earlier.result == [1, 2, 3]


def test_ask_replaces_an_argument_in_placeholders_too():
    @task(model=(model := answering("ok")))
    def shorten(text: str) -> str:
        """Shorten {text}."""
        ask(text=text.replace("4111", "****"))

    shorten("card 4111")
    assert model.requests[0].prompt == "Shorten card ****."
