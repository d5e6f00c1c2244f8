"""What `map` and `imap` take as rows, and sources that fall idle."""

import asyncio
import itertools
import os
import queue
import sqlite3
import threading

import pyarrow
import pytest
from pydantic import BaseModel

from endturn import LimitExceeded, TaskDefinitionError, budget, task, using
from tests.fakes import Fake, echo, success

pytestmark = pytest.mark.timeout(60)


@task
def same(text: str) -> str: ...


@task
async def same_async(text: str) -> str: ...


@pytest.fixture(autouse=True)
def slow_model():
    async def answer(request):
        await asyncio.sleep(0.02)
        return success(request.context["text"])

    with using(model=Fake(answer)):
        yield


class Ticket(BaseModel):
    text: str = "a"


@pytest.mark.parametrize(("rows", "says"), [({"id": "text"}, "keys of a dict"), (Ticket(), "not one Ticket")])
def test_one_record_is_refused(rows, says):
    for method in (same.map, same.imap):
        with pytest.raises(TaskDefinitionError, match=says):
            method(rows)


def test_an_arrow_column_gives_python_values():
    assert same.map(pyarrow.table({"text": ["a", "b"]})["text"]) == ["a", "b"]


def drain(inbox):
    while (row := inbox.get()) is not None:
        yield row


class Feed:
    def __init__(self, inbox):
        self.inbox = inbox

    def __iter__(self):
        yield from iter(self.inbox.get, None)


@pytest.mark.parametrize(
    "source",
    [lambda inbox: iter(inbox.get, None), drain, Feed, lambda inbox: map(str, (row for row in drain(inbox)))],
    ids=["iter", "generator", "object", "wrapped"],
)
@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_imap_yields_a_finished_row_while_its_queue_is_idle(source, kind):
    finished = same.imap(source(inbox := kind()))
    for text in "abc":
        inbox.put(text)
        assert next(finished).result == text
    inbox.put(None)
    assert list(finished) == []


def test_imap_yields_a_finished_row_while_its_pipe_is_idle():
    reading, writing = os.pipe()
    with open(reading) as lines, open(writing, "w") as out:  # noqa: PTH123
        finished = same.imap(line.strip() for line in lines)
        print("a", file=out, flush=True)
        assert next(finished).result == "a"
        out.close()
        assert list(finished) == []


def test_a_source_with_a_database_stays_on_the_callers_thread_though_it_has_a_queue():
    connection, inbox = sqlite3.connect(":memory:"), queue.Queue()

    def texts():
        while not inbox.empty():
            yield connection.execute("SELECT ?", [inbox.get()]).fetchone()[0]

    inbox.put("a")
    assert [row.result for row in same.imap(texts())] == ["a"]
    connection.close()


def test_async_imap_yields_while_its_source_is_idle_and_takes_nothing_once_closed():
    async def main():
        inbox = asyncio.Queue()

        async def rows():
            while True:
                yield await inbox.get()

        finished = same_async.imap(rows())
        for text in "ab":
            inbox.put_nowait(text)
            assert (await anext(finished)).result == text
        await finished.aclose()
        inbox.put_nowait("kept")
        await asyncio.sleep(0.01)
        assert inbox.get_nowait() == "kept"

    asyncio.run(main())


def test_an_idle_sync_queue_does_not_block_the_loop_of_an_async_imap():
    async def main():
        finished = same_async.imap(drain(inbox := queue.Queue()))
        asyncio.get_running_loop().call_later(0.01, inbox.put, "a")
        assert (await anext(finished)).result == "a"
        inbox.put(None)
        assert [row async for row in finished] == []

    asyncio.run(main())


def test_a_source_on_its_own_thread_is_read_in_order_and_only_so_far_ahead():
    ready, read = threading.Event(), itertools.count()

    def rows():
        while ready.wait():
            yield str(next(read))

    ready.set()
    finished = same.with_options(model=echo(), concurrency=2).imap(rows())
    assert [row.result for row in itertools.islice(finished, 50)] == list(map(str, range(50)))
    finished.close()
    assert next(read) <= 50 + 2 * 4 + 1


def test_an_early_stop_and_a_sources_error_end_an_idle_imap():
    def failing(inbox):
        yield inbox.get()
        raise OSError("gone")

    inbox = queue.Queue()
    for text in "abc":
        inbox.put(text)
    finished = same.imap(failing(inbox))
    assert next(finished).result == "a"
    with pytest.raises(OSError, match="gone"):
        next(finished)
    with budget(requests=1), pytest.raises(LimitExceeded):
        list(same.imap(drain(inbox)))
    inbox.put(None)
