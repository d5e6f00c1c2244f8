"""Checking the type, labels and validator that are given to `Task`, `Labels` or a one-liner."""

from mypy import nodes, types
from mypy.checker import TypeChecker
from mypy.nodes import CallExpr, Expression
from mypy.plugin import FunctionSigContext, MethodSigContext
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Instance, LiteralType, Type, flatten_nested_unions, get_proper_type

from endturn_mypy import codes, inference, labels, names, returns, validators
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.shapes import Shape
from endturn_mypy.site import Site, argument, checker_of, is_reporting, type_of


def check(
    dependencies: Dependencies, shape: Shape, ctx: FunctionSigContext | MethodSigContext
) -> CallableType:
    row, checker, call = ctx.default_signature, checker_of(ctx.api), ctx.context
    if not (_is_last_row(row, shape) and isinstance(call, CallExpr) and is_reporting(checker)):
        return row
    given = argument(call, shape.parameter, shape.position)
    site = Site(checker, given or call, dependencies)
    validator = argument(call, "result_validator")
    result: Type | None = None
    widened: Type | None = None
    if given is None:
        if not (shape.parameter and any(kind.is_star() for kind in call.arg_kinds)):
            result = checker.str_type()
    elif isinstance(given, nodes.StrExpr):
        message = f'"{given.value}" is a string. Give the type itself, or a list of labels'
        site.fail(message, codes.LABELS if shape.many_flag else codes.RETURN)
    elif (spelled := _spelled_type(checker, given)) is not None:
        if _check_type(site, shape, spelled):
            result = _result(checker, shape, call, spelled)
    elif written := shape.takes_labels and labels.read(checker, given, shape.wrapper != names.LABELS):
        if written.problem:
            site.fail(written.problem, codes.LABELS)
        elif validator and written.literal:
            result = inference.chosen(checker, shape, call, written.literal, written.many)
            widened = inference.chosen(checker, shape, call, _widened(written.literal), written.many)
        elif validator and (
            label := inference.element_of(checker, written.nested or type_of(checker, given))
        ):
            result = inference.chosen(checker, shape, call, label, written.many)
    elif validator and (held := _held_by(checker, type_of(checker, given))):
        result = _result(checker, shape, call, held)
    if validator and result:
        validators.check(site, validator, result, widened)
    return row


def _is_last_row(row: CallableType, shape: Shape) -> bool:
    """mypy calls the hook for every row of a table. The last takes any type and any flag."""
    for name, declared in zip(row.arg_names, row.arg_types, strict=True):
        proper = get_proper_type(declared)
        if isinstance(proper, LiteralType):
            return False
        is_any_type = isinstance(proper, types.TypeType) and isinstance(proper.item, types.TypeVarType)
        if name == shape.parameter and not is_any_type:
            return False
    return not shape.parameter or shape.parameter in row.arg_names


def _spelled_type(checker: TypeChecker, given: Expression) -> Type | None:
    """The type that an expression spells. A variable spells none: it may hold a subclass."""
    is_name = isinstance(given, nodes.RefExpr) and given.fullname not in ("typing.Any", "builtins.None")
    if is_name and not isinstance(getattr(given, "node", None), nodes.TypeInfo | nodes.TypeAlias):
        return None
    with checker.msg.filter_errors():
        return checker.expr_checker.try_parse_as_type_expression(given)


def _check_type(site: Site, shape: Shape, spelled: Type) -> bool:
    if shape.many_flag and not _is_labels(spelled, may_be_list=shape.wrapper != names.LABELS):
        message = f"{site.shown(spelled)} is not a set of labels. Use a list, a Literal or an Enum"
        site.fail(message, codes.LABELS)
        return False
    return returns.check(site, spelled)


def _is_labels(spelled: Type, may_be_list: bool) -> bool:
    def fits(member: Type) -> bool:
        proper = get_proper_type(member)
        if not isinstance(proper, Instance):
            return isinstance(proper, LiteralType | types.NoneType | types.AnyType)
        if proper.type.fullname == "builtins.list":
            return may_be_list and _is_labels(proper.args[0], may_be_list=False)
        return proper.type.is_enum or proper.type.fallback_to_any or proper.type.fullname == "builtins.bool"

    return all(map(fits, flatten_nested_unions([spelled])))


def _held_by(checker: TypeChecker, variable: types.ProperType) -> Type | None:
    """What a variable that holds a type, `Labels` or a collection of labels stands for."""
    if isinstance(variable, types.TypeType):
        return variable.item
    if isinstance(variable, Instance) and variable.type.fullname == names.LABELS:
        return variable.args[0]
    return inference.element_of(checker, variable)


def _result(checker: TypeChecker, shape: Shape, call: CallExpr, given: Type) -> Type:
    proper = get_proper_type(given)
    if not shape.gives_list and isinstance(proper, Instance) and proper.type.fullname == "builtins.list":
        return given  # already several, whatever `multi_label` says
    return inference.chosen(checker, shape, call, given, many=shape.gives_list)


def _widened(literal: Type) -> Type:
    members = map(get_proper_type, flatten_nested_unions([literal]))
    return make_simplified_union(
        [each.fallback if isinstance(each, LiteralType) else each for each in members]
    )
