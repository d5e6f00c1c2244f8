"""How a cost grows when the work is ten times the size."""

from collections.abc import Callable, Iterator
from itertools import product

from benchmarks.bench import ROUNDS, Bench, Case
from benchmarks.environments import ENDTURN, PYDANTIC_AI, Library
from benchmarks.findings import MEGABYTES, MILLISECONDS, SECONDS, Comparison, Finding, Growth, at_most
from benchmarks.rows.calls import calls


def _sizes(bench: Bench, small: int) -> tuple[int, int]:
    return bench.size(small), 10 * bench.size(small)


def _at_each(
    bench: Bench, sizes: tuple[int, int], figure: str, case: Callable[[int], Case], rounds: int = ROUNDS
) -> tuple[float, float]:
    found = bench.measure({size: case(size) for size in sizes}, rounds)
    return found[sizes[0]][figure], found[sizes[1]][figure]


def chain(bench: Bench) -> Iterator[Finding]:
    few, many = sizes = _sizes(bench, 1000)
    short, long = _at_each(bench, sizes, "wall", lambda n: Case(ENDTURN, "features.chain", n), rounds=3)
    yield Comparison(
        f"A chain of {many:,}", SECONDS, long * many, f"one of {few:,}", short * few, at_most(12)
    )


def imap_memory(bench: Bench) -> Iterator[Finding]:
    few, many = sizes = _sizes(bench, 200 if bench.quick else 10_000)
    low, high = _at_each(
        bench, sizes, "peak", lambda n: Case(ENDTURN, "features.imap_memory", n, own_process=True), rounds=1
    )
    yield Comparison(f"Peak memory of `imap`, {many:,} rows", MEGABYTES, high, f"{few:,}", low, at_most(1.2))


def _streamed(probe: str, what: str) -> Callable[[Bench], Iterator[Finding]]:
    def case(items: int) -> Case:
        return Case(ENDTURN, probe, items, requests=1, mock={"array_items": items})

    def row(bench: Bench) -> Iterator[Finding]:
        few, many = sizes = _sizes(bench, 1000)
        short, long = _at_each(bench, sizes, "cpu", case, rounds=3)
        ours = f"CPU to stream {what} of {many:,} items", SECONDS, long * many
        yield Comparison(*ours, f"{few:,}", short * few, at_most(12))

    return row


streaming = _streamed("features.streamed_items", "an `Iterator`")
streamed_list = _streamed("features.streamed_list", "the events of a list")


def records(bench: Bench) -> Iterator[Finding]:
    def case(size: int) -> Case:
        return Case(ENDTURN, "features.records", 3, {"size": size}, requests=3)

    sizes = _sizes(bench, 1000)
    cpu = _at_each(bench, sizes, "cpu", case, rounds=3)
    yield Growth("CPU a call, by models with enum fields in the argument", sizes, MILLISECONDS, cpu)


def thread_append(bench: Bench) -> Iterator[Finding]:
    def case(turns: int) -> Case:
        return Case(ENDTURN, "features.thread_appends", bench.size(200), {"turns": turns})

    few, many = sizes = _sizes(bench, 1000)
    short, long = _at_each(bench, sizes, "wall", case)
    ours = f"An append to a stored thread of {many:,} turns", MILLISECONDS, long
    yield Comparison(*ours, f"one of {few:,}", short, at_most(1.2))  # no slower, give or take the noise


def warm_cache(bench: Bench) -> Iterator[Finding]:
    def case(entries: int) -> Case:
        return Case(ENDTURN, "features.warm_cache", bench.size(300), {"entries": entries})

    sizes = _sizes(bench, 1000)
    yield Growth(
        "CPU a hit, by entries in the cache", sizes, MILLISECONDS, _at_each(bench, sizes, "cpu", case)
    )


def _beside_an_agent(bench: Bench, what: str, small: int, case: Callable[[Library, int], Case]) -> Growth:
    sizes, pair = _sizes(bench, small), (ENDTURN, PYDANTIC_AI)
    found = bench.measure({(size, library): case(library, size) for size, library in product(sizes, pair)}, 3)
    ours, theirs = (tuple(found[size, library]["cpu"] for size in sizes) for library in pair)
    return Growth(f"CPU a call, by {what}", sizes, MILLISECONDS, ours, theirs)


def _sized_workload(kind: str, what: str, small: int) -> Callable[[Bench], Iterator[Finding]]:
    def row(bench: Bench) -> Iterator[Finding]:
        yield _beside_an_agent(
            bench,
            what,
            small,
            lambda library, size: calls(library, bench.size(20), f"{kind}:{size}", "async"),
        )

    return row


fields = _sized_workload("fields", "fields in the result", 20)
labels = _sized_workload("labels", "labels", 200)
argument = _sized_workload("argument", "characters in the argument", 100_000)


def long_thread(bench: Bench) -> Iterator[Finding]:
    def case(library: Library, turns: int) -> Case:
        return Case(library, "calls.with_history", bench.size(5), {"turns": turns}, bench.size(5))

    growth = _beside_an_agent(bench, "turns in the thread", 100, case)
    ours = f"CPU a call in a thread of {growth.sizes[1]:,} turns", MILLISECONDS, growth.ours[1]
    yield Comparison(*ours, "a reused Agent", growth.pydantic_ai[1], at_most(0.15))
    yield growth
