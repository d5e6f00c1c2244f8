"""Reading `{user.name}`: an attribute or key, as the declared type would send it."""

from __future__ import annotations

from collections.abc import Mapping

from endturn.values.declared import declare, declared_result, type_of_field
from endturn.values.dumping import FOR_PROMPTS
from endturn.values.encoder import Encoder
from endturn.values.layout import Layout
from endturn.values.records import is_record
from endturn.values.typed import Typed


def attribute_of(holder: Typed, name: str) -> Typed:
    """A field, key or other attribute. `ValueError` if there is none, or if its type does not send it."""
    value, declared = holder.value, holder.declared
    if isinstance(value, Typed):
        return attribute_of(value, name)
    if declared.has_serializer:
        written = Encoder().encode(value, declared)
        if isinstance(written, dict) and name in written:
            return Typed.of(written[name])
        raise ValueError(f"the serializer of the {type(value).__name__} writes no {name!r}")

    if is_record(type(value)):
        layout = declared.layout_of_class(type(value))
        if name in layout.own.names.values() or name in (getattr(value, "__pydantic_extra__", None) or ()):
            return _field(value, layout, name)
    elif isinstance(value, Mapping) and name in value:
        if as_record := declared.layout_of_mapping(value):
            return _field(value, as_record, as_record.declared.names.get(name, name))
        return Typed(value[name], declared.entry)
    if not hasattr(value, name):
        raise ValueError(f"a {type(value).__name__} has no {name!r}")
    getter = getattr(getattr(type(value), name, None), "fget", None)
    return Typed(getattr(value, name), declared_result(getter) if getter else declare(object))


def _field(value: object, layout: Layout, name: str) -> Typed:
    raws = layout.read(value)
    written = FOR_PROMPTS.written_fields(value, raws, layout)
    if layout.declared.is_root and layout.needs_pydantic:
        written = {"root": written}
    declared = type_of_field(layout, name)
    if isinstance(written, dict) and name in written:
        if name in raws and FOR_PROMPTS.is_unchanged(written[name], raws[name]):
            return Typed(raws[name], declared)
        return Typed.of(written[name])
    if name in raws and not layout.is_rewritten:
        return Typed(raws[name], declared)
    raise ValueError(
        f"{layout.declared.cls.__name__} does not send {name!r}: it is excluded, or only a subclass has it. "
        "To send it, pass it as an argument of its own"
    )
