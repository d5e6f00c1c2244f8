"""The mock server, in a process of its own so that its CPU is charged to no library."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from benchmarks.environments import ROOT

_KEPT = 8  # request bodies, some of which are a megabyte


@dataclass
class Server:
    base_url: str

    def reset(self, config: dict[str, Any]) -> None:
        self._control("reset", json.dumps({"keep": _KEPT, **config}))

    def stats(self) -> dict[str, int]:
        return self._control("stats")

    def requests(self) -> list[dict[str, Any]]:
        return [json.loads(record["body"]) for record in self._control("records")]

    def _control(self, action: str, body: str | None = None) -> Any:
        with closing(HTTPConnection(urlsplit(self.base_url).netloc, timeout=60)) as connection:
            connection.request("POST" if body else "GET", f"/_mock/{action}", body)
            return json.load(connection.getresponse())


@contextmanager
def running_server() -> Iterator[Server]:
    command = [sys.executable, "-m", "tests.mock_openai"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(process.stdout.readline().strip())
        finally:
            process.kill()
