"""Accepting `Task[T]` where `.task(...)` wants `T`, also inside containers.

Widening each parameter would not do: lists are invariant, and every other message would get longer.
So the plugin judges the arguments that hold a task, and leaves the rest to mypy.
"""

from collections.abc import Iterator

from mypy import errorcodes, nodes
from mypy.argmap import map_actuals_to_formals
from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.maptype import map_instance_to_supertype
from mypy.messages import format_type_distinctly
from mypy.nodes import CallExpr, Context, Expression
from mypy.subtypes import is_subtype
from mypy.typeops import try_getting_instance_fallback
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UnionType,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
    get_proper_types,
)

from endturn_mypy import names
from endturn_mypy.inference import element_of
from endturn_mypy.site import ANY, SignatureContext, checker_of, inferred, instance_of, is_reporting, type_of

# The containers that the runtime looks into, besides tuples and mappings' values.
_REBUILT = ("builtins.list", "builtins.tuple", "collections.deque", "typing.Sequence", "typing.AbstractSet")
_DISPLAYED = {
    nodes.ListExpr: "builtins.list",
    nodes.SetExpr: "builtins.set",
    nodes.TupleExpr: "builtins.tuple",
}
_CONSTANTS = (nodes.StrExpr, nodes.IntExpr, nodes.FloatExpr, nodes.BytesExpr, nodes.LambdaExpr)


def accept_tasks(ctx: SignatureContext) -> CallableType:
    return with_tasks_accepted(checker_of(ctx.api), ctx.default_signature, ctx.context)


def with_tasks_accepted(checker: TypeChecker, signature: CallableType, call: Context) -> CallableType:
    """Check the arguments that hold a task, and return a signature that lets them through."""
    if not (isinstance(call, CallExpr) and is_reporting(checker)):
        return signature
    with_tasks = {index for index, given in enumerate(call.args) if _passes_task(checker, given)}
    if not with_tasks:
        return signature
    signature = signature.with_unpacked_kwargs().with_normalized_var_args()
    actuals_of = map_actuals_to_formals(
        call.arg_kinds,
        call.arg_names,
        signature.arg_kinds,
        signature.arg_names,
        lambda index: type_of(checker, call.args[index]),
    )
    declared = list(signature.arg_types)
    for formal, actuals in enumerate(actuals_of):
        if with_tasks.isdisjoint(actuals) or isinstance(declared[formal], UnpackType):
            continue
        wanted = erase_typevars(declared[formal])
        for actual in actuals:
            given, name = call.args[actual], signature.arg_names[formal]
            if call.arg_kinds[actual].is_star():
                position = sum(actual in earlier for earlier in actuals_of[:formal])
                gathers = signature.arg_kinds[formal].is_star()
                found = _unpacked(checker, type_of(checker, given), None if gathers else position, name)
                is_right = _fits(found, wanted)
            else:
                found, is_right = type_of(checker, given), _expression_fits(checker, given, wanted)
            if not is_right:
                _report(checker, given, f'"{name}"' if name else str(actual + 1), found, wanted)
        declared[formal] = checker.named_type("builtins.object")
    return signature.copy_modified(arg_types=declared)


def _report(checker: TypeChecker, where: Expression, argument: str, found: Type, wanted: Type) -> None:
    given, expected = format_type_distinctly(found, wanted, options=checker.options)
    message = (
        f"Argument {argument} has incompatible type {given}; expected {expected}, "
        "where a task may stand in for a value of its result's type"
    )
    checker.fail(message, where, code=errorcodes.ARG_TYPE)


def _unpacked(checker: TypeChecker, starred: ProperType, position: int | None, name: str | None) -> Type:
    """What `*items` or `**entries` gives to one parameter."""
    if isinstance(starred, TupleType) and position is not None and position < len(starred.items):
        return starred.items[position]
    if isinstance(starred, TypedDictType):
        return starred.items.get(name or "", ANY)
    if isinstance(starred, Instance) and starred.type.has_base(names.MAPPING):
        return map_instance_to_supertype(starred, checker.lookup_typeinfo(names.MAPPING)).args[1]
    return element_of(checker, starred) or ANY


def _passes_task(checker: TypeChecker, given: Expression) -> bool:
    if isinstance(given, _CONSTANTS):
        return False
    if isinstance(given, nodes.StarExpr):
        return _passes_task(checker, given.expr)
    # The type of a display with mixed items is a list of `object`, which hides its tasks.
    if isinstance(given, nodes.ListExpr | nodes.SetExpr | nodes.TupleExpr):
        return any(_passes_task(checker, item) for item in given.items)
    if isinstance(given, nodes.DictExpr):
        return any(_passes_task(checker, value) for _, value in given.items)
    return _holds_task(type_of(checker, given), set())


def _holds_task(found: Type, seen: set[Type]) -> bool:
    if found in seen:
        return False
    seen.add(found)
    proper = get_proper_type(found)
    if isinstance(proper, UnionType | TupleType):
        return any(_holds_task(item, seen) for item in proper.items)
    if isinstance(proper, TypedDictType):
        return any(_holds_task(item, seen) for item in proper.items.values())
    if not isinstance(proper, Instance):
        return False
    return proper.type.has_base(names.TASK) or (
        _is_rebuilt(proper) and any(_holds_task(item, seen) for item in proper.args)
    )


def _is_rebuilt(container: Instance) -> bool:
    return any(map(container.type.has_base, (*_REBUILT, names.MAPPING)))


def _expression_fits(checker: TypeChecker, given: Expression, wanted: Type) -> bool:
    """Whether an argument fits. A display (`[a, b]`, `{k: v}`) that holds a task is judged item by item."""
    is_display = type(given) in _DISPLAYED or isinstance(given, nodes.DictExpr)
    if not (is_display and _passes_task(checker, given)):
        found = type_of(checker, given)
        if _fits(found, wanted):
            return True
        # `["a"]` is a list of a `Literal` only where one is wanted, and so is `Task("...", ["a"])`.
        task = instance_of(found, names.TASK)
        context = task.copy_modified(args=[wanted]) if task else wanted
        in_context, error = inferred(checker, given, context)
        return error is None and _fits(in_context, wanted)
    for option in get_proper_types(flatten_nested_unions([wanted])):
        pairs = _wanted_items(checker, given, option)
        if pairs is not None and all(_expression_fits(checker, *pair) for pair in pairs):
            return True
    return False


def _wanted_items(
    checker: TypeChecker, display: Expression, wanted: ProperType
) -> list[tuple[Expression, Type]] | None:
    """Each item of a display with the type that it must have. `None` if no such display can fit."""
    if isinstance(display, nodes.DictExpr):
        if isinstance(wanted, TypedDictType):
            return _wanted_fields(display, wanted)
        arguments = _arguments_for(checker.named_type("builtins.dict"), wanted)
        if arguments is None:
            return None
        return list(_entries(checker, display, arguments))
    assert isinstance(display, nodes.ListExpr | nodes.SetExpr | nodes.TupleExpr)
    if isinstance(wanted, TupleType):
        is_plain = (
            isinstance(display, nodes.TupleExpr) and wanted.partial_fallback.type.fullname == "builtins.tuple"
        )
        same_length = len(display.items) == len(wanted.items)
        if is_plain and same_length:
            return list(zip(display.items, wanted.items, strict=True))
        return None
    arguments = _arguments_for(checker.named_type(_DISPLAYED[type(display)]), wanted)
    if arguments is None:
        return None
    several = checker.named_generic_type("typing.Iterable", arguments[:1])
    return [(i.expr, several) if isinstance(i, nodes.StarExpr) else (i, arguments[0]) for i in display.items]


def _wanted_fields(display: nodes.DictExpr, wanted: TypedDictType) -> list[tuple[Expression, Type]] | None:
    entries = {key.value: value for key, value in display.items if isinstance(key, nodes.StrExpr)}
    if len(entries) < len(display.items):
        return None  # some key is not written out
    if not wanted.required_keys <= entries.keys() <= wanted.items.keys():
        return None
    return [(value, wanted.items[key]) for key, value in entries.items()]


def _entries(
    checker: TypeChecker, display: nodes.DictExpr, wanted: list[Type]
) -> Iterator[tuple[Expression, Type]]:
    keys, values = [*wanted, ANY][:2]  # as an `Iterable`, a dict says nothing of its values
    for key, value in display.items:
        if key is None:
            yield value, checker.named_generic_type(names.MAPPING, [keys, values])
        else:
            yield from ((key, keys), (value, values))


def _arguments_for(container: Instance, wanted: ProperType) -> list[Type] | None:
    """The type arguments that a builtin container needs in order to be a `wanted`."""
    if isinstance(wanted, Instance) and wanted.args and container.type.has_base(wanted.type.fullname):
        return list(wanted.args)
    return [ANY] if is_subtype(container, wanted) else None


def _fits(found: Type, wanted: Type, assumed: tuple[tuple[Type, Type], ...] = ()) -> bool:
    """Whether a value fits once its tasks are replaced. That copies its containers, so they are covariant."""
    if is_subtype(found, wanted) or (found, wanted) in assumed:
        return True
    assumed += ((found, wanted),)  # aliases may be recursive
    proper = get_proper_type(found)
    if isinstance(proper, UnionType):
        return all(_fits(item, wanted, assumed) for item in proper.items)
    if isinstance(proper, Instance) and proper.type.has_base(names.TASK):
        task = next(base for base in proper.type.mro if base.fullname == names.TASK)
        return is_subtype(map_instance_to_supertype(proper, task).args[0], wanted)
    if not _holds_task(found, set()):
        return False
    for option in get_proper_types(flatten_nested_unions([wanted])):
        pairs = _paired(proper, option)
        if pairs is not None and all(_fits(*pair, assumed) for pair in pairs):
            return True
    return False


def _paired(found: ProperType, wanted: ProperType) -> list[tuple[Type, Type]] | None:
    """The item types of two containers, side by side. `None` if they are of different kinds."""
    if isinstance(found, TupleType) and isinstance(wanted, TupleType):
        if found.length() != wanted.length():
            return None
        return list(zip(found.items, wanted.items, strict=True))
    if isinstance(found, TypedDictType) and isinstance(wanted, TypedDictType):
        shared = [(item, wanted.items[key]) for key, item in found.items.items() if key in wanted.items]
        if wanted.required_keys <= found.required_keys:
            return shared
        return None
    container = try_getting_instance_fallback(found)
    if not (container and isinstance(wanted, Instance) and container.type.has_base(wanted.type.fullname)):
        return None
    if isinstance(found, TupleType) and len(wanted.args) == 1:
        return [(item, wanted.args[0]) for item in found.items]
    return list(zip(map_instance_to_supertype(container, wanted.type).args, wanted.args, strict=False))
