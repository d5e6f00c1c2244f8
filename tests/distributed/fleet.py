"""Real worker processes for tests."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]
APP = "tests.distributed.app"


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def words(count):
    return [f"w{number}" for number in range(count)]


def rows_of(expected):
    """What makes the mock server answer with these words."""
    return [f"ECHO:{word}" for word in expected]


def times_asked(server):
    return Counter(word for record in server.records for word in re.findall(r"ECHO:(\w+)", record["body"]))


class Process(subprocess.Popen):
    def __init__(self, arguments, log, **options):
        self._log = log
        with log.open("w") as output:
            super().__init__([sys.executable, *arguments], stdout=output, stderr=output, **options)

    @property
    def log(self):
        return self._log.read_text()

    def until_logged(self, text):
        until(lambda: text in self.log or self.poll() is not None)
        assert text in self.log, self.log
        return self


class Fleet:
    """A database, and processes that are all killed at the end."""

    def __init__(self, url, folder, server):
        self.url, self.folder, self._processes = url, folder, []
        self._environment = {
            "OPENAI_BASE_URL": server.base_url,
            "OPENAI_API_KEY": "test-key",
            "ENDTURN_MODEL": "openai-chat:mock",
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)]),
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def python(self, *arguments, **environment):
        log = self.folder / f"{len(self._processes)}.log"
        process = Process(arguments, log, cwd=self.folder, env=os.environ | self._environment | environment)
        self._processes.append(process)
        return process

    def start(self, count=1, *options, module=APP, **environment):
        command = ["-m", "endturn.worker", "--database", self.url, *options, module]
        started = [self.python(*command, **environment) for _ in range(count)]
        return [worker.until_logged("is ready") for worker in started]

    def sql(self, statement):
        with psycopg.connect(self.url) as connection:
            return connection.execute(statement).fetchall()

    def statuses(self):
        return Counter(status for (status,) in self.sql("SELECT status FROM endturn_queue.workflow_status"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
