"""Running cases in interleaved rounds."""

import math
import sys
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

from benchmarks.environments import ENDTURN, Environments, Library
from benchmarks.process import Failure, Process
from benchmarks.server import Server

K = TypeVar("K", bound=Hashable)

ROUNDS = 5
_PER_UNIT = ("wall", "cpu", "bytes")
# Nothing is imported before the clocks start that the library would otherwise have to import.
_SCRIPT = """
import time
wall, cpu = time.perf_counter(), time.process_time()
{script}
print('{{"wall": %f, "cpu": %f}}' % (time.perf_counter() - wall, time.process_time() - cpu), flush=True)
"""
_PROFILED = "from benchmarks.profiling import Profiler\nwith Profiler().printing(): exec({script!r})"


@dataclass
class Case:
    library: Library
    probe: str = ""
    """A function in `benchmarks.probes`, as `module.name`. It gets the library, `count` and `arguments`."""
    count: int = 1
    """Calls, rows or items. Times and bytes are divided by it."""
    arguments: dict[str, Any] = field(default_factory=dict)
    requests: int = 0
    """How many the server must accept."""
    mock: dict[str, Any] = field(default_factory=dict)
    script: str = ""
    """In place of a probe: code to time in a new interpreter."""
    own_process: bool = False
    seconds_allowed: float = 300
    inspect: Callable[[list[dict[str, Any]]], dict[str, float]] | None = None
    """Takes further figures from the requests that the server kept."""


class Figures(dict[str, float]):
    """A case's medians. What was not measured is NaN, and so is anything computed from it."""

    def __missing__(self, name: str) -> float:
        return math.nan


class RealModels(NamedTuple):
    """What the embedded rows need."""

    embedded: str | None
    llama_url: str | None
    labelled_csv: Path | None


@dataclass
class Bench:
    environments: Environments
    server: Server
    real_models: RealModels
    quick: bool = False
    alone: bool = False
    profile: bool = False
    failures: list[str] = field(default_factory=list)
    _residents: dict[Library, Process] = field(default_factory=dict)

    def size(self, full: int) -> int:
        """A smoke run is at a twentieth of the size."""
        return max(full // 20, 1) if self.quick else full

    def measure(self, cases: Mapping[K, Case], rounds: int = ROUNDS) -> dict[K, Figures]:
        samples: dict[K, list[dict[str, float]]] = {
            key: [] for key, case in cases.items() if case.library is ENDTURN or not self.alone
        }
        cold = (
            set() if self.quick or self.profile else {case.library for case in cases.values() if case.script}
        )
        for number in range(min(rounds, 1) if self.quick or self.profile else rounds):
            # Back and forth, so that a machine that drifts favours no one.
            for key in list(samples)[:: -1 if number % 2 else 1]:
                case = cases[key]
                try:
                    if case.script and case.library in cold:
                        cold.remove(case.library)
                        self._run_script(case)  # unmeasured: it writes the bytecode and warms the file cache
                    samples[key].append(self._sample(case))
                except Failure as failure:
                    self._give_up(case, failure)
                    del samples[key]
        return {key: _medians(samples.get(key, [])) for key in cases}

    def _give_up(self, case: Case, failure: Failure) -> None:
        message = f"{case.library.title}, `{_describe(case)}`: {failure}"
        if case.library is ENDTURN:
            raise Failure(message)
        print(message, file=sys.stderr)
        self.failures.append(message)
        self._dismiss(case.library)

    def _sample(self, case: Case) -> dict[str, float]:
        if self.profile:
            print(f"\n==== {_describe(case)} ====", file=sys.stderr)
        sample = self._run_script(case) if case.script else self._run_probe(case)
        stats = self.server.stats()
        if (made := stats["requests"] - stats["rejected"]) != case.requests:
            raise Failure(f"made {made} requests, not {case.requests}")
        sample["rejected"] = stats["rejected"]
        sample["bytes"] = stats["request_bytes"]
        sample |= {name: sample[name] / case.count for name in _PER_UNIT}
        return sample | (case.inspect(self.server.requests()) if case.inspect else {})

    def _run_script(self, case: Case) -> dict[str, float]:
        self.server.reset(case.mock)
        script = _PROFILED.format(script=case.script) if self.profile else case.script
        with closing(
            Process(self.environments, case.library, "-c", _SCRIPT.format(script=script))
        ) as process:
            return process.receive(case.seconds_allowed)

    def _run_probe(self, case: Case) -> dict[str, float]:
        if case.own_process:
            self._dismiss(case.library)
        if case.library not in self._residents:
            command = ["-m", "benchmarks.child", *["--profile"] * self.profile]
            self._residents[case.library] = Process(self.environments, case.library, *command)
        process = self._residents[case.library]
        prepare = {"probe": case.probe, "library": case.library.name, "count": case.count, **case.arguments}
        for order in (prepare, {}):
            self.server.reset(case.mock)
            process.send(order)
            sample = process.receive(case.seconds_allowed)
        if case.own_process:
            self._dismiss(case.library)
        return sample

    def _dismiss(self, library: Library) -> None:
        if process := self._residents.pop(library, None):
            process.close()

    def close(self) -> None:
        for library in list(self._residents):
            self._dismiss(library)


def _describe(case: Case) -> str:
    short = [f"{name}={value}" for name, value in case.arguments.items() if not isinstance(value, list)]
    return case.script or " ".join([case.probe, f"count={case.count}", *short])


def _medians(samples: list[dict[str, float]]) -> Figures:
    return Figures({name: median(s[name] for s in samples) for name in samples[0]} if samples else {})
