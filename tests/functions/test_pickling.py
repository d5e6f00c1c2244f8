"""Task functions in other processes."""

import copy

import cloudpickle
import pytest

from endturn import task
from tests.fakes import python

SCRIPT = '''
from __future__ import annotations

import subprocess, sys, threading
from dataclasses import dataclass
from typing import Literal

import cloudpickle
from pydantic import BaseModel

from endturn import ask, task

unrelated = threading.Lock()
Team = Literal["billing"]


@dataclass
class Verdict:
    team: Team


@task(retries=1)
def route(text: str) -> Verdict:
    """Route {text}."""
    ...


@task
def count(n: int) -> int:
    return 0 if n == 0 else 1 + count(n - 1)


class Desk(BaseModel):
    name: str

    @task
    def sign(self, text: str) -> str:
        """Sign as {self.name}."""
        ...


def make_local():
    class Reply(BaseModel):
        size: int

    @task
    def local(text: str) -> Reply: ...

    return local


def job():
    print(route("x").team, count(2), route.with_options(retries=5).task("x").spec.settings.retries)
    print(Desk(name="Ann").sign.preview("x").prompt.count("Sign as Ann."), type(local("x")).__name__)


local = make_local()
route("warm")
for sent in (job, route, count):
    run = "import pickle, sys; it = pickle.load(sys.stdin.buffer); "
    run += "it()" if sent is job else "print(it)"
    subprocess.run([sys.executable, "-c", run], input=cloudpickle.dumps(sent), check=True)
'''


@pytest.mark.slow
def test_cloudpickle_sends_task_functions_of_the_main_script_by_value(server):
    done = python(SCRIPT)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "billing 2 5",
        "1 Reply",
        "<task function route>",
        "<task function count>",
    ]


@task
def importable(text: str) -> str: ...


def test_one_that_can_be_imported_goes_by_name_and_copies_are_itself():
    assert cloudpickle.loads(cloudpickle.dumps(importable)) is importable
    assert copy.copy(importable) is importable
    assert copy.deepcopy([importable])[0] is importable
