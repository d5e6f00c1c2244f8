"""Users' own decorators that make a task. They get return hooks: `@function` has no signature hook."""

from collections.abc import Callable
from functools import partial

from mypy.nodes import Decorator, FuncDef, OverloadedFuncDef
from mypy.plugin import Plugin
from mypy.types import FunctionLike, Type, get_proper_type

from endturn_mypy import bodies, decorator, names
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.site import ReturnContext, Site, checker_of, instance_of
from endturn_mypy.source import source_of
from endturn_mypy.statements import decorated_at


def hook_for(
    plugin: Plugin, dependencies: Dependencies, fullname: str
) -> Callable[[ReturnContext], Type] | None:
    """The hook for calls of a function, if it may make tasks."""
    symbol = plugin.lookup_fully_qualified(fullname)
    function = symbol and symbol.node
    if not isinstance(function, FuncDef | OverloadedFuncDef):
        return None
    if _returns_task_function(function.type):
        return partial(_check, dependencies, isinstance(function, OverloadedFuncDef))
    module, _, name = fullname.rpartition(".")
    if _returns_function(function.type) and _imports_task(plugin, module):
        return partial(_allow_empty_if_task, module, name)
    return None


def _returns_task_function(signature: Type | None) -> bool:
    """Whether a function is declared to return a task function, or a decorator that does."""
    proper = get_proper_type(signature)
    return isinstance(proper, FunctionLike) and any(
        instance_of(row.ret_type, *names.TASK_FUNCTIONS) or _returns_task_function(row.ret_type)
        for row in proper.items
    )


def _returns_function(signature: Type | None) -> bool:
    proper = get_proper_type(signature)
    return isinstance(proper, FunctionLike) and any(
        isinstance(get_proper_type(row.ret_type), FunctionLike) for row in proper.items
    )


def _imports_task(plugin: Plugin, module: str) -> bool:
    symbols = (plugin.lookup_fully_qualified(f"{module}.{name}") for name in ("task", "endturn"))
    return any(symbol and symbol.fullname in ("endturn.task", "endturn") for symbol in symbols)


def _check(dependencies: Dependencies, is_overloaded: bool, ctx: ReturnContext) -> Type:
    checker = checker_of(ctx.api)
    if statement := _decorated(ctx):
        bodies.allow_empty(checker, statement)
        if not is_overloaded:  # an error would fail the row that matched
            decorator.check_definition(Site(checker, statement.func, dependencies), statement)
    return decorator.without_type_variables(ctx)


def _allow_empty_if_task(module: str, name: str, ctx: ReturnContext) -> Type:
    """A decorator that gives a plain `Callable` may do anything to its function, so no check applies."""
    checker = checker_of(ctx.api)
    if (statement := _decorated(ctx)) and source_of(checker, module).mentions_task(name):
        bodies.allow_empty(checker, statement)
    return ctx.default_return_type


def _decorated(ctx: ReturnContext) -> Decorator | None:
    """The function that a call decorates, if it is a decorator."""
    statement = decorated_at(checker_of(ctx.api).tree, ctx.context.line)
    if statement and (ctx.context is statement or ctx.context in statement.decorators):
        return statement
    return None
