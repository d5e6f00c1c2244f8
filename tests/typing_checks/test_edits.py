"""An edit to a module that the task's module does not import still changes the verdict."""

import os
from contextlib import nullcontext

import pytest

from tests.typing_checks.checkers import configure, daemon, mypy

FILES = {
    "app.py": """
from endturn import Task, task
from outer import Order

@task
def order(earlier: Order) -> Order:
    '''Like the one for {earlier.customer.name}.'''

def in_function() -> None:
    Task("x", Order)
""",
    "outer.py": """
from pydantic import BaseModel
from middle import Customer

class Order(BaseModel):
    customer: Customer
""",
    "middle.py": """
from dataclasses import dataclass
import inner

@dataclass
class Customer(inner.Person):
    age: int
""",
    "inner.py": """
from dataclasses import dataclass
from typing import TypedDict
import innermost

@dataclass
class Person:
    name: str

class Address(TypedDict):
    lines: innermost.Lines
""",
    "innermost.py": "Lines = list[str]\n",
}
SCHEMA = [(6, "task-schema"), (10, "task-schema")]
EDITS = [
    ("middle.py", "age: int", "age: memoryview", SCHEMA),
    ("middle.py", "age: memoryview", "age: int", []),
    ("inner.py", "name: str", "title: str", [(6, "task-prompt")]),
    ("inner.py", "title: str", "name: str", []),
    # This brings in a class and an alias that the first run never saw.
    ("middle.py", "age: int", "home: inner.Address", []),
    ("innermost.py", "list[str]", "list[slice]", SCHEMA),
    ("inner.py", "innermost.Lines", "str", []),
    ("inner.py", "lines: str", "lines: range", SCHEMA),
]


@pytest.mark.parametrize("mode", ["warm", "daemon", pytest.param("parallel", marks=pytest.mark.slow)])
def test_each_edit_changes_the_verdict(mode, tmp_path):
    configure(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    flags = ["-n", "2"] if mode == "parallel" else []

    with daemon(tmp_path) if mode == "daemon" else nullcontext(lambda: mypy(tmp_path, *flags, ".")) as check:
        assert check() == []
        for step, (name, old, new, expected) in enumerate(EDITS, 1):
            file = tmp_path / name
            file.write_text(file.read_text().replace(old, new))
            later = file.stat().st_mtime + 2 * step  # mypy trusts an equal size within the same second
            os.utime(file, (later, later))
            found = sorted(message[:3] for message in check())
            assert found == [("app.py", *each) for each in expected], f"after {name}: {new}"
