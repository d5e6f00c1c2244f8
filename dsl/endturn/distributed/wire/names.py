"""Names by which another process finds the same module or class. Finding one imports nothing."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any


def importable_name(module: str) -> str:
    """A script is `__main__` to itself, and has its file's name on the workers that import it."""
    if module not in ("__main__", "__mp_main__"):
        return module
    main = sys.modules[module]
    if spec := getattr(main, "__spec__", None):
        return str(spec.name)
    return Path(getattr(main, "__file__", None) or module).stem


def name_of(thing: Any) -> str:
    # `Page[Item]` takes the module that first wrote it, which need not be the same in every process.
    if origin := getattr(thing, "__pydantic_generic_metadata__", {}).get("origin"):
        return f"{name_of(origin)}[{thing.__name__.partition('[')[2]}"
    return f"{importable_name(thing.__module__)}:{thing.__qualname__}"


def name_of_class(kind: type) -> str | None:
    """The name that `find_class` finds it by, if there is one."""
    if find_class(name := name_of(kind)) is kind:
        return name
    # Some classes go by another name than their variable's, as pydantic-ai's HTTP errors do.
    variables = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    variable = next((key for key, value in list(variables.items()) if value is kind), None)
    return variable and f"{importable_name(kind.__module__)}:{variable}"


def find_class(name: str) -> type | None:
    module, _, path = name.partition(":")
    plain, bracket, _ = path.partition("[")
    found: Any = sys.modules.get("__main__" if module == importable_name("__main__") else module)
    for step in plain.split("."):
        found = getattr(found, "__dict__", {}).get(step)
    if not isinstance(found, type):
        return None
    if bracket:  # pydantic makes `Page[Item]` a subclass of `Page`
        filled_in: list[type] = found.__subclasses__()
        return next((each for each in filled_in if name_of(each) == name), None)
    return found
