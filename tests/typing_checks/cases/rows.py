from dataclasses import dataclass
from typing import Literal, assert_type

from endturn import Scored, task

@dataclass
class Table:
    columns: list[str]
    shape: tuple[int, int]
@dataclass
class Triage:
    urgent: Scored[bool]

@task
def route(text: str, limit: int = 1) -> Literal["a", "b"]: ...
@task
async def triage(text: str, **others: int) -> Triage: ...
@task
def tags(text: str) -> list[Literal["a", "b"]]: ...
@task
def shorten(text: str) -> str | None: ...
@task
def count() -> int: ...

async def frames(table: Table) -> None:
    assert_type(route.map_frame(table, prefix="new_", limit=2), Table)
    assert_type(route.map_frame(table, limit=count.task()), Table)
    assert_type(await triage.map_frame(table, anything=1), Table)
    route.map_frame(table, limit="2")  # E: arg-type
    route.map_frame(table, unknown=2)  # type: ignore[call-arg]

async def learning(texts: list[str]) -> None:
    route.distill(texts)
    tags.distill(texts)
    await triage.distill(texts)
    route.distill("one")  # E: arg-type distill takes many rows
    shorten.distill(texts)  # E: task-labels use with_examples
    shorten.learn([("long", "short")])  # E: task-labels use with_examples
