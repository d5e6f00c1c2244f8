"""Reading labels that are written out: the `Literal` that they spell, or what is wrong with them."""

from typing import NamedTuple

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.nodes import Expression
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
)

from endturn_mypy.site import as_literal, type_of

_COLLECTIONS = ("builtins.list", "builtins.tuple", "builtins.range", "typing.AbstractSet")
_DISPLAYS = (nodes.ListExpr, nodes.TupleExpr, nodes.SetExpr)
_SHAPES = 'Write ["a", "b"] to choose one label, or [["a", "b"]] to choose several'

# One label, or a collection of them: as written, or as the type of a constant gives it.
Item = Expression | ProperType


class Written(NamedTuple):
    """What can be seen of a collection of labels."""

    many: bool = False
    literal: Type | None = None
    """The union of the labels, if every one is a literal."""
    problem: str | None = None
    nested: Type | None = None
    """With `many`, the type of the inner collection."""


def read(checker: TypeChecker, given: Expression, may_nest: bool) -> Written | None:
    """`None` if the labels are not written out. `Labels(...)` takes no nesting as a sign of many."""
    items = _items_of(checker, given)
    if items is None:
        return None
    if not may_nest or isinstance(given, nodes.SetExpr | nodes.DictExpr):
        return _flat(checker, given, items, many=False)
    if len(items) == 1 and _is_a(checker, items[0], _COLLECTIONS):
        inner = _items_of(checker, items[0])
        if inner is None:
            return Written(many=True, nested=_type(checker, items[0]))
        if any(_is_a(checker, item, ("builtins.list",)) for item in inner):
            return Written(problem=f"The labels are nested too deeply. {_SHAPES}")
        found = _flat(checker, items[0], inner, many=True)
        if found.literal:
            return found
        return found._replace(nested=_type(checker, items[0]))
    if any(_is_a(checker, item, ("builtins.list",)) for item in items):
        return Written(problem=f"A list among the labels must be the only item. {_SHAPES}")
    return _flat(checker, given, items, many=False)


def is_label_type(spelled: Type, may_be_list: bool) -> bool:
    """Whether a type is a choice among labels, or with `may_be_list` a list of such choices."""

    def fits(member: Type) -> bool:
        proper = get_proper_type(member)
        if not isinstance(proper, Instance):
            return isinstance(proper, LiteralType | NoneType | AnyType)
        if proper.type.fullname == "builtins.list":
            return may_be_list and is_label_type(proper.args[0], may_be_list=False)
        return proper.type.is_enum or proper.type.fallback_to_any or proper.type.fullname == "builtins.bool"

    return all(map(fits, flatten_nested_unions([spelled])))


def _flat(checker: TypeChecker, collection: Item, items: list[Item], many: bool) -> Written:
    if not items:
        return Written(problem="There are no labels to choose from. Give at least one")
    literals = [_literal(checker, item) for item in items]
    seen: set[object] = set()
    for item, literal in zip(items, literals, strict=True):
        if known := _identity(item, literal):
            identity, shown = known
            # A set or a dict has dropped its repeats before endturn sees it.
            if identity in seen and not isinstance(collection, nodes.SetExpr | nodes.DictExpr):
                return Written(problem=f"The label {shown} is given twice. Give each label once")
            seen.add(identity)
    known_types: list[Type] = [literal for literal in literals if literal is not None]
    if len(known_types) < len(items):
        return Written(many)
    return Written(many, make_simplified_union(known_types))


def _items_of(checker: TypeChecker, collection: Item) -> list[Item] | None:
    if isinstance(collection, _DISPLAYS):
        return list(collection.items)
    if isinstance(collection, nodes.DictExpr):
        return [key or nodes.StarExpr(value) for key, value in collection.items]
    if isinstance(collection, nodes.RefExpr) and isinstance(collection.node, nodes.Var | None):
        collection = type_of(checker, collection)  # a `Final` tuple keeps its literals
    if isinstance(collection, TupleType) and not any(isinstance(i, UnpackType) for i in collection.items):
        return [get_proper_type(item) for item in collection.items]
    return None


def _type(checker: TypeChecker, item: Item) -> ProperType | None:
    if isinstance(item, nodes.StarExpr):
        return None
    if isinstance(item, nodes.StrExpr):  # by far the most common, and there may be thousands
        return LiteralType(item.value, checker.str_type())
    if isinstance(item, ProperType):
        return item
    return type_of(checker, item)


def _is_a(checker: TypeChecker, item: Item, classes: tuple[str, ...]) -> bool:
    found = _type(checker, item)
    if isinstance(found, TupleType):
        found = found.partial_fallback
    return isinstance(found, Instance) and any(map(found.type.has_base, classes))


def _literal(checker: TypeChecker, item: Item) -> LiteralType | NoneType | None:
    found = _type(checker, item)
    if found is None or isinstance(found, NoneType):
        return found
    return as_literal(found)


def _identity(item: Item, literal: LiteralType | NoneType | None) -> tuple[object, str] | None:
    """A key that is equal for labels that the runtime takes as one, and the label's text."""
    if isinstance(item, nodes.FloatExpr):
        return ("builtins.int", item.value), repr(item.value)  # 1.0 is the label 1
    if isinstance(literal, LiteralType):
        return (literal.fallback.type.fullname, literal.value), literal.value_repr()
    return None if literal is None else (None, "None")
