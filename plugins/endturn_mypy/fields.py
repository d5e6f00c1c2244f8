"""The fields of a pydantic model or a dataclass, read the same way with or without `pydantic.mypy`."""

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import TypeInfo, Var
from mypy.types import Instance, Type

from endturn_mypy import names


def has_fields(info: TypeInfo) -> bool:
    return any(base.fullname == names.BASE_MODEL or "dataclass" in base.metadata for base in info.mro)


def fields_of(owner: Instance) -> dict[str, tuple[Type, TypeInfo]]:
    """Each field's type, with the owner's type arguments filled in, and the class that declares it."""
    fields = {}
    for base in reversed(owner.type.mro):
        for name in _declared_in(base, owner.type.has_base(names.BASE_MODEL)):
            symbol = base.names.get(name)
            if symbol is not None and isinstance(symbol.node, Var) and symbol.node.type is not None:
                fields[name] = as_seen_from(owner, base, symbol.node.type), base
    return fields


def as_seen_from(owner: Instance, base: TypeInfo, member: Type) -> Type:
    """The type of a member that `base` declares."""
    if not base.type_vars:
        return member
    return expand_type_by_instance(member, map_instance_to_supertype(owner, base))


def _declared_in(base: TypeInfo, in_model: bool) -> list[str]:
    if not in_model:
        attributes = base.metadata.get("dataclass", {}).get("attributes", ())
        return [each["name"] for each in attributes if each["name"] != "_"]  # `_: KW_ONLY` is no field
    if base.fullname in (names.BASE_MODEL, "builtins.object") or base.module_name == "pydantic_settings.main":
        return []
    return [
        name
        for name, symbol in base.names.items()
        if not (name.startswith("_") or name == "model_config" or symbol.implicit or symbol.plugin_generated)
        and isinstance(field := symbol.node, Var)
        and not (field.is_classvar or field.is_inferred or field.is_property)
    ]
