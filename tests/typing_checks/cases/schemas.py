from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from socket import socket
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypedDict, TypeVar

import pydantic
from pydantic import BaseModel, ConfigDict, PrivateAttr

import endturn as e
from endturn import Task, task

T = TypeVar("T")
Json: TypeAlias = "int | str | list[Json] | dict[str, Json]"

class Link(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    connection: socket
class Host(BaseModel):
    links: list[Link | None]
class Derived(Host):
    name: str
@dataclass
class Job:
    run: Callable[[], int]
@pydantic.dataclasses.dataclass
class Checked:
    job: Job
class Row(TypedDict):
    pair: Pair
class Pair(NamedTuple):
    size: int
    job: Job
class Box(BaseModel, Generic[T]):
    item: T

@task
def direct() -> socket: ...  # E: task-schema result is "socket", which has no JSON schema. Use a pydantic
@task
async def nested() -> Derived: ...  # E: task-schema result.links[].connection is "socket"
@task
def again() -> list[Host]: ...  # E: task-schema result[].links[].connection
@task
def in_dataclass() -> Checked: ...  # E: task-schema result.job.run is "Callable[[], int]"
@task
def in_typed_dict() -> Iterator[Row]: ...  # E: task-schema result[].pair.job.run
@task
def in_generic() -> Box[Box[socket]]: ...  # E: task-schema result.item.item is "socket"

Task("x", Host)  # E: task-schema result.links[].connection
e.run("x", dict[str, Job])  # E: task-schema result[].run
e.cast("x", Job | None)  # E: task-schema result.run
e.extract("x", socket)  # E: task-schema
e.generate(target=socket)  # E: task-schema

async def twins() -> None:
    await e.run_async("x", socket)  # E: task-schema
    await e.cast_async("x", socket)  # E: task-schema
    await e.extract_async("x", socket)  # E: task-schema
    await e.generate_async(socket, 2)  # E: task-schema

class Tree(BaseModel):
    children: list[Tree]
    registry: ClassVar[socket]
    _private: socket = PrivateAttr()
    @property
    def connection(self) -> socket:
        return self._private
@dataclass
class Chain(Generic[T]):
    value: T
    _: KW_ONLY
    longer: Chain[tuple[T, T]] | None
    wider: Chain[list[T]] | None
    def connect(self) -> None:
        self.connection: socket = socket()
class Custom:
    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any: ...

@task
def recursive() -> Tree: ...
@task
def recursive_alias() -> Json: ...
@task
def endless() -> Chain[int]: ...
@task
def generic() -> Box[Later]: ...
@task
def custom() -> list[Custom]: ...
@task
def parameters_are_free(connection: socket) -> int: ...

class Later(BaseModel):
    url: pydantic.HttpUrl
    values: pydantic.RootModel[list[int]]

Task("x", [socket(), socket()])  # labels may be any objects
