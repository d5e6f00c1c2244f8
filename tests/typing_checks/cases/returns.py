from collections.abc import AsyncIterator, Generator, Iterable, Iterator
from typing import Any, Generic, TypeAlias, TypeVar

from not_installed import Unknown  # type: ignore[import-not-found]

import endturn as e
from endturn import Quote, Scored, Task, task

T = TypeVar("T")
Json: TypeAlias = Any

@task
def missing(x: int):  # E: no-untyped-def  # E: task-return Add one, such as "-> str"
    """Say."""
@task
async def bare():  # E: no-untyped-def  # E: note  # E: task-return needs a return annotation
    """Say."""
@task
def anything() -> Any: ...  # E: task-return "Any" says nothing
@task(retries=1)
async def anything_later() -> Any: ...  # E: task-return "Any" says nothing
@task
def aliased() -> Json: ...  # E: task-return says nothing
@task(allow_skip=True)
def an_object() -> object: ...  # E: task-return says nothing
@task
def variable(x: T) -> list[T]: ...  # E: task-return type variable "T"
@task
def lazy() -> Iterable[int]: ...  # E: task-return Use list[...], or Iterator[...]
@task
def generator() -> Generator[int, None, None]: ...  # E: task-return only after the call

class Box(Generic[T]):
    @task
    def get(self) -> T: ...  # E: task-return type variable "T"

@task
def loose_values() -> dict[str, Any]: ...
@task
def generic_parameter(x: T, y: T) -> str: ...
@task
def unresolved() -> Unknown: ...
@task
def items() -> Iterator[int]: ...
@task
async def items_later() -> AsyncIterator[int]: ...
@task
def silenced() -> Any: ...  # type: ignore[task-return]

def plain() -> Any:
    return 1

task(plain)  # E: task-return says nothing
Task("x", Any)  # E: task-return says nothing
Task("x", "int")  # E: task-return is a string
e.run("x", result_type=object)  # E: task-return says nothing
e.cast("x", Iterable[int])  # E: task-return only after the call
e.cast("x", Scored[bool])
e.extract("x", Scored[bool])  # E: task-return inside a collection

def passed_in(target: type[T], unknown: Any, some: type[object]) -> T:
    Task("x", unknown)
    Task("x", some)
    Task("x", Unknown)
    return e.cast("x", target)

@task
def no_text(n: int) -> list[Quote]: ...  # E: task-return takes no text to quote
@task
async def nothing_at_all() -> Quote | None: ...  # E: task-return takes no text to quote
@task
def from_text(text: str | None, n: int) -> Quote: ...
@task
def from_a_body(n: int) -> Quote:
    e.ask(text=str(n))
