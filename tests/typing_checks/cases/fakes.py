from collections.abc import Iterator
from typing import Literal

from endturn import Quote, Scored, task
from endturn.testing import FakeTasks

@task
async def pick(text: str) -> Literal["a", "b"]: ...
@task
def numbers() -> Iterator[int]: ...
@task
def scored(text: str) -> Scored[Literal["a", "b"]]: ...
@task
def title(text: str) -> Quote: ...
@task
def clauses(text: str) -> list[Quote]: ...

def test(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(pick, "a")
    fake_tasks.returns(numbers, [1, 2])
    fake_tasks.returns(scored, "a")
    fake_tasks.returns(scored, Scored.certain("a"))
    fake_tasks.returns(title, "a")
    fake_tasks.returns(clauses, lambda text: [text])
    fake_tasks.returns(scored, "c")  # E: arg-type
    fake_tasks.returns(pick, "c")  # E: arg-type
    fake_tasks.returns(numbers, ["a"])  # E: list-item
