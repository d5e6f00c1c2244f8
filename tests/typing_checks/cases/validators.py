from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, TypeVar

import endturn as e
from endturn import Labels, Task, task

T = TypeVar("T")
AB = Literal["a", "b"]

def positive(n: int) -> int:
    return n
def at_least(n: int, lowest: int = 0) -> int:
    return n
async def later(n: int) -> int:
    return n
def same(value: T) -> T:
    return value
def widely(value: object) -> int:
    return 1
def is_even(n: float) -> bool:
    return n % 2 == 0
async def is_even_later(n: int) -> bool:
    return n % 2 == 0
def text(value: str) -> str:
    return value
def texts(value: list[str]) -> list[str]:
    return value
def only_raises(n: int) -> None:
    pass
class Check:
    def __call__(self, n: int) -> int:
        return n

@task(result_validator=positive, allow_skip=True)
async def skippable() -> int: ...
@task(result_validator=later)
def awaited() -> int: ...
@task(result_validator=same)
def generic() -> AB: ...
@task(result_validator=lambda n: max(n, 0))
def by_lambda() -> int: ...
@task(result_validator=str.strip)
def by_method() -> str: ...
@task(result_validator=None)
def none() -> Iterator[int]: ...

@task(result_validator=text)  # E: task-validator must take and return "int", but it is "Callable[[str], str]"
def wrong_input() -> int: ...
@task(result_validator=only_raises)  # E: task-validator Have it return the value
async def returns_none() -> int: ...
@task(result_validator=text)  # E: task-validator "Literal['a', 'b']"
def returns_wider() -> AB: ...
@task(result_validator=lambda n: str(n))  # E: task-validator
def lambda_returns_text() -> int: ...
@task(result_validator=lambda n: n.strip())  # E: task-validator "int" has no attribute "strip"
def lambda_misuses() -> int: ...
@task(result_validator=same)  # E: task-validator An iterator takes no result_validator
def iterator() -> Iterator[int]: ...

async def calls(names: list[str], maybe: Callable[[int], int] | None, anything: Any, kind: type[int]) -> None:
    Task("x", int, result_validator=at_least)
    Task("x", int, result_validator=partial(at_least, lowest=1))
    Task("x", int, result_validator=Check())
    Task("x", int, result_validator=abs)
    Task("x", int, result_validator=widely)
    Task("x", int, result_validator=maybe)
    Task("x", int, result_validator=anything)
    Task("x", anything, result_validator=text)
    Task("x", list[int], result_validator=sorted)
    Task("x", result_validator=text)
    Task("x", ["a", "b"], result_validator=text)
    Task("x", [["a", "b"]], result_validator=texts)
    Task("x", [names], result_validator=texts)
    e.classify("x", names, multi_label=True, result_validator=texts)
    e.extract("x", str, result_validator=texts)
    e.summarize("x", result_validator=text)
    Task("x", bool, result_validator=is_even)

    Task("x", int, result_validator=is_even)  # E: task-validator but it returns "bool"
    Task("x", float, result_validator=lambda n: n > 0)  # E: task-validator but it returns "bool"
    Task("x", int, result_validator=is_even_later)  # E: task-validator but it returns "bool"
    Task("x", result_validator=positive)  # E: task-validator "str"
    Task("x", int, result_validator=text)  # E: task-validator "int"
    Task("x", kind, result_validator=text)  # E: task-validator "int"
    Task("x", ["a", "b"], result_validator=positive)  # E: task-validator "Literal['a', 'b']"
    Task("x", names, result_validator=positive)  # E: task-validator "str"
    Task("x", Labels(names, many=True), result_validator=text)  # E: task-validator "list[str]"
    task(positive, result_validator=text)  # E: task-validator "int"
    e.classify("x", AB, True, result_validator=text)  # E: task-validator "list[Literal['a', 'b']]"
    e.generate(int, result_validator=positive)  # E: task-validator "list[int]"
    e.summarize("x", result_validator=positive)  # E: task-validator "str"
    e.say("x", result_validator=positive)  # E: task-validator "str"
    await e.summarize_async("x", result_validator=positive)  # E: task-validator "str"
    await e.say_async("x", result_validator=positive)  # E: task-validator "str"
