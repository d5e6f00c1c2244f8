from collections.abc import Iterator
from typing import Literal

from endturn import task
from endturn.testing import FakeTasks

@task
async def pick(text: str) -> Literal["a", "b"]: ...
@task
def numbers() -> Iterator[int]: ...

def test(fake_tasks: FakeTasks) -> None:
    fake_tasks.returns(pick, "a")
    fake_tasks.returns(numbers, [1, 2])
    fake_tasks.returns(pick, "c")  # E: arg-type
    fake_tasks.returns(numbers, ["a"])  # E: list-item
