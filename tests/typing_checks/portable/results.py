"""`Task`, `Labels` and the one-liners give the type that they were asked for."""

from collections.abc import Sequence
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, assert_type

import polars
from pydantic import BaseModel, Field

import endturn as e
from endturn import Labels, Task

T = TypeVar("T")
Team = Literal["a", "b"]


class Recipe(BaseModel):
    name: str


class Colour(Enum):
    RED = 1
    BLUE = 2


def types(flag: bool) -> None:
    assert_type(Task("x"), Task[str])
    assert_type(Task("x", int), Task[int])
    assert_type(Task("x", None), Task[None])
    assert_type(Task("x", result_type=Recipe, name="n", context={"a": 1}, retries=0), Task[Recipe])
    assert_type(Task("x", list[Recipe]), Task[list[Recipe]])
    assert_type(Task("x", dict[str, Any]), Task[dict[str, Any]])
    assert_type(Task("x", tuple[int, str]), Task[tuple[int, str]])
    assert_type(Task("x", Recipe | None), Task[Recipe | None])
    assert_type(Task("x", Annotated[int, Field(gt=0)]), Task[int])
    assert_type(Task("x", Colour), Task[Colour])
    assert_type(Task("x", result_type=Literal["a", "b"]), Task[Team])
    assert_type(Task("x", Team).run(), Team)
    assert_type(Task("x", list[Team]), Task[list[Team]])
    assert_type(Task("x", allow_skip=True), Task[str | None])
    assert_type(Task("x", Team, allow_skip=True), Task[Team | None])
    assert_type(Task("x", int, allow_skip=False), Task[int])
    assert_type(Task("x", int, allow_skip=flag), Task[int | None])
    assert_type(Task("x", int, result_validator=lambda n: n), Task[int])


def generic(target: type[T]) -> T:
    return Task("x", target).run()


def labels(names: list[str], teams: tuple[Team, ...], some: Sequence[int], told: dict[str, str]) -> None:
    assert_type(Task("x", names), Task[str])
    assert_type(Task("x", [names]), Task[list[str]])
    assert_type(Task("x", teams), Task[Team])
    assert_type(Task("x", (tuple(names),)), Task[list[str]])
    assert_type(Task("x", some), Task[int])
    assert_type(Task("x", range(5)), Task[int])
    assert_type(Task("x", set(names)), Task[str])
    assert_type(Task("x", told), Task[str])
    assert_type(Task("x", [Recipe(name="a"), Recipe(name="b")]), Task[Recipe])
    assert_type(Task("x", names, allow_skip=True), Task[str | None])
    assert_type(Task("x", [names], allow_skip=True), Task[list[str] | None])
    assert_type(Labels(names), Labels[str])
    assert_type(Labels(told, many=True), Labels[list[str]])
    assert_type(Labels(Colour), Labels[Colour])
    assert_type(Labels(Literal["a", "b"]), Labels[Team])
    assert_type(Labels(Team, many=True).validate([0]), list[Team])
    assert_type(Task("x", Labels(Team)), Task[Team])
    assert_type(Task("x", Labels(names, many=True)), Task[list[str]])


def columns(column: polars.Series, by_id: dict[int, str]) -> None:
    assert_type(e.classify("x", by_id.values()), str)
    e.classify("x", column)
    Task("x", column.unique())


def written_out() -> tuple[str, list[str], list[str], Team]:
    """Checkers differ in how narrowly they read a display, but each reading must fit these."""
    return (
        Task("x", ["a", "b"]).run(),
        e.run("x", [["a", "b"]]),
        e.classify("x", ["a", "b"], multi_label=True),
        e.classify("x", ["a", "b"]),
    )


def one_liners(names: list[str], flag: bool, anything: Any) -> None:
    assert_type(e.run("x"), str)
    assert_type(e.run("x", Recipe, model="local"), Recipe)
    assert_type(e.run("x", Literal["a", "b"]), Team)
    assert_type(e.run("x", names), str)
    assert_type(e.run("x", [names]), list[str])
    assert_type(e.run("x", int, allow_skip=True), int | None)
    assert_type(e.cast("x", Recipe, instructions="y"), Recipe)
    assert_type(e.cast(anything, list[int]), list[int])
    assert_type(e.cast("x", int | None), int | None)
    assert_type(e.classify("x", names), str)
    assert_type(e.classify(anything, names), str)
    assert_type(e.classify("x", [names]), list[str])
    assert_type(e.classify("x", names, multi_label=True), list[str])
    assert_type(e.classify("x", names, flag), str | list[str])
    assert_type(e.classify("x", Team), Team)
    assert_type(e.classify("x", bool), bool)
    assert_type(e.classify("x", Colour), Colour)
    assert_type(e.classify("x", Colour, multi_label=True), list[Colour])
    assert_type(e.classify("x", Team, multi_label=True), list[Team])
    assert_type(e.classify("x", list[Team], multi_label=True), list[Team])
    assert_type(e.classify("x", Labels(names, many=True), multi_label=True), list[str])
    assert_type(e.classify("x", Labels(Team), multi_label=True), list[Team])
    assert_type(e.classify("x", Team, allow_skip=True), Team | None)
    assert_type(e.extract("x", Recipe), list[Recipe])
    assert_type(e.extract("x", Team, allow_skip=True), list[Team] | None)
    assert_type(e.generate(Recipe, 3), list[Recipe])
    assert_type(e.generate(target=tuple[int, int], n=3), list[tuple[int, int]])
    assert_type(e.summarize(anything), str)
    assert_type(e.say("x", instructions="y"), str)
    assert_type(e.plan("x", context={"a": 1}), list[Task[str]])


async def twins(names: list[str]) -> None:
    assert_type(await e.run_async("x"), str)
    assert_type(await e.run_async("x", Team), Team)
    assert_type(await e.cast_async("x", Recipe), Recipe)
    assert_type(await e.classify_async("x", Team), Team)
    assert_type(await e.classify_async("x", names, multi_label=True), list[str])
    assert_type(await e.extract_async("x", int), list[int])
    assert_type(await e.generate_async(Recipe, n=2), list[Recipe])
    assert_type(await e.summarize_async("x", allow_skip=True), str | None)
    assert_type(await e.say_async("x"), str)
    assert_type(await e.plan_async("x"), list[Task[str]])


def delegates_may_be_kept_in_a_variable(clerk: e.Agent, billing: e.Agent) -> None:
    routes = {clerk: [billing]}
    assert_type(e.Team([clerk, billing], delegates=routes), e.Team)
