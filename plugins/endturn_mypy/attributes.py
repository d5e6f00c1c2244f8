"""What one step of `{param.attr}` finds: a key of a mapping, or an attribute.

mypy's own member access is not used, as it reports errors and defers the module for inferred types.
"""

from collections.abc import Iterable

from mypy import types
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import Decorator, FuncDef, SymbolNode, Var
from mypy.types import Instance, ProperType, Type, get_proper_type

from endturn_mypy import names
from endturn_mypy.fields import as_seen_from
from endturn_mypy.site import ANY, Site


def alternatives(site: Site, owners: Iterable[Type]) -> list[ProperType]:
    """Each distinct type that a value may have."""
    found: dict[ProperType, None] = {}
    for owner in owners:
        if isinstance(owner, types.TypeAliasType) and owner.alias is not None:
            site.dependencies.add(site.checker, owner.alias)
        proper = get_proper_type(owner)
        if isinstance(proper, types.UnionType):
            found |= dict.fromkeys(alternatives(site, proper.relevant_items()))
        elif isinstance(proper, types.TypeVarType):
            found |= dict.fromkeys(alternatives(site, proper.values or [proper.upper_bound]))
        else:
            found[proper] = None
    return list(found)


def lookup(site: Site, owner: ProperType, name: str) -> Type | None:
    """The member's type, `Any` if that cannot be known, or `None` if there is no such member."""
    if isinstance(owner, types.NoneType):
        owner = site.checker.named_type("builtins.object")
    instance = _instance(owner)
    if instance is None:
        return ANY
    info = instance.type
    site.dependencies.add(site.checker, info)
    base = info.get_containing_type_info(name)
    if isinstance(owner, types.TypedDictType):
        return owner.items.get(name, ANY if base else None)
    if info.has_base(names.MAPPING):
        mapping = map_instance_to_supertype(instance, site.checker.lookup_typeinfo(names.MAPPING))
        return ANY if base else mapping.args[1]
    if base is None:
        if info.fallback_to_any or info.get("__getattr__"):
            return ANY
        return None
    return as_seen_from(instance, base, _value_type(base.names[name].node))


def public_names(owner: ProperType) -> list[str]:
    if isinstance(owner, types.TypedDictType):
        return list(owner.items)
    instance = _instance(owner)
    if instance is None:
        return []
    return [name for base in instance.type.mro for name in base.names if not name.startswith("_")]


def _instance(owner: ProperType) -> Instance | None:
    if isinstance(owner, types.TypedDictType | types.LiteralType):
        return owner.fallback
    if isinstance(owner, types.TupleType):
        return owner.partial_fallback
    return owner if isinstance(owner, Instance) else None


def _value_type(member: SymbolNode | None) -> Type:
    match member:
        case Decorator(var=Var(is_property=True), func=FuncDef(type=types.CallableType() as getter)):
            declared = getter.ret_type
        # An inferred type may not be there yet, and the verdict must not depend on the order of files.
        case Var(type=Type() as declared, is_inferred=False):
            pass
        case _:
            return ANY
    proper = get_proper_type(declared)
    if isinstance(proper, Instance) and proper.type.get("__get__"):
        return ANY  # a descriptor gives something other than itself
    return declared
