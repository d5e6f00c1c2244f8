from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict, TypeVar, assert_type

from endturn import Task, task
from endturn_typing import AnyTaskFunction

T = TypeVar("T")
Json: TypeAlias = "str | list[Json]"

class Row(TypedDict):
    title: str
    count: int

@task
def text(x: str = "") -> str: ...
@task
async def number(x: str = "") -> int: ...
@task
def pick() -> Literal["a", "b"]: ...
@task(allow_skip=True)
def maybe() -> str: ...
@task
def texts() -> list[str]: ...
@task
def join(parts: list[str], *, note: str | None = None) -> str: ...
@task
def nest(by_name: dict[str, list[str]]) -> str: ...
@task
def shapes(a: Sequence[str] = (), b: tuple[str, int] = ("", 0), c: Iterable[int] = (), d: Mapping[str, int] = {}) -> str: ...
@task
def sets(a: set[str], b: tuple[str, ...]) -> str: ...
@task
def gather(*parts: str, **counts: int) -> str: ...
@task
def two(a: str, b: int) -> str: ...
@task
def row(row: Row) -> str: ...
@task
def generic(a: list[T], b: object, c: Json) -> str: ...
@task
async def items(x: str) -> AsyncIterator[str]: ...
@task
def items_from_def(x: str) -> AsyncIterator[str]: ...

class Desk:
    @task
    def route(self, x: str) -> int: ...

def graphs(names: list[str], some: AnyTaskFunction[[str], int], flag: bool) -> None:
    s, n = text.task(), number.task()
    many = [text.task(name) for name in names]
    picks = [pick.task()]
    pair = (s, n)
    counts = {"a": n}
    assert_type(number.task(text.task(text.task("x"))), Task[int])
    assert_type(Desk().route.task(x=s), Task[int])
    text.task(pick.task())
    text.task(s if flag else "x")
    text.task(s.ref)
    text.preview(s)
    text.stream(s)
    items.task(s)
    items_from_def.task(s)
    some.task(s)
    join.task(names)
    join.task(many)
    join.task(picks)
    join.task(texts.task())
    join.task(Task("x", [["a", "b"]]))
    join.task([s, "x", *many, *names], note=maybe.task())
    join.task([text.task(name) for name in names])
    nest.task({"a": many, "b": names, "c": [s, "x"], "d": texts.task(), "e": []})
    nest.task({name: [s] for name in names})
    shapes.task(many, (s, n), [n, 1], counts)
    shapes.task((s, s), pair, (n,), {"a": n, **counts})
    sets.task({s, "x"}, (s, "x", s))
    gather.task(s, "x", *many, a=n, b=1)
    gather.task(**counts)
    two.task(*pair)
    row.task({"title": s, "count": 1})
    generic.task(many, [s, n], ["x", [s, [s]]])

    text.task(n)  # E: arg-type Argument "x" has incompatible type "Task[int]"; expected "str"
    text.task(maybe.task())  # E: arg-type "Task[str | None]"
    text.task(many)  # E: arg-type
    number.task(text.task(number.task()))  # E: arg-type
    join.task(s)  # E: arg-type
    join.task([s, n])  # E: arg-type
    join.task([s, 1])  # E: arg-type
    join.task((s, s))  # E: arg-type
    join.task([n for _ in names])  # E: arg-type
    nest.task({"a": [n]})  # E: arg-type
    nest.task({1: [s]})  # E: arg-type
    nest.task({"a": [s], "b": ["x", 1]})  # E: arg-type
    shapes.task(b=(n, s))  # E: arg-type
    shapes.task(a=(s for _ in names))  # E: arg-type
    gather.task(s, 1)  # E: arg-type
    gather.task(*[n])  # E: arg-type
    gather.task(a=s)  # E: arg-type
    two.task(*(n, s))  # E: arg-type "a"  # E: arg-type "b"
    two.task(s, "x")  # E: arg-type expected "int"
    two.task(s)  # E: call-arg
    row.task({"title": s})  # E: arg-type
    row.task({"title": n, "count": 1})  # E: arg-type
    text(s)  # E: arg-type

async def maps(names: list[str], by_name: dict[str, str]) -> None:
    s, n = text.task(), number.task()
    assert_type(text.map([s, "x"]), list[str])
    join.map([[s, "x"], texts.task()], note=s)
    two.imap(names, n)
    await number.map(text.task(name) for name in names)

    text.map([n])  # E: arg-type
    two.map(names, s)  # E: arg-type
    text.map("one")  # E: arg-type map takes many rows, not one "str"
    text.imap(names[0])  # E: arg-type map takes many rows
    await number.map(by_name)  # E: arg-type not one "dict"
