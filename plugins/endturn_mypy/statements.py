"""Finding the decorated function that a hook was called for, which mypy does not pass to it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from mypy import nodes
from mypy.nodes import Decorator, MypyFile, Node


def decorated_at(file: MypyFile, line: int) -> Decorator | None:
    """The function that has a decorator on a line."""
    # A search by halves keeps a module of many tasks from taking quadratic time. It is right only at
    # the top: plugins append methods to a class, out of order.
    after = bisect_right(file.defs, line, key=lambda statement: statement.line)
    # A decorated statement's own line may be that of its `def`, below the decorator.
    return _search(file.defs[max(after - 1, 0) : after + 1], line)


def _search(statements: Sequence[Node], line: int) -> Decorator | None:
    for statement in statements:
        if isinstance(statement, Decorator) and _is_in_heading(statement, line):
            return statement
        for block in _blocks_in(statement):
            if found := _search(block, line):
                return found
    return None


def _is_in_heading(statement: Decorator, line: int) -> bool:
    return any(each.line <= line <= statement.func.line for each in statement.original_decorators)


def _blocks_in(statement: Node) -> Iterator[Sequence[Node]]:
    blocks: list[nodes.Block | None] = []
    match statement:
        case nodes.OverloadedFuncDef():
            yield statement.unanalyzed_items
        case Decorator():
            blocks = [statement.func.body]
        case nodes.ClassDef():
            blocks = [statement.defs]
        case nodes.FuncDef() | nodes.WithStmt():
            blocks = [statement.body]
        case nodes.IfStmt():
            blocks = [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            blocks = [statement.body, statement.else_body]
        case nodes.TryStmt():
            blocks = [statement.body, *statement.handlers, statement.else_body, statement.finally_body]
        case nodes.MatchStmt():
            blocks = [*statement.bodies]
    yield from (block.body for block in blocks if block is not None)
