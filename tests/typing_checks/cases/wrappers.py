import functools
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Literal, ParamSpec, TypedDict, TypeVar, assert_type, overload

import endturn as e
from endturn import Task, task
from endturn_typing import AsyncTaskFunction, TaskFunction

P = ParamSpec("P")
R = TypeVar("R")
AB = Literal["a", "b"]

def careful(function: Callable[P, R]) -> TaskFunction[P, R]:
    return task(function, retries=5)
def on(model: str) -> Callable[[Callable[P, R]], TaskFunction[P, R]]:
    return lambda function: task(model=model)(function)
def plainly(function: Callable[P, R]) -> Callable[P, R]:
    return e.task(function)
def loosely(function: Callable[..., object]) -> Callable[..., object]:
    return task(function)
def logged(function: Callable[P, R]) -> TaskFunction[P, R]:
    @task
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs)
    return wrapper
def unrelated(function: Callable[P, R]) -> Callable[P, R]:
    return function
@overload
def either(function: Callable[P, Coroutine[Any, Any, R]]) -> AsyncTaskFunction[P, R]: ...  # type: ignore[overload-overlap]
@overload
def either(function: Callable[P, R]) -> TaskFunction[P, R]: ...
def either(function: Callable[P, Any]) -> Any:
    return task(function)
class Registry:
    def add(self, function: Callable[P, R]) -> TaskFunction[P, R]:
        return task(function)
registry = Registry()

@careful
def direct(text: str) -> int: ...
@on("local")
def by_factory(text: str) -> int: ...
@plainly
def as_callable(text: str) -> int: ...
@either
async def by_overload(text: str) -> int: ...
@registry.add
def by_method(text: str) -> int: ...
@careful
def vague(text: str) -> object: ...  # E: task-return
@on("local")
def misspelt(text: str) -> int:  # E: task-prompt
    """Count {txet}."""
@unrelated
def no_task(text: str) -> int: ...  # E: empty-body

fast = partial(task, model="local", tools=[len, direct])
optional = functools.partial(task, allow_skip=True)
mood = partial(e.classify, labels=["a", "b"], handlers=[])
moods = partial(e.classify, labels=AB, multi_label=True)
locally = partial(e.classify_async, model="local")
number = partial(e.cast, target=int)
job = partial(Task, retries=1)

@fast
def bare(text: str) -> int: ...
@fast(retries=2)
async def called(text: str) -> int: ...
@optional
def skippable(text: str) -> int: ...
@partial(task, retries=1)
def in_place(text: str) -> int: ...
@fast
def says_nothing(text: str) -> object: ...  # E: task-return

async def partials(texts: list[str]) -> None:
    assert_type(bare.map(texts), list[int])
    assert_type(await called("x"), int)
    assert_type(skippable("x"), int | None)
    assert_type(in_place("x"), int)
    assert_type(mood("x"), AB)
    assert_type(mood("x", allow_skip=True), AB | None)
    assert_type(mood("x", labels=[1, 2]), Literal[1, 2])
    assert_type(moods("x"), list[AB])
    assert_type(await locally("x", AB), AB)
    assert_type(list(map(number, texts)), list[int])
    assert_type(job("x", int), Task[int])
    assert_type(partial(direct, "x")(), int)
    assert_type(partial(int, base=2)("1"), int)
    partial(direct, 1)  # E: arg-type
    partial(e.classify, labels=["a", "a"])  # E: task-labels
    await locally("x", [])  # E: task-labels
    job("x", slice)  # E: task-schema

class Skipping(TypedDict):
    allow_skip: bool

async def unpacked(options: dict[str, Any], skipping: Skipping, names: list[str]) -> None:
    @task(**options)
    def count(text: str) -> int: ...
    @task(allow_skip=True, **options)
    def maybe(text: str) -> int: ...
    @task(**skipping)
    def perhaps(text: str) -> int: ...
    @task(**options)
    def vague(text: str) -> object: ...  # E: task-return
    @partial(task, **options)
    def total(text: str) -> int: ...
    assert_type(total("x"), int)
    assert_type(count.map(names), list[int])
    assert_type(maybe("x"), int | None)
    assert_type(perhaps("x"), int | None)
    assert_type(task(len, **options)("x"), int)
    assert_type(e.classify("x", names, **options), str)
    assert_type(e.classify("x", names, True, **options), list[str])
    assert_type(await e.cast_async("x", int, **options), int)
    assert_type(e.summarize("x", **skipping), str | None)
    assert_type(e.classify("x", [["a", "b"]], **options), list[AB])
    assert_type(Task("x", **options), Task[str])
    e.classify("x", [], **options)  # E: task-labels
    assert_type(Task("x", int, **options), Task[int])
