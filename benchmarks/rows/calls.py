"""The CPU and the bytes of one call."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from benchmarks.bench import Bench, Case
from benchmarks.environments import (
    BAML,
    DSPY,
    ENDTURN,
    FLOORS,
    INSTRUCTOR,
    LIBRARIES,
    MAGENTIC,
    MARVIN,
    PYDANTIC_AI,
    Library,
)
from benchmarks.findings import (
    BYTES,
    LESS,
    MICROSECONDS,
    MILLISECONDS,
    PERCENT,
    Column,
    Comparison,
    Finding,
    at_least,
    at_most,
)
from benchmarks.libraries.dspy_reply import scripted_reply
from benchmarks.workloads import STANDARD, workload_named

MODES = ("sync", "async")
_PAIR = (ENDTURN, PYDANTIC_AI)
_AGENT = "a reused Agent"


def calls(library: Library, count: int, workload: str, mode: str) -> Case:
    arguments = {"workload": workload, "mode": mode}
    return Case(library, "calls.over_http", count, arguments, count, scripted_reply(library, workload))


def _calls_on_fake(bench: Bench, library: Library, workload: str, mode: str) -> Case:
    count = bench.size(500 if library is ENDTURN else 60)
    return Case(library, "calls.on_fake", count, {"workload": workload, "mode": mode})


def _cpu(bench: Bench, cases: dict[Any, Case]) -> dict[Any, float]:
    return {key: figures["cpu"] for key, figures in bench.measure(cases).items()}


def on_fake(bench: Bench) -> Iterator[Finding]:
    cpu = _cpu(
        bench, {(w, m, x): _calls_on_fake(bench, x, w, m) for w, m, x in product(STANDARD, MODES, _PAIR)}
    )
    for w, mode in product(STANDARD, MODES):
        ours = f"CPU a call on an in-process fake, {w} {mode}", MILLISECONDS, cpu[w, mode, ENDTURN]
        yield Comparison(*ours, _AGENT, cpu[w, mode, PYDANTIC_AI], at_most(0.1), at_most(0.03))


def over_http(bench: Bench) -> Iterator[Finding]:
    # The faster a library, the more calls it needs for a steady figure.
    counts = {MARVIN: 6, PYDANTIC_AI: 30, MAGENTIC: 40, DSPY: 40, ENDTURN: 300, BAML: 300}
    entrants = {"sync": LIBRARIES, "async": LIBRARIES + FLOORS}
    cases = {
        (w, mode, library): calls(library, bench.size(counts.get(library, 100)), w, mode)
        for w, mode in product(STANDARD, MODES)
        for library in entrants[mode]
    }
    cpu = _cpu(bench, cases)
    for w, mode in product(STANDARD, MODES):
        ours = f"CPU a call over HTTP, {w} {mode}", MILLISECONDS, cpu[w, mode, ENDTURN]
        yield Comparison(*ours, _AGENT, cpu[w, mode, PYDANTIC_AI], at_most(0.3))
        if mode == "async":
            yield Comparison(*ours, "BAML", cpu[w, mode, BAML], at_most(0.9), at_most(0.5))
            yield Comparison(*ours, "instructor", cpu[w, mode, INSTRUCTOR], at_most(0.3))
        else:
            yield Comparison(*ours, "BAML", cpu[w, mode, BAML], at_most(1.25), at_most(0.8))
        values = {library: cpu[w, mode, library] for library in entrants[mode]}
        yield Column(f"CPU a call, {w} {mode}", MILLISECONDS, values, charted=mode == "async" and w != "W3")


def with_tool(bench: Bench) -> Iterator[Finding]:
    count = bench.size(40)
    mock = {"script": [{"tool": "look_up_plan"}, "ok"] * count}
    cases = {
        (mode, library): Case(library, "calls.with_tool", count, {"mode": mode}, 2 * count, mock)
        for mode, library in product(MODES, _PAIR)
    }
    cpu = _cpu(bench, cases)
    for mode in MODES:
        ours = f"CPU a call with a tool, {mode}", MILLISECONDS, cpu[mode, ENDTURN]
        yield Comparison(*ours, _AGENT, cpu[mode, PYDANTIC_AI], at_most(0.35), at_most(0.2))


def _static_first(requests: list[dict[str, Any]]) -> dict[str, float]:
    """The share of requests that equal the first up to their last message, which holds no instructions."""
    heads = [request | {"messages": request["messages"][:-1]} for request in requests]
    instructions = [workload_named(name).instructions for name in STANDARD]
    good = [
        head == heads[0] and not any(text in str(request["messages"][-1]) for text in instructions)
        for head, request in zip(heads, requests, strict=True)
    ]
    return {"static_first": sum(good) / len(good)}


def request_bytes(bench: Bench) -> Iterator[Finding]:
    count = 4  # each of a workload's texts equally often
    cases = {
        (w, library): replace(calls(library, count, w, "async"), inspect=_static_first)
        for w, library in product(STANDARD, LIBRARIES)
    }
    found = bench.measure(cases, rounds=1)
    for w in STANDARD:
        size = {library: found[w, library]["bytes"] for library in LIBRARIES}
        yield Column(f"Request, {w}", BYTES, size, charted=w == "W2")
    share = min(found[w, ENDTURN]["static_first"] for w in STANDARD)
    yield Comparison("Requests with the static part first", PERCENT, share, "all", 1, at_least(1))


def cache_hit(bench: Bench) -> Iterator[Finding]:
    count, cases = bench.size(100), {}
    for mode in MODES:
        cases[mode, "hit"] = Case(ENDTURN, "features.cache_hits", count, {"mode": mode})
        cases[mode, "request"] = calls(ENDTURN, count, "W1", mode)
    cpu = _cpu(bench, cases)
    for mode in MODES:
        ours = f"CPU a cache hit, {mode}", MILLISECONDS, cpu[mode, "hit"]
        yield Comparison(*ours, "a request", cpu[mode, "request"], LESS)


def tracing(bench: Bench) -> Iterator[Finding]:
    cases = {
        "tracing": Case(ENDTURN, "features.idle_tracing", bench.size(20_000)),
        "call": _calls_on_fake(bench, ENDTURN, "W1", "async"),
    }
    cpu = _cpu(bench, cases)
    ours = "CPU a call in tracing code, with no tracer", MICROSECONDS, cpu["tracing"]
    yield Comparison(*ours, "a call on the fake", cpu["call"], at_most(0.02))
