"""What the mypy plugin adds to a run, on a generated project.

    python benchmarks/mypy_overhead.py [--functions 1000] [--rounds 5]

It reports CPU time, the least of several interleaved rounds, which other work on the machine moves little.
"""

from __future__ import annotations

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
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


def cpu_seconds(folder: Path, configuration: str) -> float:
    command = [sys.executable, "-m", "mypy", "--config-file", f"{configuration}.ini", "project"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise SystemExit(f"mypy failed, so its time means nothing:\n{done.stdout}{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cold(folder: Path, configuration: str) -> float:
    shutil.rmtree(folder / configuration, ignore_errors=True)
    return cpu_seconds(folder, configuration)


def all_edited(folder: Path, configuration: str) -> float:
    """The libraries come from the cache, so nothing dilutes the plugin's share."""
    for file in (folder / "project").iterdir():
        file.write_text(file.read_text() + "\n")
    return cpu_seconds(folder, configuration)


def warm(folder: Path, configuration: str) -> float:
    cpu_seconds(folder, configuration)
    return min(cpu_seconds(folder, configuration) for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "whole")
        generate(folder, arguments.functions)
        print(f"{arguments.functions} task functions, CPU seconds")
        for measure in (cold, warm, all_edited):
            rounds = [[measure(folder, name) for name in CONFIGURATIONS] for _ in range(arguments.rounds)]
            plain, plugin = map(min, zip(*rounds, strict=True))
            print(
                f"{measure.__name__:<11}{plain:7.2f} plain{plugin:7.2f} plugin{plugin / plain - 1:+8.1%}",
                flush=True,
            )

        larger = Path(temporary, "larger")
        generate(larger, arguments.functions * 10)
        shutil.copytree(folder / "plugin", larger / "plugin")
        tenfold = all_edited(larger, "plugin")
        print(f"ten times the functions, all edited: {tenfold:.2f}, {tenfold / plugin:.1f} times as long")


if __name__ == "__main__":
    main()
