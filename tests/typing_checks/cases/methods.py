"""Plugins append methods to these classes, so their bodies are not in the order of their lines."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, assert_type

from pydantic import BaseModel

from endturn import task

T = TypeVar("T")
Text = TypeVar("Text", bound=str)

@dataclass(order=True)
class Desk:
    name: str
    @task
    def first(self) -> int: ...
    @task
    def second(self) -> object: ...  # E: task-return
    @task
    def third(self) -> int:  # E: task-prompt Did you mean "name"
        """As {self.nmae}."""

class Ticket(BaseModel):
    text: str
    @task
    def first(self) -> int: ...
    @task(retries=1)
    async def second(self) -> Any: ...  # E: task-return
    @staticmethod
    @task
    def third() -> int: ...
    @dataclass
    class Inner:
        size: int
        @task
        def only(self) -> slice: ...  # E: task-schema

class Pair(NamedTuple):
    size: int
    @task
    def only(self) -> int: ...

@task
def rank(items: list[T], best: T) -> int: ...
@task
async def weigh(text: Text, other: Text) -> int: ...

class Shelf:
    @task
    def find(self, wanted: T, among: list[T]) -> int: ...

async def generic_parameters() -> None:
    assert_type(rank.map([[1], [2]], 1), list[int])
    assert_type(await weigh.map(["a"], "b"), list[int])
    assert_type(Shelf().find(1, [1]), int)
    assert_type(Shelf().find.map([1], [1]), list[int])
    rank.map([1], 1)  # E: list-item
    await weigh(1, "b")  # E: arg-type
