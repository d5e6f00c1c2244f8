"""Checking the type, labels and validator that are given to `Task`, `Labels` or a one-liner."""

from mypy import nodes, types
from mypy.checker import TypeChecker
from mypy.nodes import CallExpr, Expression
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, LiteralType, Type, flatten_nested_unions, get_proper_type

from endturn_mypy import codes, inference, labels, names, returns, unpacking, validators
from endturn_mypy.dependencies import Dependencies
from endturn_mypy.shapes import Shape
from endturn_mypy.site import SignatureContext, Site, argument, checker_of, instance_of, is_reporting, type_of
from endturn_mypy.source import Place


def check(dependencies: Dependencies, shape: Shape, ctx: SignatureContext) -> CallableType:
    """The signature hook. mypy calls it for each row of the overload table, and the last does the work."""
    row, checker, call = ctx.default_signature, checker_of(ctx.api), ctx.context
    if _is_last_row(row, shape) and isinstance(call, CallExpr) and is_reporting(checker):
        given = argument(call, shape.parameter, shape.position)
        site = Site(checker, given or call, dependencies)
        results = _check_given(site, shape, call, given)
        if validator := argument(call, "result_validator"):
            validators.check(site, validator, *results)
    return unpacking.row_for(checker, row, call)


def _check_given(site: Site, shape: Shape, call: CallExpr, given: Expression | None) -> list[Type]:
    """Report what is wrong with the type or labels, or return each type that a validator may take."""
    checker = site.checker
    if given is None:
        may_be_unpacked = shape.parameter and any(kind.is_star() for kind in call.arg_kinds)
        return [] if may_be_unpacked else [checker.str_type()]
    if isinstance(given, nodes.StrExpr):
        message = f'"{given.value}" is a string. Give the type itself, or a list of labels'
        site.fail(message, codes.LABELS if shape.many_flag else codes.RETURN)
        return []
    if (spelled := spelled_type(checker, given)) is not None:
        if _check_type(site, shape, spelled):
            return [_result(checker, shape, call, spelled)]
        return []
    if written := shape.takes_labels and labels.read(checker, given, shape.may_nest):
        if written.problem:
            site.fail(written.problem, codes.LABELS)
            return []
        choices = _label_types(checker, given, written)
        return [inference.chosen(checker, shape, call, label, written.many) for label in choices]
    held = _held_by(checker, type_of(checker, given))
    if held:
        return [_result(checker, shape, call, held)]
    return []


def _label_types(checker: TypeChecker, given: Expression, written: labels.Written) -> list[Type]:
    """Where only the plugin infers a `Literal`, a validator of the wider type is right too."""
    if written.literal:
        return [written.literal, _widened(written.literal)]
    label = inference.element_of(checker, written.nested or type_of(checker, given))
    return [label] if label else []


def _is_last_row(row: CallableType, shape: Shape) -> bool:
    """Whether an overload is the one that takes any type and any flag."""
    for name, declared in zip(row.arg_names, row.arg_types, strict=True):
        proper = get_proper_type(declared)
        if isinstance(proper, LiteralType):
            return False
        is_any_type = isinstance(proper, types.TypeType) and isinstance(proper.item, types.TypeVarType)
        if name == shape.parameter and not is_any_type:
            return False
    return not shape.parameter or shape.parameter in row.arg_names


def spelled_type(checker: TypeChecker, given: Expression) -> Type | None:
    """The type that an expression spells. A variable spells none: it may hold a subclass."""
    if isinstance(given, nodes.RefExpr):
        is_type = isinstance(given.node, nodes.TypeInfo | nodes.TypeAlias)
        if not is_type and given.fullname not in ("typing.Any", "builtins.None"):
            return None
    with checker.msg.filter_errors():
        return checker.expr_checker.try_parse_as_type_expression(given)


def _check_type(site: Site, shape: Shape, spelled: Type) -> bool:
    if shape.many_flag and not labels.is_label_type(spelled, may_be_list=shape.may_nest):
        message = f"{site.shown(spelled)} is not a set of labels. Use a list, a Literal or an Enum"
        site.fail(message, codes.LABELS)
        return False
    written_at = Place(site.checker.tree.fullname, site.where.line)
    return returns.check(site, spelled, written_at, is_item=shape.gives_list)


def _held_by(checker: TypeChecker, variable: types.ProperType) -> Type | None:
    """What a variable that holds a type, `Labels` or a collection of labels stands for."""
    if isinstance(variable, types.TypeType):
        return variable.item
    if held := instance_of(variable, names.LABELS):
        return held.args[0]
    return inference.element_of(checker, variable)


def _result(checker: TypeChecker, shape: Shape, call: CallExpr, given: Type) -> Type:
    if not shape.gives_list and instance_of(given, "builtins.list"):
        return given  # already several, whatever `multi_label` says
    return inference.chosen(checker, shape, call, given, many=shape.gives_list)


def _widened(literal: Type) -> Type:
    members = map(get_proper_type, flatten_nested_unions([literal]))
    return make_simplified_union(
        [each.fallback if isinstance(each, LiteralType) else each for each in members]
    )
