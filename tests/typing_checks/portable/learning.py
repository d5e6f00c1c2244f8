"""Examples are held to a function's signature, and what is learned keeps its type."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, assert_type

import polars
from pydantic import BaseModel

from endturn import Quote, Report, Scored, Task, Thread, ask, split, task

Team = Literal["a", "b"]


class Triage(BaseModel):
    team: Scored[Team]
    evidence: list[Quote]


class Example(NamedTuple):
    text: str
    team: Team


@task
def route(text: str, *, urgent: bool = False) -> Team:
    ask()


@task
async def route_later(text: str) -> Team:
    ask()


@task
def scored(text: str) -> Scored[Team]:
    ask()


@task(allow_skip=True)
async def scored_or_not(data: dict[str, Any]) -> Scored[bool]:
    ask()


@task
def triage(text: str) -> Triage:
    ask()


@task
def clauses(text: str) -> list[Quote]:
    ask()


@task
def title(text: str) -> Quote | None:
    ask()


@task
def numbers(text: str) -> Iterator[int]:
    ask()


@task
async def numbers_later(text: str) -> AsyncIterator[int]:
    ask()


@task(allow_skip=True)
def clauses_or_not(text: str) -> list[Quote]:
    ask()


@task(allow_skip=True)
def numbers_or_not(text: str) -> Iterator[int]:
    ask()


class Desk:
    @task
    def route(self, text: str) -> Team:
        ask()

    @task
    async def route_later(self, text: str) -> Team:
        ask()


TRAIN: list[tuple[str, Team]] = [("x", "a"), ("y", "b")]


def same(expected: Team, got: Team) -> bool:
    return expected == got


def results(text: str) -> None:
    assert_type(scored(text).value, Team)
    assert_type(scored(text).confidence, float)
    assert_type(triage(text).team.value, Team)
    assert_type(triage(text).evidence[0].start, int)
    assert_type(clauses.map(split(text)), list[list[Quote]])
    Triage(team=Scored.certain("a"), evidence=[])


def examples(frame: polars.DataFrame) -> None:
    assert_type(route.with_examples(TRAIN)("x", urgent=True), Team)
    assert_type(route.with_examples([("x", "a")], 4, "local").map(["x"]), list[Team])
    assert_type(route.with_examples([(route.task("x", urgent=True), "a")])("x"), Team)
    assert_type(route.with_examples([Example("x", "a")])("x"), Team)
    assert_type(route.with_examples(frame, expected="team")("x"), Team)
    assert_type(scored.with_examples(TRAIN)("x"), Scored[Team])
    assert_type(scored.with_examples([("x", "a"), ("y", scored("y"))])("x"), Scored[Team])
    assert_type(clauses.with_examples([("x y", ["x"])])("x"), list[Quote])
    assert_type(title.with_examples([("x y", "x"), ("z", None)])("x"), Quote | None)
    assert_type(clauses_or_not.with_examples([("x y", ["x"]), ("z", None)])("x"), list[Quote] | None)
    assert_type(numbers_or_not.evaluate([("1", [1]), ("z", None)]), Report[Iterator[int] | None])
    assert_type(numbers.with_examples([("1", [1])])("x"), Iterator[int])
    assert_type(numbers_later.with_examples([("1", [1])]).task("x"), Task[AsyncIterator[int]])


def reports(frame: polars.DataFrame) -> None:
    report = route.evaluate(TRAIN)
    assert_type(report, Report[Team])
    assert_type(report.accuracy, float)
    assert_type(report.mistakes[0].task, Task[Team])
    assert_type(route.evaluate(frame, same, expected="team"), Report[Team])
    assert_type(scored.evaluate(TRAIN, metric=same), Report[Scored[Team]])
    clauses.evaluate([("x y", ["x"])], lambda expected, got: len(set(expected) & set(got)) / 2)


def learning(rows: list[str], frame: polars.DataFrame, desk: Desk) -> None:
    fast = route.learn(TRAIN, max_error=0.02)
    assert_type(fast("x"), Team)
    assert_type(fast.report, Report[Team])
    assert_type(fast.save(Path("route.endturn")), None)
    assert_type(route.load("route.endturn").map(rows), list[Team])
    assert_type(route.distill(rows, max_error=0.05)("x"), Team)
    assert_type(route.distill(frame).with_options(retries=1)("x"), Team)
    assert_type(scored.learn(TRAIN)("x"), Scored[Team])
    assert_type(desk.route.learn(TRAIN)("x"), Team)
    assert_type(desk.route.load("route.endturn")("x"), Team)
    assert_type(desk.route.evaluate(TRAIN), Report[Team])
    assert_type(asyncio.run(route_later.evaluate(TRAIN)), Report[Team])


def tables_and_threads(frame: polars.DataFrame, thread: Thread, desk: Desk) -> None:
    assert_type(route.map_frame(frame), polars.DataFrame)
    assert_type(route.map_frame(frame, prefix="new_", urgent=True), polars.DataFrame)
    assert_type(desk.route.map_frame(frame), polars.DataFrame)
    assert_type(route.resume(thread, approved=["id"]), Team)
    assert_type(desk.route.resume(thread, approved=[]), Team)


async def awaited(rows: list[str], frame: polars.DataFrame, thread: Thread, desk: Desk) -> None:
    assert_type(await route_later.with_examples(TRAIN)("x"), Team)
    assert_type(await route_later.evaluate(TRAIN), Report[Team])
    assert_type(await (await route_later.learn(TRAIN))("x"), Team)
    assert_type(await (await route_later.distill(rows))("x"), Team)
    assert_type(await route_later.load("route.endturn")("x"), Team)
    assert_type(await route_later.map_frame(frame), polars.DataFrame)
    assert_type(await route_later.resume(thread, approved=["id"]), Team)
    assert_type(await (await desk.route_later.learn(TRAIN))("x"), Team)
    assert_type(await (await scored_or_not.learn([({}, True), ({}, None)]))({}), Scored[bool] | None)
    both = await asyncio.gather(route_later.evaluate(TRAIN), route_later.learn(TRAIN))
    assert_type(both[0], Report[Team])
