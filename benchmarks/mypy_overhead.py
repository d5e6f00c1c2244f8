"""What the mypy plugin adds to a run, on a generated project.

    python benchmarks/mypy_overhead.py [--functions 1000] [--rounds 3] [--instructions]

It reports the least CPU time of several interleaved rounds. That is noisy on a busy machine, so with
`--instructions` valgrind counts the runs that have a cache. A run with no cache is too long for that.
"""

from __future__ import annotations

import argparse
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

FUNCTIONS_A_MODULE = 50
HEADER = """
from typing import Literal
from pydantic import BaseModel
from endturn import Task, ask, classify, task
"""
# Five task functions that between them use every feature of the plugin. Plain mypy accepts the bodies
# too, so that neither side spends its time on printing errors.
GROUP = '''
class Address{n}(BaseModel):
    city: str
class Person{n}(BaseModel):
    name: str
    homes: list[Address{n}]
def positive{n}(count: int) -> int:
    return count
@task
def find{n}(text: str) -> Person{n}:
    """Find the person in {{text}}."""
    ask()
@task(retries=1)
async def greet{n}(person: Person{n}) -> str:
    """Greet {{person.name}}."""
    ask()
@task(result_validator=positive{n})
def count{n}(texts: list[str]) -> int:
    """Count the people."""
    ask()
@task(allow_skip=True)
def pick{n}(text: str) -> Literal["a", "b"]:
    """Pick a team."""
    ask()
@task
def places{n}(text: str) -> list[Address{n}]:
    """List the places."""
    ask()
def use{n}(rows: list[str]) -> None:
    count{n}.task([greet{n}.task(find{n}.task("x").ref).ref, "y"]).run()
    pick{n}.map(rows)
    places{n}(classify("x", ["a", "b"]))
    Task("x", Person{n}).run()
'''
CONFIGURATIONS = {"plain": "", "plugin": "plugins = endturn_mypy"}

Prepare = Callable[[Path, str], None]
Cost = Callable[[Path, str], float]


def generate(folder: Path, functions: int) -> None:
    (folder / "project").mkdir(parents=True)
    groups = [GROUP.format(n=n) for n in range(functions // 5)]
    step = FUNCTIONS_A_MODULE // 5
    for start in range(0, len(groups), step):
        (folder / "project" / f"tasks_{start}.py").write_text(HEADER + "".join(groups[start : start + step]))
    for name, setting in CONFIGURATIONS.items():
        # An editable install is no site-package, so mypy would report on the library as well.
        library = "[mypy-endturn.*,endturn_typing.*]\nfollow_imports = silent"
        (folder / f"{name}.ini").write_text(
            f"[mypy]\nstrict = True\ncache_dir = {name}\n{setting}\n{library}"
        )


def check(folder: Path, configuration: str, launcher: Sequence[str] = ()) -> str:
    command = [*launcher, sys.executable, "-m", "mypy", "--config-file", f"{configuration}.ini", "project"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"mypy failed, so its cost means nothing:\n{done.stdout}{done.stderr}")
    return done.stderr


def cpu_seconds(folder: Path, configuration: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    check(folder, configuration)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def billion_instructions(folder: Path, configuration: str) -> float:
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    count = re.findall(r"refs: +([\d,]+)", check(folder, configuration, counter))[-1]
    return int(count.replace(",", "")) / 1e9


def cold(folder: Path, configuration: str) -> None:
    shutil.rmtree(folder / configuration, ignore_errors=True)


def warm(folder: Path, configuration: str) -> None:
    check(folder, configuration)


def all_edited(folder: Path, configuration: str) -> None:
    """The libraries come from the cache, so they do not dilute the plugin's share."""
    warm(folder, configuration)
    for file in (folder / "project").iterdir():
        file.write_text(file.read_text() + "\n")


def measure(folder: Path, prepare: Prepare, cost: Cost, configuration: str) -> float:
    prepare(folder, configuration)
    return cost(folder, configuration)


def compare(folder: Path, prepare: Prepare, cost: Cost, rounds: int) -> None:
    costs = [[measure(folder, prepare, cost, name) for name in CONFIGURATIONS] for _ in range(rounds)]
    plain, plugin = map(min, zip(*costs, strict=True))
    figures = f"{plain:8.2f}{plugin:8.2f}{plugin / plain - 1:+8.1%}"
    print(f"{prepare.__name__:<11}{cost.__name__:<21}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--instructions", action="store_true", help="count with valgrind: slow, but steady")
    arguments = parser.parse_args()
    cached_cost, cached_rounds = cpu_seconds, arguments.rounds
    if arguments.instructions:
        cached_cost, cached_rounds = billion_instructions, 1

    with tempfile.TemporaryDirectory() as temporary:
        folder, larger = Path(temporary, "whole"), Path(temporary, "larger")
        generate(folder, arguments.functions)
        print(f"{arguments.functions} task functions: plain, plugin, difference")
        compare(folder, cold, cpu_seconds, arguments.rounds)
        compare(folder, warm, cached_cost, cached_rounds)
        compare(folder, all_edited, cached_cost, cached_rounds)

        generate(larger, arguments.functions * 10)
        shutil.copytree(folder / "plugin", larger / "plugin")
        usual, tenfold = (measure(each, all_edited, cpu_seconds, "plugin") for each in (folder, larger))
        print(f"ten times the functions, all edited: {tenfold:.2f} s, {tenfold / usual:.1f} times as much")


if __name__ == "__main__":
    main()
