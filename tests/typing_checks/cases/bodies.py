import abc
import functools
from collections.abc import Callable
from typing import AnyStr, ParamSpec, TypeVar, assert_type

import endturn
import endturn as e
from endturn import ask, task
from endturn import task as llm

P = ParamSpec("P")
T = TypeVar("T")
careful = task(retries=5)
optional = task(allow_skip=True)

def logged(function: Callable[P, T]) -> Callable[P, T]:
    return function

@task
def docstring() -> int:
    """Say."""
@task()
def dots() -> int: ...
@llm(retries=1)
def both() -> int:
    """Say."""
    ...
@e.task(
    allow_skip=True,
)
async def passes() -> int:
    pass
@endturn.task
def raises() -> int:
    raise NotImplementedError
@careful
def preset() -> int: ...
@optional
def preset_skippable() -> int: ...
@task
@logged
def wrapped_below() -> int: ...
@logged
@task
def wrapped_above() -> int: ...
@task
def ignoring_something_else(x) -> int: ...  # type: ignore[no-untyped-def]
@task(retries=len(1))  # E: arg-type
def error_in_an_option() -> int: ...
@task
def asks(x: int) -> int:
    if x:
        return x
    ask(hint=1)

class Desk(abc.ABC):
    @task
    def method(self) -> int: ...
    @staticmethod
    @task
    def static() -> int: ...
    @task
    @staticmethod
    def static_inside(x: str) -> int: ...
    @task
    def takes_cls(cls) -> int: ...  # E: misc cannot be a classmethod
    class Inner:
        @task
        def method(self) -> int: ...

class NightDesk(Desk):
    @task
    def method(self) -> int:
        return super().method()

def outer(flag: bool, text: AnyStr) -> AnyStr:
    @task
    def nested() -> int: ...
    if flag:
        pass
    elif text:
        @task
        def in_elif() -> int: ...
    try:
        pass
    except ValueError:
        with e.using(retries=1):
            for _ in range(2):
                @task
                def deep() -> int: ...
    match flag:
        case True:
            @task
            def in_match() -> int: ...
    return text

assert_type(Desk().static_inside("x"), int)

def plain() -> int: ...  # E: empty-body
@functools.cache
def cached() -> int: ...  # E: empty-body
made_later = task(plain)
@task
def forgets_to_ask(x: int) -> int:  # E: return
    """Say."""
    print(x)
@task
def returns_the_wrong_type() -> int:
    return "x"  # E: return-value
@task
def holds_a_plain_function() -> int:
    def inner() -> int: ...  # E: empty-body
    ask()
