"""Task functions keep their types through every way of calling them."""

import asyncio
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeAlias, TypeVar, assert_type

from pydantic import BaseModel

import endturn as e
from endturn import Task, ask, run_tasks, task
from endturn import task as llm
from endturn.engine.preview import Preview
from endturn.events import Event
from endturn_typing import AnyTaskFunction, AsyncItems, AsyncTaskFunction, TaskFunction

P = ParamSpec("P")
T = TypeVar("T")
Team = Literal["a", "b"]


class Recipe(BaseModel):
    name: str


Answer: TypeAlias = Recipe | int


@task
def pick(text: str, *, limit: int = 3) -> Team:
    """Pick."""
    ask()


@task(model="local", retries=1, instructions="Be brief.", allow_fail=True)
async def cook(dish: str, servings: int) -> Recipe:
    """Cook."""
    raise NotImplementedError


def calls(rows: list[str]) -> None:
    assert_type(pick("x"), Team)
    assert_type(pick(text="x", limit=1), Team)
    assert_type(pick.task("x"), Task[Team])
    assert_type(pick.task("x").run(), Team)
    assert_type(pick.task("x").result, Team)
    assert_type(pick.task(pick.task("x").ref).ref, Team)
    assert_type(pick.map(rows), list[Team])
    assert_type(pick.map((row for row in rows), limit=1), list[Team])
    assert_type(pick.map([pick.task("x"), "y"]), list[Team])
    assert_type(pick.imap(rows), Generator[Task[Team], None, None])
    assert_type(pick.stream("x"), Generator[Event, None, None])
    assert_type(pick.preview("x"), Preview)
    assert_type(pick.with_options(model="local")("x"), Team)
    assert_type(pick.with_options(cache="a.db").with_options(retries=0).map(rows), list[Team])
    assert_type(pick.__name__, str)
    assert_type(run_tasks([pick.task("x")])[0].result, Team)
    assert_type(asyncio.run(cook("soup", 2)), Recipe)


async def async_calls(rows: list[str], arriving: AsyncIterator[str]) -> None:
    assert_type(await cook("soup", 2), Recipe)
    assert_type(cook.task("soup", 2), Task[Recipe])
    assert_type(await cook.task("soup", 2).run_async(), Recipe)
    assert_type(await cook.map(rows, 2), list[Recipe])
    assert_type(await cook.map(arriving, servings=2), list[Recipe])
    assert_type(cook.imap(arriving, 2), AsyncGenerator[Task[Recipe], None])
    assert_type(cook.stream("soup", 2), AsyncGenerator[Event, None])
    assert_type(cook.preview("soup", 2), Preview)
    assert_type(await cook.with_options(timeout=1)("soup", 2), Recipe)
    mixed = await asyncio.gather(
        cook("a", 1), cook.map(rows, 1), pick.task("x").run_async(), e.say_async("x")
    )
    assert_type(mixed[0], Recipe)
    assert_type(mixed[1], list[Recipe])


@task(allow_skip=True)
def maybe(text: str) -> Team:
    ask()


@task(allow_skip=True)
async def maybe_later(text: str) -> int:
    ask()


@task(
    model=["local", "openai:gpt-5"],
    output_mode="json",
    votes=3,
    approve=lambda call: call.tool == "look_up",
    batch_api=True,
    rate_limit=e.RateLimit(requests_per_minute=60),
)
def with_every_option(text: str) -> Team:
    ask()


def keep(team: Team) -> Team:
    return team


@task(allow_skip=False, result_validator=keep)
def surely(text: str) -> Team:
    ask()


async def skipping(rows: list[str], flag: bool) -> None:
    assert_type(maybe("x"), Team | None)
    assert_type(maybe.task("x"), Task[Team | None])
    assert_type(maybe.map(rows), list[Team | None])
    assert_type(await maybe_later("x"), int | None)
    assert_type(await maybe_later.map(rows), list[int | None])
    assert_type(surely("x"), Team)
    assert_type(task(keep)("a"), Team)
    assert_type(task(keep, retries=1)("a"), Team)
    assert_type(task(keep, allow_skip=flag)("a"), Team | None)
    assert_type(task(keep).map(["a", "b"]), list[Team])


@task
def loose(data: Any) -> dict[str, Any]:
    ask()


@task
async def loose_later(data: dict[str, Any]) -> Answer:
    ask()


@e.task
def nothing() -> None:
    """Do it."""


@llm()
def renamed(*parts: str, **extra: int) -> Answer:
    ask()


def logged(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return wrapper


@task
@logged
def wrapped(text: str) -> Recipe:
    ask()


async def odd_signatures(anything: Any) -> None:
    assert_type(loose(anything), dict[str, Any])
    assert_type(loose.task(1), Task[dict[str, Any]])
    assert_type(loose.map([1]), list[dict[str, Any]])
    assert_type(await loose_later({}), Answer)
    assert_type(loose_later.task({}), Task[Answer])
    assert_type(pick(anything), Team)
    assert_type(pick.map(anything), list[Team])
    assert_type(nothing.task(), Task[None])
    assert_type(renamed("a", "b", c=1), Answer)
    assert_type(wrapped.map(["x"]), list[Recipe])


class Desk:
    @task
    def route(self, text: str) -> Team:
        ask()

    @task(allow_skip=True)
    async def count(self, text: str) -> int:
        ask()

    @task
    async def names(self, text: str) -> AsyncIterator[str]:
        ask()

    @staticmethod
    @task
    def static(text: str) -> Team:
        ask()

    @staticmethod
    @task
    def describe(anything: object, limit: int = 3) -> str:
        ask()

    @task
    def loose(self, data: Any) -> dict[str, Any]:
        ask()

    @functools.cached_property
    @task
    def motto(self) -> str:
        ask()

    @property
    @task
    def slogan(self) -> str:
        ask()

    @task
    def greet(self) -> str:
        ask()

    @task
    def invent(self, *, topic: str) -> str:
        ask()

    @task
    def rank(self, other: Self) -> int:
        ask()


class NightDesk(Desk):
    @task
    def route(self, text: str) -> Team:
        ask()


class Router(Protocol):
    def route(self, text: str) -> Team: ...
    async def count(self, text: str) -> int | None: ...
    def greet(self) -> str: ...
    def invent(self, *, topic: str) -> str: ...


router: Router = Desk()


async def methods(desk: Desk, rows: list[str]) -> None:
    assert_type(desk.route("x"), Team)
    assert_type(NightDesk().route("x"), Team)
    assert_type(Desk.route(desk, "x"), Team)
    assert_type(desk.route.task("x"), Task[Team])
    assert_type(desk.route.map(rows), list[Team])
    assert_type(desk.route.with_options(retries=1)("x"), Team)
    assert_type(await desk.count("x"), int | None)
    assert_type(await desk.count.map(rows), list[int | None])
    assert_type(desk.names("x"), AsyncItems[str])
    assert_type(desk.static("x"), Team)
    assert_type(Desk.static.map(rows), list[Team])
    assert_type(desk.motto, str)
    assert_type(desk.slogan, str)
    assert_type(desk.rank(desk), int)
    assert_type(desk.describe("x"), str)
    assert_type(desk.loose(1), dict[str, Any])


@task
def ideas(topic: str) -> Iterator[Recipe]:
    ask()


@task(allow_skip=True)
def maybe_ideas(topic: str) -> Iterator[Recipe]:
    ask()


@task
async def ideas_later(topic: str) -> AsyncIterator[Recipe]:
    ask()


@task
def ideas_from_def(topic: str) -> AsyncIterator[Recipe]:
    ask()


@task(allow_skip=True)
async def maybe_ideas_later(topic: str) -> AsyncIterator[Recipe]:
    ask()


@task
async def ideas_at_once(topic: str) -> Iterator[Recipe]:
    ask()


async def iterators(rows: list[str]) -> None:
    assert_type(ideas("x"), Iterator[Recipe])
    assert_type(ideas.task("x"), Task[Iterator[Recipe]])
    assert_type(maybe_ideas("x"), Iterator[Recipe])
    assert_type(maybe_ideas.task("x"), Task[Iterator[Recipe] | None])
    assert_type(await ideas_at_once("x"), Iterator[Recipe])
    async for recipe in ideas_later("x"):
        assert_type(recipe, Recipe)
    async for recipe in await ideas_later("x"):
        assert_type(recipe, Recipe)
    async for recipe in ideas_from_def("x"):
        assert_type(recipe, Recipe)
    async for recipe in await ideas_from_def("x"):
        assert_type(recipe, Recipe)
    await ideas_later("x").aclose()
    assert_type(maybe_ideas_later("x"), AsyncItems[Recipe])
    assert_type(ideas_later.task("x"), Task[AsyncIterator[Recipe]])
    assert_type(await ideas_later.map(rows), list[AsyncIterator[Recipe]])
    assert_type(ideas_from_def.map(rows), list[AsyncIterator[Recipe]])


def apply(function: TaskFunction[[str], T], rows: list[str]) -> list[T]:
    return function.map(rows)


def prepare(function: AnyTaskFunction[[str], T]) -> Task[T]:
    return function.task("x")


async def annotated(later: AsyncTaskFunction[[str], int | None]) -> None:
    assert_type(apply(loose, ["x"]), list[dict[str, Any]])
    assert_type(prepare(maybe_later), Task[int | None])
    assert_type(await later("x"), int | None)
    await annotated(maybe_later)
    plain: Callable[[str], Team] = pick
    e.Agent("helper", tools=[plain, cook])
