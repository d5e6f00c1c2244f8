"""One module a library, each using it as its own documentation advises.

A module has `function(workload)` and `async_function(workload)`, which return a function from text to
an answer. It may also have `mapper`, `join` and `result_type`, where the library has its own way.
"""

from importlib import import_module
from types import ModuleType


def load(library: str) -> ModuleType:
    return import_module(f"{__name__}.with_{library}")
