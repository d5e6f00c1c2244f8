"""The rows of `map` and `imap`."""

from mypy import errorcodes, nodes
from mypy.typeops import try_getting_instance_fallback
from mypy.types import CallableType

from endturn_mypy import names, task_arguments
from endturn_mypy.site import SignatureContext, argument, checker_of, is_reporting, type_of

# Each can be iterated, so it passes for rows with mypy. The runtime takes it for one row.
_ONE_ROW = ("builtins.str", "builtins.bytes", names.MAPPING)


def check(ctx: SignatureContext) -> CallableType:
    checker, rows = checker_of(ctx.api), argument(ctx.context, "rows", 0)
    if rows and is_reporting(checker) and not isinstance(rows, nodes.ListExpr):
        given = try_getting_instance_fallback(type_of(checker, rows))
        if given and any(map(given.type.has_base, _ONE_ROW)):
            message = f'map takes many rows, not one "{given.type.name}". Pass a list'
            checker.fail(message, rows, code=errorcodes.ARG_TYPE)
    return task_arguments.accept_tasks(ctx)
