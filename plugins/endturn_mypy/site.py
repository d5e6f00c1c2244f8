"""The place in the user's code that a hook was called for, and how to read its types and arguments."""

from typing import NamedTuple

from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.messages import format_type
from mypy.nodes import ARG_POS, CallExpr, Context, Expression
from mypy.plugin import (
    CheckerPluginInterface,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.subtypes import find_member
from mypy.types import (
    AnyType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    Type,
    TypeOfAny,
    flatten_nested_unions,
    get_proper_type,
)

from endturn_mypy.dependencies import Dependencies

SignatureContext = FunctionSigContext | MethodSigContext
ReturnContext = FunctionContext | MethodContext

ANY = AnyType(TypeOfAny.special_form)


class Site(NamedTuple):
    """What a check needs in order to report an error."""

    checker: TypeChecker
    where: Context
    dependencies: Dependencies

    def fail(self, message: str, code: ErrorCode, where: Context | None = None) -> None:
        self.checker.fail(message, where or self.where, code=code)

    def shown(self, type_: Type) -> str:
        return format_type(type_, self.checker.options)


def checker_of(api: CheckerPluginInterface) -> TypeChecker:
    assert isinstance(api, TypeChecker)
    return api


def is_reporting(checker: TypeChecker) -> bool:
    """Whether to report errors here: not in an unannotated function, nor on a pass that mypy will repeat."""
    return checker.in_checked_function() and not checker.current_node_deferred


def inferred(
    checker: TypeChecker, expression: Expression, wanted: Type | None
) -> tuple[ProperType, str | None]:
    """An expression's type, and the first error inside it, which is not reported."""
    with (
        checker.msg.filter_errors(save_filtered_errors=True, filter_revealed_type=True) as watcher,
        checker.local_type_map,
    ):
        found = get_proper_type(checker.get_expression_type(expression, wanted))
    errors = (info.message for info in watcher.filtered_errors() if info.severity == "error")
    return found, next(errors, None)


def type_of(checker: TypeChecker, expression: Expression) -> ProperType:
    return inferred(checker, expression, None)[0]


def instance_of(type_: Type, *classes: str) -> Instance | None:
    """The type, if it is exactly one of these classes."""
    proper = get_proper_type(type_)
    if isinstance(proper, Instance) and proper.type.fullname in classes:
        return proper
    return None


def without_none(type_: Type) -> list[Type]:
    """The members of a union, or else the type itself, but for `None`."""
    members = flatten_nested_unions([type_])
    return [each for each in members if not isinstance(get_proper_type(each), NoneType)]


def signature_of(callee: Type) -> ProperType | None:
    """The type of a function itself, or of an object's `__call__`."""
    proper = get_proper_type(callee)
    if isinstance(proper, Instance):
        return get_proper_type(find_member("__call__", proper, proper, is_operator=True))
    return proper


def as_literal(type_: Type) -> LiteralType | None:
    proper = get_proper_type(type_)
    if isinstance(proper, Instance):
        return proper.last_known_value
    if isinstance(proper, LiteralType):
        return proper
    return None


def argument(call: Context, name: str, position: int | None = None) -> Expression | None:
    """What a call visibly passes for a parameter."""
    if not isinstance(call, CallExpr):
        return None
    if name in call.arg_names:
        return call.args[call.arg_names.index(name)]
    if position is not None and call.arg_kinds[: position + 1] == [ARG_POS] * (position + 1):
        return call.args[position]
    return None
