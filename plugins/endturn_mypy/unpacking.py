"""Calls with `**options`. A dict could hold any flag, so mypy would match several rows and give `Any`."""

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.nodes import CallExpr, Context
from mypy.types import CallableType, TypedDictType

from endturn_mypy.site import inferred, type_of


def row_for(checker: TypeChecker, row: CallableType, call: Context) -> CallableType:
    """A row of an overload table, made to return what the call would without its dicts."""
    if not (isinstance(call, CallExpr) and nodes.ARG_STAR2 in call.arg_kinds):
        return row
    shown = [
        index
        for index, kind in enumerate(call.arg_kinds)
        if kind != nodes.ARG_STAR2 or isinstance(type_of(checker, call.args[index]), TypedDictType)
    ]
    if len(shown) == len(call.args):
        return row
    without = CallExpr(
        call.callee,
        [call.args[index] for index in shown],
        [call.arg_kinds[index] for index in shown],
        [call.arg_names[index] for index in shown],
    )
    without.set_line(call)
    result, error = inferred(checker, without, checker.expr_checker.type_context[-1])
    if error:
        return row
    return row.copy_modified(ret_type=result)
