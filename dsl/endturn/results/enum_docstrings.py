"""The docstrings of enum members, which Python keeps only in the source."""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from itertools import pairwise


def member_docstring(label: object) -> str | None:
    """The string under an enum member's assignment, or its own `__doc__`."""
    if not isinstance(label, Enum):
        return None
    return vars(label).get("__doc__") or _docstrings(type(label)).get(label.name)


@lru_cache(maxsize=256)
def _docstrings(cls: type[Enum]) -> dict[str, str]:
    for source in _sources(cls):
        with suppress(SyntaxError, ValueError):
            classes = [node for node in ast.walk(ast.parse(source)) if _defines(node, cls)]
            if classes:
                return _strings_under_assignments(classes[-1])
    return {}


def _sources(cls: type) -> Iterator[str]:
    """Code that may define a class: its own, or else a notebook's cells, the latest first."""
    with suppress(OSError, TypeError, SyntaxError):
        yield textwrap.dedent(inspect.getsource(cls))
    if cls.__module__ != "__main__":
        return
    # IPython lists its cells in `In`. Other notebooks leave theirs with `linecache`, for tracebacks.
    entries = [entry for entry in list(linecache.cache.values()) if len(entry) == 4]
    cells = ["".join(lines) for _, modified, lines, _ in entries if modified is None]
    history = getattr(sys.modules["__main__"], "In", None)
    if isinstance(history, list):
        cells += history
    yield from (cell for cell in reversed(cells) if isinstance(cell, str) and f"class {cls.__name__}" in cell)


def _defines(node: ast.AST, cls: type[Enum]) -> bool:
    if not isinstance(node, ast.ClassDef) or node.name != cls.__name__:
        return False
    assigned = {name for name in map(_assigned_name, node.body) if name and not name.startswith("_")}
    return cls.__module__ != "__main__" or assigned >= {name for name in cls.__members__ if name[0] != "_"}


def _assigned_name(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _strings_under_assignments(definition: ast.AST) -> dict[str, str]:
    found = {}
    for statement, following in pairwise(getattr(definition, "body", ())):
        match _assigned_name(statement), following:
            case str(name), ast.Expr(ast.Constant(str(text))):
                found[name] = text
    return found
