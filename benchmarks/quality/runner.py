"""Asks one library for the rows that have no answer yet. Run as a module, it does so for a peer."""

import os
import pickle
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from benchmarks.quality.clients import Client, Target
from benchmarks.quality.results import Result, ResultFile
from benchmarks.quality.suite import Suite


class Job(NamedTuple):
    """One library on one suite."""

    library: str
    target: Target
    suite: Suite
    file: ResultFile

    def remaining(self) -> list[str]:
        """The texts that have no result yet."""
        done = self.file.read()
        return [row.text for row in self.suite.rows if row.text not in done]


def run(jobs: Iterable[Job]) -> None:
    for job in jobs:
        texts = job.remaining()
        job.target.require_alive()
        print(f"{job.library} on {job.suite.name}: {len(texts)} rows", file=sys.stderr)
        module = import_module(f"benchmarks.quality.clients.with_{job.library}")
        client = module.client(job.suite, job.target)
        for text in texts:
            result = _ask(client, text)
            if result.error:
                job.target.require_alive()  # a server that has gone is not the library's mistake
            job.file.add(result)


def _ask(client: Client, text: str) -> Result:
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        result = client(text)
    except Exception as error:
        result = Result(text, error=f"{type(error).__name__}: {error}"[:2000])
    return replace(result, seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)


if __name__ == "__main__":
    run(pickle.load(sys.stdin.buffer))
    os._exit(0)  # some libraries leave threads that would keep the process alive
