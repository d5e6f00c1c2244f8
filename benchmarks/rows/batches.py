"""Many calls at once: maps and graphs."""

import math
from collections.abc import Iterator

from benchmarks.bench import Bench, Case
from benchmarks.environments import BAML, ENDTURN, FLOORS, INSTRUCTOR, LIBRARIES, MARVIN, PYDANTIC_AI, Library
from benchmarks.findings import (
    BYTES,
    MILLISECONDS,
    PERCENT,
    ROWS_A_SECOND,
    Column,
    Comparison,
    Finding,
    at_least,
    at_most,
)

ROWS, MARVIN_ROWS, CONCURRENCY, LATENCY_MS, BATCH_SIZE = 1000, 100, 100, 50, 20
JOIN_WIDTH, JOIN_LATENCY_MS = 20, 200
RATE_LIMIT = 50


def _map(bench: Bench, library: Library, workload: str, batch_size: int = 1) -> Case:
    count = bench.size(MARVIN_ROWS if library is MARVIN else ROWS)
    packing = {"batch_size": batch_size} if batch_size > 1 else {}
    arguments = {"workload": workload, "concurrency": CONCURRENCY, **packing}
    requests, mock = math.ceil(count / batch_size), {"latency_ms": LATENCY_MS}
    return Case(library, "calls.mapped", count, arguments, requests, mock)


def plain_map(bench: Bench) -> Iterator[Finding]:
    found = bench.measure({library: _map(bench, library, "W1") for library in LIBRARIES + FLOORS}, rounds=3)
    rate = {library: 1 / figures["wall"] for library, figures in found.items()}
    ours = f"`map`, {bench.size(ROWS):,} rows", ROWS_A_SECOND, rate[ENDTURN]
    yield Comparison(*ours, "pydantic-ai", rate[PYDANTIC_AI], at_least(4))
    yield Comparison(*ours, "instructor", rate[INSTRUCTOR], at_least(3))
    yield Comparison(*ours, "BAML", rate[BAML], at_least(1))
    cpu = "`map`, CPU a row", MILLISECONDS, found[ENDTURN]["cpu"]
    yield Comparison(*cpu, "BAML", found[BAML]["cpu"], aim=at_most(0.5))
    yield Column(f"{CONCURRENCY} calls at a time, W1", ROWS_A_SECOND, rate, charted=True)


def packed_map(bench: Bench) -> Iterator[Finding]:
    workloads, cases = ("W1", "W3"), {}
    for w in workloads:
        cases |= {(w, ENDTURN): _map(bench, ENDTURN, w, BATCH_SIZE), (w, BAML): _map(bench, BAML, w)}
    found = bench.measure(cases)
    for w in workloads:
        ours, theirs, measure = found[w, ENDTURN], found[w, BAML], f"`map`, `batch_size={BATCH_SIZE}`, {w}"
        rates = 1 / ours["wall"], "BAML", 1 / theirs["wall"]
        yield Comparison(f"{measure} †", ROWS_A_SECOND, *rates, at_least(3), at_least(6))
        yield Comparison(f"{measure}, bytes a row", BYTES, ours["bytes"], "BAML", theirs["bytes"])


def paced_map(bench: Bench) -> Iterator[Finding]:
    count, mock = bench.size(10 * RATE_LIMIT), {"latency_ms": LATENCY_MS, "requests_per_second": RATE_LIMIT}
    case = Case(ENDTURN, "features.paced_map", count, {"per_second": RATE_LIMIT}, count, mock)
    [found] = bench.measure({"paced": case}, rounds=1).values()
    measure = "`map` under a `RateLimit`"
    yield Comparison(
        measure, ROWS_A_SECOND, 1 / found["wall"], "the server's limit", RATE_LIMIT, at_least(0.9)
    )
    accepted = count / (count + found["rejected"])
    yield Comparison(f"{measure}, requests with no 429", PERCENT, accepted, "all", 1, at_least(1))


def join(bench: Bench) -> Iterator[Finding]:
    width, mock = bench.size(JOIN_WIDTH), {"latency_ms": JOIN_LATENCY_MS}
    cases = {
        library: Case(library, "calls.joined", 1, {"width": width}, width + 1, mock)
        for library in (ENDTURN, MARVIN)
    }
    found = bench.measure(cases, rounds=3)
    ours = f"{width} tasks and a join, {JOIN_LATENCY_MS} ms latency", MILLISECONDS, found[ENDTURN]["wall"]
    yield Comparison(*ours, "the critical path", 2 * JOIN_LATENCY_MS / 1000, at_most(1.25), at_most(1.1))
    yield Comparison(*ours, "Marvin", found[MARVIN]["wall"])
