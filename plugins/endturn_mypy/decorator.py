"""`@task`: finding the function that it stands on, and running each check on it."""

from bisect import bisect_right
from collections.abc import Sequence

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.nodes import Context, Decorator, FuncDef, Node, TempNode
from mypy.plugin import FunctionSigContext, MethodSigContext
from mypy.types import CallableType, Instance, Type, get_proper_type

from endturn_mypy import bodies, names, prompts, returns, validators
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.site import Site, argument, checker_of, is_reporting, type_of


def check(dependencies: Dependencies, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
    """mypy calls this for every row of the overload table. The row for plain functions does the work."""
    row, checker = ctx.default_signature, checker_of(ctx.api)
    if not ctx.args[0] or nodes.ARG_NAMED in row.arg_kinds:  # no function yet, or a row for `allow_skip`
        return row
    made = get_proper_type(row.ret_type)
    if not (isinstance(made, Instance) and made.type.fullname == names.TASK_FUNCTION):
        return row
    given = ctx.args[0][0]
    if isinstance(given, TempNode):  # the `@` syntax
        # Not by the argument's type, which a decorator below `@task` may have replaced.
        where = ctx.context  # the whole statement in mypy 2.4, and one decorator of it since
        statement = where if isinstance(where, Decorator) else _statement_under(checker.tree.defs, where)
        if statement is not None:
            bodies.allow_empty(checker, statement)
            if is_reporting(checker):
                site = Site(checker, statement.func, dependencies)
                _check_definition(site, statement.func, _options_of(checker, statement))
    elif is_reporting(checker) and isinstance(signature := type_of(checker, given), CallableType):
        _check_result(Site(checker, ctx.context, dependencies), _awaited(signature.ret_type), ctx.context)
    return row


def _options_of(checker: TypeChecker, statement: Decorator) -> Context:
    """The call `task(...)` among a function's decorators, or else something with no arguments."""
    for each in statement.decorators:
        if isinstance(each, nodes.CallExpr):
            callee = type_of(checker, each.callee)
            if isinstance(callee, Instance) and callee.type.fullname in names.DECORATORS:
                return each
    return statement


def _check_definition(site: Site, function: FuncDef, options: Context) -> None:
    signature = site.checker.function_type(function)
    if not isinstance(signature, CallableType):
        return
    if function.is_class or (function.info and function.arg_names[:1] == ["cls"]):
        site.fail("A task cannot be a classmethod. Make it a staticmethod or a method", errorcodes.MISC)
    prompts.check(site, function, signature, argument(options, "instructions"))
    # Only `async def` is unwrapped: a `def` that returns a coroutine is refused at run time.
    _check_result(
        site, _awaited(signature.ret_type) if function.is_coroutine else signature.ret_type, options
    )


def _check_result(site: Site, result: Type, options: Context) -> None:
    if returns.check(site, result) and (validator := argument(options, "result_validator")):
        validators.check(site, validator, result)


def _awaited(returned: Type) -> Type:
    proper = get_proper_type(returned)
    is_coroutine = isinstance(proper, Instance) and proper.type.fullname == names.COROUTINE
    return proper.args[2] if isinstance(proper, Instance) and is_coroutine else returned


def _statement_under(statements: Sequence[Node], decorator: Context) -> Decorator | None:
    """Search by line, so that a module of many tasks takes no quadratic time."""
    after = bisect_right(statements, decorator.line, key=lambda statement: statement.line)
    # A decorated statement's own line may be that of its `def`, below the decorator.
    for statement in statements[max(after - 1, 0) : after + 1]:
        if isinstance(statement, Decorator) and any(d.line == decorator.line for d in statement.decorators):
            return statement
        for block in _blocks_in(statement):
            if found := _statement_under(block, decorator):
                return found
    return None


def _blocks_in(statement: Node) -> list[Sequence[Node]]:
    blocks: list[nodes.Block | None]
    match statement:
        case nodes.OverloadedFuncDef():
            return [statement.unanalyzed_items]
        case Decorator():
            blocks = [statement.func.body]
        case nodes.ClassDef():
            blocks = [statement.defs]
        case FuncDef() | nodes.WithStmt():
            blocks = [statement.body]
        case nodes.IfStmt():
            blocks = [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            blocks = [statement.body, statement.else_body]
        case nodes.TryStmt():
            blocks = [statement.body, *statement.handlers, statement.else_body, statement.finally_body]
        case nodes.MatchStmt():
            blocks = [*statement.bodies]
        case _:
            blocks = []
    return [block.body for block in blocks if block is not None]
