"""Probes of what only endturn is measured on."""

import resource
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import cycle, product
from pathlib import Path

from benchmarks.libraries.with_endturn import MODEL, async_function, function
from benchmarks.probes.calls import WARM_UP, job, on_loop, one_by_one, runner
from benchmarks.probes.fake import Fake
from benchmarks.probes.job import Job, check_answers, expect
from benchmarks.workloads import LineItem, Priority, Status, Ticket, workload_named
from endturn import RateLimit, Task, Thread, task
from endturn.engine.tracing import task_span
from endturn.events import PartialResultEvent
from endturn.models.tracing import is_tracing

_TICKETS = workload_named("W1")


def _new_store() -> Path:
    return Path(tempfile.mkdtemp(dir=Path.cwd())) / "store.db"  # the run's scratch folder


def chain(library: str, count: int) -> Job:
    fake = Fake()
    step = function(_TICKETS, fake.model)

    def run(length: int) -> list[str]:
        last = _TICKETS.row(0)
        for _ in range(length):
            last = step.task(last)
        return [last.run()]

    run(WARM_UP)
    return fake.counting(Job(lambda: run(count), lambda a: check_answers(a, _TICKETS.result_type, 1)), count)


def imap_memory(library: str, count: int) -> Job:
    fake = Fake()
    route = function(_TICKETS, fake.model)

    def check(tally: Counter[str]) -> dict[str, float]:
        expect("the number of rows", tally.total(), count)
        check_answers(list(tally), _TICKETS.result_type, len(tally))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {"peak": peak if sys.platform == "darwin" else peak * 1024}

    rows = map(_TICKETS.row, range(count))
    return fake.counting(Job(lambda: Counter(row.result for row in route.imap(rows)), check), count)


def cache_hits(library: str, count: int, mode: str) -> Job:
    return job(library, _TICKETS, runner(library, _TICKETS, mode, cache=_new_store()), count, warm_up=count)


@cache
def _filled_cache(entries: int) -> tuple[Fake, object]:
    fake = Fake()
    route = async_function(_TICKETS, fake.model, cache=_new_store())
    on_loop(route.map(_TICKETS.rows(entries)))
    return fake, route


def warm_cache(library: str, count: int, entries: int) -> Job:
    fake, route = _filled_cache(entries)
    return fake.counting(job(library, _TICKETS, one_by_one(route, "async"), count), requests=0)


def streamed_items(library: str, count: int) -> Job:
    invoices = workload_named("W2")
    items = function(replace(invoices, instructions="List the line items.", result_type=Iterator[LineItem]))
    next(iter(stream := items(invoices.row(0))))
    stream.close()
    return Job(lambda: list(items(invoices.row(1))), lambda found: check_answers(found, LineItem, count))


def streamed_list(library: str, count: int) -> Job:
    invoices = workload_named("W2")
    items = function(replace(invoices, instructions="List the line items.", result_type=list[LineItem]))
    for event in items.stream(invoices.row(0)):
        if isinstance(event, PartialResultEvent):
            break

    def run() -> list[LineItem]:
        [last] = deque(items.stream(invoices.row(1)), maxlen=1)
        return last.task.result

    return Job(run, lambda found: check_answers(found, LineItem, count))


def records(library: str, count: int, size: int) -> Job:
    @task(model=MODEL)
    def busiest(tickets: list[Ticket]) -> _TICKETS.result_type:
        """Say which team has the most urgent tickets."""
        ...

    kinds = cycle(product(Priority, Status))
    tickets = [
        Ticket(text=row, priority=p, status=s)
        for row, (p, s) in zip(_TICKETS.rows(size), kinds, strict=False)
    ]
    for _ in range(WARM_UP):
        busiest(tickets[:1])
    return Job(
        lambda: [busiest(tickets) for _ in range(count)],
        lambda answers: check_answers(answers, _TICKETS.result_type, count),
    )


def paced_map(library: str, count: int, per_second: float) -> Job:
    function(_TICKETS).map(_TICKETS.rows(WARM_UP))
    route = function(_TICKETS, rate_limit=RateLimit(requests_per_minute=60 * per_second))
    return job(library, _TICKETS, route.map, count, warm_up=0)


def thread_appends(library: str, count: int, turns: int) -> Job:
    thread = Thread("support", store=_new_store())
    append = one_by_one(thread.add_user_message_async, "async")
    append(_TICKETS.rows(turns))
    rows = _TICKETS.rows(count)
    return Job(
        lambda: append(rows), lambda _: expect("the length", len(thread.get_messages()), turns + count)
    )


def idle_tracing(library: str, count: int) -> Job:
    """The tracing code that one call passes through. Beside a whole call it would be lost in the noise."""
    greeting = Task("Say hello.")

    def run() -> object:
        for _ in range(count):
            with task_span(greeting):
                is_on = is_tracing()
        return is_on

    return Job(run, lambda is_on: expect("whether tracing is on", is_on, False))
