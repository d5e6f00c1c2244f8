"""`functools.partial` of `task`, `Task` or a one-liner. By itself mypy takes the first row of the table.

The partial's type carries the arguments that it binds, and each call of it is checked as the whole call.
"""

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.nodes import ArgKind, CallExpr, Context, Expression, TempNode
from mypy.plugin import MethodSigContext
from mypy.types import (
    CallableType,
    ExtraAttrs,
    FunctionLike,
    Instance,
    LiteralType,
    ProperType,
    Type,
    TypedDictType,
    TypeType,
    get_proper_type,
)

from endturn_mypy import calls, labels, names
from endturn_mypy.shapes import SHAPES, Shape
from endturn_mypy.site import (
    ANY,
    SignatureContext,
    argument,
    as_literal,
    checker_of,
    instance_of,
    signature_of,
    type_of,
)

# An extra attribute of the partial's type: a signature of the bound arguments, which "returns" the callee.
_BOUND = "__endturn_partial"

Argument = tuple[Expression, ArgKind, str | None]


def bind(ctx: SignatureContext) -> CallableType:
    """The signature of `partial(...)` itself."""
    checker, call = checker_of(ctx.api), ctx.context
    if not (isinstance(call, CallExpr) and call.arg_kinds[:1] == [nodes.ARG_POS]):
        return ctx.default_signature
    callee = type_of(checker, call.args[0])
    shape = SHAPES.get(_name_of(callee))
    if not (shape or instance_of(callee, *names.DECORATORS)):
        return ctx.default_signature
    given = _arguments_of(call)[1:]
    whole = _call(callee, given + _missing(callee, given), call)
    result = _check(checker, callee, whole)
    bound = CallableType(
        [_kept_type(checker, shape, whole, expression) for expression, _, _ in given],
        call.arg_kinds[1:],
        call.arg_names[1:],
        callee,
        checker.named_type("builtins.function"),
    )
    # What a decorator gives depends on a function that is yet to come.
    partial = checker.named_generic_type(names.PARTIAL, [result if shape else ANY])
    return _signature_returning(checker, partial.copy_with_extra_attr(_BOUND, bound))


def call(ctx: SignatureContext) -> CallableType:
    """The signature of a call of the partial."""
    bound = _bound_by(ctx)
    if bound is None:
        return ctx.default_signature
    given: list[Argument]
    match ctx.args[0], ctx.context:
        case [TempNode() as decorated], _:  # the `@` syntax
            given = [(decorated, nodes.ARG_POS, None)]
        case _, CallExpr() as written:
            given = _arguments_of(written)
        case _:
            return ctx.default_signature
    replaced = {name for _, _, name in given if name}
    earlier: list[Argument] = [
        (TempNode(kept, context=ctx.context), kind, name)
        for kept, kind, name in zip(bound.arg_types, bound.arg_kinds, bound.arg_names, strict=True)
        # A dict is taken to hold only options, which do not change the result.
        if name not in replaced and not (kind == nodes.ARG_STAR2 and kept == ANY)
    ]
    checker, callee = checker_of(ctx.api), get_proper_type(bound.ret_type)
    return _signature_returning(checker, _check(checker, callee, _call(callee, earlier + given, ctx.context)))


def _bound_by(ctx: SignatureContext) -> CallableType | None:
    match ctx:
        case MethodSigContext(type=Instance(extra_attrs=ExtraAttrs() as extra)):
            bound = get_proper_type(extra.attrs.get(_BOUND))
            if isinstance(bound, CallableType):
                return bound
    return None


def _name_of(callee: ProperType) -> str:
    """The name by which mypy looks up the hooks of a call."""
    if isinstance(callee, Instance):
        return f"{callee.type.fullname}.__call__"
    if isinstance(callee, FunctionLike) and callee.is_type_obj():
        return callee.type_object().fullname
    return ""


def _arguments_of(call: CallExpr) -> list[Argument]:
    return list(zip(call.args, call.arg_kinds, call.arg_names, strict=True))


def _missing(callee: ProperType, given: list[Argument]) -> list[Argument]:
    """An unknown value for each required parameter that is not bound."""
    table = signature_of(callee)
    if not isinstance(table, FunctionLike):
        return []
    row = table.items[-1]
    positional = sum(kind == nodes.ARG_POS for _, kind, _ in given)
    required = row.arg_names[positional : row.min_args]
    named = {name for _, _, name in given}
    return [(TempNode(ANY), nodes.ARG_NAMED, name) for name in required if name not in named]


def _kept_type(checker: TypeChecker, shape: Shape | None, call: CallExpr, given: Expression) -> Type:
    """A bound argument's type, with all that the table would read in its expression."""
    found = type_of(checker, given)
    if not (shape and given is argument(call, shape.parameter, shape.position)):
        # Only a flag changes the result. The rest was checked where it was bound, in the context it needs.
        may_be_flag = instance_of(found, "builtins.bool") or isinstance(found, LiteralType | TypedDictType)
        if may_be_flag:
            return as_literal(found) or found
        return ANY
    if (spelled := calls.spelled_type(checker, given)) is not None:
        return TypeType.make_normalized(spelled, is_type_form=True)
    written = labels.read(checker, given, shape.may_nest)
    if not (written and written.literal):
        return found
    choices = checker.named_generic_type("builtins.list", [written.literal])
    if written.many:
        return checker.named_generic_type("builtins.list", [choices])
    return choices


def _call(callee: ProperType, arguments: list[Argument], where: Context) -> CallExpr:
    ordered = sorted(arguments, key=lambda each: each[1] not in (nodes.ARG_POS, nodes.ARG_STAR))
    made = CallExpr(
        TempNode(callee, context=where),
        [expression for expression, _, _ in ordered],
        [kind for _, kind, _ in ordered],
        [name for _, _, name in ordered],
    )
    made.set_line(where)
    return made


def _check(checker: TypeChecker, callee: ProperType, call: CallExpr) -> Type:
    """The type of a call, with the plugin's hooks applied and its errors reported."""
    name = None
    if isinstance(callee, FunctionLike):  # mypy itself names an object's `__call__`
        name = _name_of(callee)
    return checker.expr_checker.check_call_expr_with_callee_type(callee, call, name, None)


def _signature_returning(checker: TypeChecker, result: Type) -> CallableType:
    """A signature that takes anything. Its shape also keeps mypy's own hook for `partial` away."""
    kinds = [nodes.ARG_STAR, nodes.ARG_STAR2]
    return CallableType([ANY, ANY], kinds, [None, None], result, checker.named_type("builtins.function"))
