"""Task functions by the name and fingerprint that callers and workers agree on."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from types import ModuleType
from typing import Any

from pydantic_core import to_json

from endturn.distributed.postgres import FORMAT
from endturn.distributed.wire.fingerprint import code_behind
from endturn.distributed.wire.names import name_of
from endturn.functions.definition import Definition
from endturn.functions.function import TaskFunction
from endturn.options import Layer


@dataclass(frozen=True)
class Entry:
    """A task function as callers and workers know it."""

    name: str
    fingerprint: str
    definition: Definition
    layer: Layer
    """The decorator's options. They never travel: each process has its own."""


@lru_cache(maxsize=1024)
def entry_of(definition: Definition) -> Entry:
    """Raises `TaskDefinitionError` for a function that no worker could import."""
    found = _find(definition)
    if found is None:
        raise definition.refusal(
            "it cannot run on workers, which find a task function by importing it. "
            "Define it at the top level of a module."
        )
    module, top_name, function = found
    try:
        code = code_behind(module, top_name)
    except OSError:
        raise definition.refusal(
            "it cannot run on workers, since it has no source file to compare with theirs. "
            "Define it in a .py file."
        ) from None
    layer = function.layers[0]
    computed = [definition.instructions, definition.result_type.schema(), _shaping(layer)]
    digest = sha256(to_json([FORMAT, code, computed], fallback=lambda value: type(value).__name__))
    return Entry(name_of(definition.inner), digest.hexdigest()[:16], definition, layer)


def _find(definition: Definition) -> tuple[ModuleType, str, TaskFunction] | None:
    """The module that defines a task function, the top-level name that holds it there, and itself."""
    if module := sys.modules.get(definition.inner.__module__):
        for name, function in _functions_in(module):
            if function.definition is definition:
                return module, name, function
    return None


def _shaping(layer: Mapping[str, Any]) -> list[Any]:
    """The options that the same source may compute differently. Keys and paths are free to differ."""
    settings = layer.get("model_settings", {})
    return [
        _model_names(layer.get("model")),
        sorted((key, value) for key, value in settings.items() if key != "extra_headers"),
    ]


def _model_names(model: object) -> object:
    if isinstance(model, tuple):
        return list(map(_model_names, model))
    return getattr(model, "model_name", model)


def _functions_in(owner: Any) -> Iterator[tuple[str, TaskFunction]]:
    """Each with the name, in `owner`, of itself or of the class that holds it."""
    prefix = f"{owner.__qualname__}." if isinstance(owner, type) else ""
    for name, value in list(vars(owner).items()):
        value = value.__func__ if type(value) is staticmethod else value
        if isinstance(value, TaskFunction):
            yield name, value
        elif issubclass(type(value), type) and value.__qualname__ == prefix + name:
            yield from ((name, function) for _, function in _functions_in(value))
        elif inspect.isfunction(value):  # another decorator may stand above `@task`
            inner = inspect.unwrap(value, stop=lambda each: isinstance(each, TaskFunction))
            if isinstance(inner, TaskFunction):
                yield name, inner


class Registry:
    """What one worker can run: the task functions that its modules define or import."""

    def __init__(self, modules: Iterable[ModuleType]) -> None:
        definitions = (function.definition for module in modules for _, function in _functions_in(module))
        # No caller can name a function that its own module does not hold.
        entries = [entry_of(each) for each in definitions if _find(each)]
        self.entries = {(entry.name, entry.fingerprint): entry for entry in entries}

    @property
    def fingerprints(self) -> dict[str, list[str]]:
        """By name. `task(function, ...)` can make several task functions of one function."""
        listed: dict[str, list[str]] = {}
        for name, fingerprint in self.entries:
            listed.setdefault(name, []).append(fingerprint)
        return listed


def mismatch(worker: str, fingerprints: Mapping[str, list[str]], name: str, fingerprint: str) -> str | None:
    """Why a worker cannot run a function, if it cannot."""
    if name not in fingerprints:
        return (
            f"The worker {worker} has no task function {name}. "
            f"Start every worker of the queue with the module {name.partition(':')[0]}."
        )
    if fingerprint not in fingerprints[name]:
        return (
            f"The code of {name} differs between this process and the worker {worker}. "
            "Restart the workers with the same code, or give the new code a queue of its own."
        )
    return None
