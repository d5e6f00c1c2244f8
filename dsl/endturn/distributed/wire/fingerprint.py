"""The statements of an application that a name depends on."""

from __future__ import annotations

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from endturn.distributed.wire.names import importable_name

_Mention = tuple[ModuleType, tuple[str, ...]]
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def code_behind(module: ModuleType, name: str) -> list[str]:
    """The top-level statements that define `name`, and all that they mention, without layout or comments.

    Statements, not values: a constant read from the environment may differ between machines.
    Raises `OSError` if the module has no source.
    """
    found: dict[ast.stmt, str] = {}
    pending: list[_Mention] = [(module, (name,))]
    seen: set[_Mention] = set()
    while pending:
        here, path = step = pending.pop()
        if step in seen or not _is_same_application(here, module):
            continue
        seen.add(step)
        try:
            bindings = _bindings(here)
        except OSError:
            if here is module:
                raise
            bindings = {}  # compiled, or an empty `__init__.py`
        if isinstance(inner := vars(here).get(path[0]), ModuleType):
            if path[1:]:
                pending.append((inner, path[1:]))
            continue
        for statement in bindings.get(path[0]) or bindings.get("*", []):
            if isinstance(statement, ast.ImportFrom):
                pending += _imported(here, statement, path[0])
            elif statement not in found:
                found[statement] = repr(_shape(statement))
                pending += [(here, each) for each in _mentions(statement)]
    return sorted(found.values())


def _is_same_application(other: ModuleType, module: ModuleType) -> bool:
    """In the same package, or beside it in a folder that is not for installed libraries."""
    packages = [importable_name(each.__name__).partition(".")[0] for each in (other, module)]
    if packages[0] == packages[1]:
        return True
    root = _root_of(module)
    return root is not None and root == _root_of(other) and not root.name.endswith("-packages")


def _root_of(module: ModuleType) -> Path | None:
    """The folder on `sys.path` that a module was found under."""
    file = getattr(module, "__file__", None)
    location = Path(next(iter(getattr(module, "__path__", ())), file) or "")
    depth = importable_name(module.__name__).count(".")
    return location.resolve().parents[depth] if location.name else None


@lru_cache(maxsize=256)
def _bindings(module: ModuleType) -> dict[str, list[ast.stmt]]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (TypeError, SyntaxError) as error:
        raise OSError(error) from None
    bindings = defaultdict(list)
    for statement in tree.body:
        if not (isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"):
            for name, binder in _bound_by(statement, statement):
                bindings[name].append(binder)
    return dict(bindings)


def _bound_by(node: ast.AST, statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    if isinstance(node, _SCOPES):
        yield node.name, statement
    elif isinstance(node, ast.ImportFrom):
        yield from ((alias.asname or alias.name, node) for alias in node.names)
    elif isinstance(getattr(node, "ctx", None), ast.Store) and (path := _path_of(node)):
        yield path[0], statement  # `TABLE["a"] = 1` is part of what TABLE is
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        if len(path := _path_of(node.value.func)) > 1:
            yield path[0], statement  # and so is `TABLE.update(...)`
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child, statement)


def _imported(here: ModuleType, statement: ast.ImportFrom, name: str) -> list[_Mention]:
    source = sys.modules.get(resolve_name("." * statement.level + (statement.module or ""), here.__package__))
    original = next((alias.name for alias in statement.names if alias.asname == name), name)
    return [(source, (original,))] if source else []


def _path_of(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (before := _path_of(node.value)):
        return (*before, node.attr)
    return _path_of(node.value) if isinstance(node, ast.Subscript) else ()


def _mentions(statement: ast.stmt) -> Iterator[tuple[str, ...]]:
    for node in ast.walk(statement):
        if path := _path_of(node):
            yield path
        for annotation in (getattr(node, "annotation", None), getattr(node, "returns", None)):
            for part in ast.walk(annotation) if annotation else ():
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield tuple(part.value.split("."))  # a forward reference


def _shape(node: Any) -> Any:
    """Unlike `ast.dump`, it leaves out the empty fields that each Python version adds."""
    if isinstance(node, list):
        return [_shape(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, value) for name, value in ast.iter_fields(node) if value is not None and value != [])
    return type(node).__name__, [(name, _shape(value)) for name, value in fields]
