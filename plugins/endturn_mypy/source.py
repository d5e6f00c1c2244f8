"""What mypy drops from a file and the plugin needs: `Annotated` metadata, `if TYPE_CHECKING:`, bodies."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from mypy.checker import TypeChecker

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Place(NamedTuple):
    """Where a type is written."""

    module: str
    within: str | int
    """An alias's name, `Class.field`, or the line of a `def` or of an argument."""


class Source:
    """A module's text, parsed only if a question about it needs that."""

    def __init__(self, text: bytes) -> None:
        self._text = text

    def parts_at(self, within: str | int) -> list[ast.AST]:
        """Every node of the type that is written at a `Place` in this module."""
        return [part for annotation in self._annotations.get(within, ()) for part in _parts(annotation)]

    def bases_of(self, name: str) -> list[ast.expr]:
        """The bases of a class. mypy forgets those of a `TypedDict`."""
        classes = (node for node in self._nodes if isinstance(node, ast.ClassDef) and node.name == name)
        return [base for each in classes for base in each.bases]

    def undefined_in_result(self, line: int) -> str | None:
        """A name in the return annotation of the `def` on a line that exists only for type checkers."""
        if b"TYPE_CHECKING" not in self._text:
            return None
        return self._undefined.get(line)

    def mentions_task(self, function: str) -> bool:
        """Whether the body of a function with this name uses something called `task`."""
        return function in self._mentioning_task

    @cached_property
    def _mentioning_task(self) -> set[str]:
        return {
            node.name
            for node in self._nodes
            if isinstance(node, ast.FunctionDef)
            for statement in node.body
            if any(last_name(inner) == "task" for inner in ast.walk(statement))
        }

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        try:
            return list(ast.walk(ast.parse(self._text)))
        except SyntaxError:  # mypy reads newer syntax than the Python that it runs on
            return []

    @cached_property
    def _annotations(self) -> dict[str | int, list[ast.expr]]:
        found: dict[str | int, list[ast.expr]] = {}
        for node in self._nodes:
            for within, annotation in _annotations_in(node):
                found.setdefault(within, []).append(annotation)
        return found

    @cached_property
    def _undefined(self) -> dict[int, str]:
        guarded = {
            inner
            for node in self._nodes
            if isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"
            for statement in node.body
            for inner in ast.walk(statement)
        }
        running = [node for node in self._nodes if node not in guarded]
        missing = set(_bound_by(guarded)) - set(_bound_by(running))
        return {
            function.lineno: part.id
            for function in running
            if isinstance(function, _Function) and function.returns
            for part in _parts(function.returns)
            if isinstance(part, ast.Name) and part.id in missing
        }


def source_of(checker: TypeChecker, module: str) -> Source:
    """A module's source as it is now. It is empty if there is no file, as under `mypy -c`."""
    try:
        path = Path(checker.modules[module].path)
        return _read(path, path.stat().st_mtime_ns)
    except (KeyError, OSError):
        return Source(b"")


@lru_cache(maxsize=16)
def _read(path: Path, modified: int) -> Source:
    return Source(path.read_bytes())


def _annotations_in(node: ast.AST) -> Iterator[tuple[str | int, ast.expr]]:
    """Each expression directly in a node that may spell a type, with its place."""
    match node:
        case ast.ClassDef():
            for field in node.body:
                if isinstance(field, ast.AnnAssign):
                    yield f"{node.name}.{last_name(field.target)}", field.annotation
        case ast.FunctionDef() | ast.AsyncFunctionDef() if node.returns:
            yield node.lineno, node.returns
        case ast.Call():
            for given in (*node.args, *(keyword.value for keyword in node.keywords)):
                yield given.lineno, given
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            yield name, value
        case object(name=ast.Name(id=name), value=ast.expr() as value):  # `type`, which 3.11 has no class for
            yield name, value


def _parts(annotation: ast.AST, in_type: bool = True) -> Iterator[ast.AST]:
    """Every node of an annotation, those in a quoted type too."""
    yield annotation
    match annotation:
        case ast.Constant(value=str(text)) if in_type:
            with suppress(SyntaxError, ValueError):
                yield from _parts(ast.parse(text, mode="eval").body)
        case ast.Subscript(value=head, slice=ast.Tuple(elts=[inner, *metadata])) if (
            last_name(head) == "Annotated"
        ):
            yield head
            yield from _parts(inner, in_type)
            for each in metadata:
                yield from _parts(each, in_type=False)
        case _:
            is_literal = isinstance(annotation, ast.Subscript) and last_name(annotation.value) == "Literal"
            for child in ast.iter_child_nodes(annotation):
                yield from _parts(child, in_type and not is_literal)


def _bound_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.Name(ctx=ast.Store()):
                yield node.id
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node.name


def last_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None
