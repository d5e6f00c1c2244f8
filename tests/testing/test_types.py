import re

SOURCE = """
from collections.abc import AsyncIterator, Iterator
from typing import Literal

from endturn import task
from endturn.testing import FakeTasks

@task
def pick(text: str) -> Literal["a", "b"]:
    raise NotImplementedError

@task
async def count(text: str) -> int:
    raise NotImplementedError

@task
def tags(text: str) -> list[str]:
    raise NotImplementedError

@task(allow_skip=True)
def maybe(text: str) -> int:
    raise NotImplementedError

@task
def numbers(text: str) -> Iterator[int]:
    raise NotImplementedError

@task
async def numbers_async(text: str) -> AsyncIterator[int]:
    raise NotImplementedError

class Desk:
    @task
    def reply(self, text: str) -> str:
        raise NotImplementedError

def test(fakes: FakeTasks, some_text: str) -> None:
    fakes.returns(pick, "a")
    fakes.returns(pick, "c")  # error
    fakes.returns(pick, some_text)  # error
    fakes.returns(pick, None)  # error
    fakes.returns(pick.with_options(retries=0), "b")
    fakes.returns(pick.with_options(retries=0), 0)  # error
    fakes.returns(pick, lambda text: "a" if text else "b")
    fakes.returns(pick, lambda text: 3)  # error
    fakes.returns(count, 3)
    fakes.returns(count, "3")  # error
    fakes.returns(count, 1.5)  # error
    fakes.returns(tags, [])
    fakes.returns(tags, ["x"])
    fakes.returns(tags, [1])  # error
    fakes.returns(tags, "x")  # error
    fakes.returns(maybe, None)
    fakes.returns(maybe, "1")  # error
    fakes.returns(numbers, [1, 2])
    fakes.returns(numbers, ["1"])  # error
    fakes.returns(numbers, 1)  # error
    fakes.returns(numbers_async, range(3))
    fakes.returns(numbers_async, ["1"])  # error
    fakes.returns(Desk.reply, "hello")
    fakes.returns(Desk().reply, "hello")
    fakes.returns(Desk().reply, 1)  # error
    fakes.returns(len, 1)  # error
    fakes.raises(count, ValueError)
    fakes.raises(count, "boom")  # error
    fakes.calls(numbers)[0]["text"]
"""


def test_mypy_rejects_each_wrong_fake_and_no_right_one(tmp_path, mypy):
    (tmp_path / "fakes.py").write_text(SOURCE)
    output = mypy(tmp_path / "fakes.py").stdout
    reported = {int(number) for number in re.findall(r"fakes\.py:(\d+): error", output)}
    expected = {number for number, line in enumerate(SOURCE.splitlines(), 1) if line.endswith("# error")}
    assert reported == expected, output
