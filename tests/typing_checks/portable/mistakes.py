"""Every checker must refuse each marked line, and no other."""

from collections.abc import AsyncIterator
from typing import Literal, NamedTuple, Self

import endturn as e
from endturn import Scored, Task, ask, task


@task
def count(text: str, *, limit: int = 3) -> int:
    ask()


@task
async def count_later(text: str) -> int:
    ask()


class Desk:
    @task
    def route(self, text: str) -> int:
        ask()

    @task
    def rank(self, other: Self) -> int:
        ask()


async def mistakes(arriving: AsyncIterator[str], numbers: list[int]) -> None:
    count(1)  # refused
    count("x", limt=1)  # refused
    count.task()  # refused
    count.task(1)  # refused
    count.task(count.task("x").ref)  # refused
    count.stream(1)  # refused
    count.preview(1)  # refused
    count.map(numbers)  # refused
    count.map(["x"], limit="1")  # refused
    count.map(arriving)  # refused
    count.imap(numbers)  # refused
    count.with_options(retries="1")  # refused
    count.with_options(modle="local")  # refused
    count.with_options(allow_skip=True)  # refused
    count("x").upper()  # refused
    await count("x")  # refused
    await count_later(1)  # refused
    await count_later.map(numbers)  # refused
    Desk().route(1)  # refused
    Desk().rank(1)  # refused
    Desk().route.map(numbers)  # refused
    task(modle="local")  # refused
    task(retries="1")  # refused
    task(output_mode="xml")  # refused
    task(votes="3")  # refused
    task(approve=True)  # refused
    task(batch_api="yes")  # refused
    task(rate_limit=60)  # refused
    Task("x", int, modle="local")  # refused
    Task("x", 3)  # refused
    Task("x", int, allow_skip=True).run().bit_length()  # refused
    e.run("x", retries="1")  # refused
    e.cast("x")  # refused
    e.classify("x", ["a", "b"], multilabel=True)  # refused
    e.extract("x", ["a", "b"])  # refused
    e.generate(int, n="3")  # refused
    e.summarize("x", modle="local")  # refused
    e.say(1)  # refused
    e.plan("x", allow_fail=True)  # refused
    e.using(retries="1")  # refused


Team = Literal["a", "b"]


class Example(NamedTuple):
    text: str
    team: Team


@task
def route(text: str) -> Team:
    ask()


@task
async def scored(text: str) -> Scored[Team]:
    ask()


async def wrong_examples(loose: list[tuple[str, str]], thread: e.Thread) -> None:
    route.with_examples([("x", "a"), ("y", "c")])  # refused
    route.with_examples([(1, "a")])  # refused
    route.with_examples([(count.task("x"), "a")])  # refused
    route.with_examples(loose)  # refused
    route.with_examples([("x", "a")], shots="1")  # refused
    route.evaluate([("x", "c")])  # refused
    route.evaluate([("x", "a")], metric=len)  # refused
    route.learn([("x", "c")])  # refused
    route.learn([("x", "a")], max_eror=0.1)  # refused
    route.distill([1])  # refused
    route.map_frame(["x"])  # refused
    route.resume(thread, approved=[1])  # refused
    route.load("route.endturn")(1)  # refused
    scored.with_examples([("x", "c")])  # refused
    await scored.evaluate([("x", "c")])  # refused
    await scored.learn([("x", "c")])  # refused
    await route.learn([("x", "a")])  # refused
    route.learn(
        [
            Example("x", "a"),
            Example("y", "c"),  # refused
        ]
    )


def wrong_attributes(team: Scored[Team], report: e.Report[Team], quote: e.Quote) -> None:
    team.probabilities["c"]  # refused
    report.threshold("0.9")  # refused
    e.split(quote, max_chars="100")  # refused
    e.Thread(window="3")  # refused
    e.RateLimit(requests_per_second=1)  # refused
