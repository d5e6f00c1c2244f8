"""What a new process pays."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Case
from benchmarks.environments import BAML, ENDTURN, LIBRARIES, PYDANTIC_AI, Library
from benchmarks.findings import LESS, MILLISECONDS, SECONDS, Column, Comparison, Finding, Growth, at_most
from benchmarks.libraries.dspy_reply import scripted_reply

_HEAD = """
from dataclasses import dataclass
from typing import Literal

from endturn import task

@dataclass
class Contact:
    name: str
    email: str | None
"""
_FUNCTION = '''
@task
def question_{number}(text: str, language: str = "English") -> {result_type}:
    """Answer question {number} of the checklist about this text."""
'''
_RESULT_TYPES = ('Literal["yes", "no", "unclear"]', "str", "list[Contact]", "int | None")


def imports(bench: Bench) -> Iterator[Finding]:
    functions = (
        _FUNCTION.format(number=n, result_type=_RESULT_TYPES[n % len(_RESULT_TYPES)]) for n in range(100)
    )
    (bench.environments.scratch / "hundred_functions.py").write_text(_HEAD + "".join(functions))
    found = bench.measure(
        {each: Case(each, script=each.import_line or "import hundred_functions") for each in LIBRARIES}
    )
    wall = {library: figures["wall"] for library, figures in found.items()}
    ours = "Import and decorate 100 functions", MILLISECONDS, wall[ENDTURN]
    yield Comparison(*ours, "pydantic-ai's import", wall[PYDANTIC_AI], must=at_most(0.2))
    yield Comparison(*ours, "BAML's import", wall[BAML], aim=LESS)
    yield Column("Import", SECONDS, wall, charted=True)


def _first_call(library: Library, workload: str) -> Case:
    script = f"from benchmarks.probes.calls import first_call; first_call({library.name!r}, {workload!r})"
    return Case(library, script=script, requests=1, mock=scripted_reply(library, workload))


def first_call(bench: Bench) -> Iterator[Finding]:
    sizes = (20, 200)
    cases = {(library, "W2"): _first_call(library, "W2") for library in LIBRARIES}
    for library in (ENDTURN, PYDANTIC_AI):
        cases |= {(library, size): _first_call(library, f"fields:{size}") for size in sizes}
    wall = {key: figures["wall"] for key, figures in bench.measure(cases, rounds=3).items()}
    first = "Import and first call", SECONDS, wall[ENDTURN, "W2"]
    yield Comparison(*first, "pydantic-ai", wall[PYDANTIC_AI, "W2"], at_most(1.1), at_most(0.9))
    yield Column("Import and first call, W2", SECONDS, {each: wall[each, "W2"] for each in LIBRARIES}, True)
    ours, theirs = (tuple(wall[library, size] for size in sizes) for library in (ENDTURN, PYDANTIC_AI))
    yield Growth("Import and first call, by fields in the result", sizes, SECONDS, ours, theirs)
