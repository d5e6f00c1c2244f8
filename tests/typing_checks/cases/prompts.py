from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, Generic, NamedTuple, TypedDict, TypeVar

from pydantic import BaseModel

from endturn import task

T = TypeVar("T")
TONE: Final = "Be {tone}."

class Address(BaseModel):
    city: str
class User(BaseModel):
    name: str
    address: Address
    @property
    def home(self) -> Address:
        return self.address
class Row(TypedDict):
    user: User
class Point(NamedTuple):
    x: int
@dataclass
class Box(Generic[T]):
    item: T
class Dynamic:
    def __getattr__(self, name: str) -> int:
        return 1

@task
def fine(user: User, row: Row, by_name: Mapping[str, User], box: Box[Point], *rest: int, **more: User) -> str:
    """{user} {user.home.city} {row.user.name} {by_name.ann.name} {box.item.x} {rest} {more.bob.name}"""
@task
def unknowable(anything: Any, dynamic: Dynamic, /) -> str:
    """{anything.a.b} {dynamic.a}"""
@task(instructions=TONE)
def odd(tone: str) -> str:
    """{"a": {"b": 1}} { } {} {0} {{escaped}} {tone!r} {tone:>3} {a b} }{ {tone.} {"""
@task
def 中文(名字: str) -> str:
    """{名字}"""

@task
def typo(text: str, tone: str) -> str:  # E: task-prompt Use one of text, tone, or write "{{txet}}"
    """Translate {txet}."""
@task
async def no_parameters() -> str:  # E: task-prompt "no_parameters" has no parameter "text"
    """Translate {text}."""
@task
def attribute(user: User) -> str:  # E: task-prompt "User" has no attribute "nmae". Did you mean "name"?
    """Greet {user.nmae}."""
@task
def deep(row: Row, box: Box[User]) -> str:  # E: task-prompt "town"  # E: task-prompt "age"
    """{row.user.home.town} {box.item.age}"""
@task
def key(row: Row) -> str:  # E: task-prompt has no attribute "usr"
    """{row.usr}"""
@task
def optional(user: User | None) -> str:  # E: task-prompt "None" has no attribute "name"
    """{user.name}"""
@task(instructions="Be {tone}.")  # E: task-prompt "{tone}"
def in_option(text: str) -> str: ...
@task(instructions=TONE)  # E: task-prompt "{tone}"
def in_constant(text: str) -> str: ...
@task
def f_string(text: str) -> str:  # E: return  # E: task-prompt Drop the f
    f"""Translate {text}."""

class Desk:
    @task
    def fine(self) -> str:
        """{self.team.anything} {self.user.name}"""
    @task
    def wrong(self) -> str:  # E: task-prompt "Desk" has no attribute "tema"
        """{self.tema}"""
    def __init__(self, user: User, team: Any) -> None:
        self.user = user
        self.team = team

def not_a_task() -> None:
    """{nothing}"""
