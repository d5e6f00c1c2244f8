"""The harness's end of a child process."""

import json
import select
import subprocess
from typing import Any

from benchmarks.environments import Environments, Library


class Failure(Exception):
    """A case gave no figure that can be trusted."""


class Process:
    def __init__(self, environments: Environments, library: Library, *arguments: str) -> None:
        self._popen = subprocess.Popen(
            [environments.python(library), *arguments],
            cwd=environments.scratch,
            env=environments.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def send(self, order: dict[str, Any]) -> None:
        print(json.dumps(order), file=self._popen.stdin, flush=True)

    def receive(self, seconds: float) -> dict[str, float]:
        assert self._popen.stdout
        if not select.select([self._popen.stdout], [], [], seconds)[0]:
            raise Failure(f"did not finish in {seconds:g} s")
        reply = json.loads(self._popen.stdout.readline() or '{"error": "an exit"}')
        if "error" in reply:
            raise Failure(f"stopped with {reply['error']}")
        return reply

    def close(self) -> None:
        with self._popen:
            self._popen.kill()
