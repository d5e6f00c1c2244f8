"""The result type of a call that is given labels, as exactly as they are written."""

from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import CallExpr, Context, IndexExpr
from mypy.subtypes import is_subtype
from mypy.typeops import make_simplified_union, try_getting_instance_fallback, tuple_fallback
from mypy.types import AnyType, NoneType, TupleType, Type, TypeOfAny, get_proper_type

from endturn_mypy import labels
from endturn_mypy.shapes import Shape
from endturn_mypy.site import ReturnContext, argument, as_literal, checker_of, instance_of, type_of


def narrow(shape: Shape, ctx: ReturnContext) -> Type:
    """Turn the `str` of `["a", "b"]` into `Literal["a", "b"]`."""
    checker, call, default = checker_of(ctx.api), ctx.context, ctx.default_return_type
    given = argument(call, shape.parameter, shape.position)
    if given is None or (isinstance(call, CallExpr) and isinstance(call.callee, IndexExpr)):
        return default  # `Task[str](...)` has said what it wants
    written = labels.read(checker, given, shape.may_nest)
    if written is None:
        return default
    if written.problem:
        return _wrapped(shape, default, AnyType(TypeOfAny.from_error))
    label = written.literal or (written.nested and element_of(checker, written.nested))
    if label is None:
        return default
    result = chosen(checker, shape, call, label, written.many)
    if flag(checker, call, "allow_skip") is not False:
        result = make_simplified_union([result, NoneType()])
    narrowed = _wrapped(shape, default, result)
    # Lists are invariant, so `tags: list[str] = classify(...)` needs the type that mypy found.
    if (context := checker.type_context[-1]) is not None:
        wanted = erase_typevars(context)
        if not is_subtype(narrowed, wanted) and is_subtype(default, wanted):
            return default
    return narrowed


def chosen(checker: TypeChecker, shape: Shape, call: Context, label: Type, many: bool) -> Type:
    """One label or a list of them, or either if only the run will tell."""
    several = checker.named_generic_type("builtins.list", [label])
    is_many = many or (shape.many_flag is not None and flag(checker, call, *shape.many_flag))
    if is_many is None:
        return make_simplified_union([label, several])
    return several if is_many else label


def flag(checker: TypeChecker, call: Context, name: str, position: int | None = None) -> bool | None:
    """The value of an argument that defaults to False. `None` if it is not known."""
    given = argument(call, name, position)
    if given is None:
        return False
    literal = as_literal(type_of(checker, given))
    return None if literal is None else bool(literal.value)


def element_of(checker: TypeChecker, collection: Type) -> Type | None:
    proper = get_proper_type(collection)
    if isinstance(proper, TupleType):
        proper = tuple_fallback(proper)
    instance = try_getting_instance_fallback(proper)
    if instance is None or not instance.type.has_base("typing.Iterable"):
        return None
    return map_instance_to_supertype(instance, checker.lookup_typeinfo("typing.Iterable")).args[0]


def _wrapped(shape: Shape, default: Type, result: Type) -> Type:
    if shape.wrapper is None:
        return result
    if outer := instance_of(default, shape.wrapper):
        return outer.copy_modified(args=[*outer.args[:-1], result])
    return default
