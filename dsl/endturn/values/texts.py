"""Finding the texts that a model is sent, which are those that a `Quote` may come from."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, MappingView
from enum import Enum
from typing import Any, TypeAlias

from endturn.limits import MAX_NESTING
from endturn.values.declared import Declared, declare, type_of_field
from endturn.values.dumping import FOR_PROMPTS, is_numpy
from endturn.values.layout import Layout
from endturn.values.records import is_record
from endturn.values.typed import Typed
from endturn.values.walk import is_media

_Part: TypeAlias = tuple[object, object, Declared]
"""A key, index or field name, with its value and declared type."""


def texts_in(values: Mapping[str, object]) -> dict[str, str]:
    """Each text by its path, such as `pages[2]` or `email.body`, in values as a `Serialiser` takes them.

    A text that its declared type hides, or that a serializer changes, is left out.
    """
    undeclared = declare(object)
    return dict(found for name, value in values.items() for found in _texts(name, value, undeclared, 0))


def _texts(path: str, value: object, declared: Declared, depth: int) -> Iterator[tuple[str, str]]:
    while isinstance(value, Typed):
        declared, value = value.declared, value.value
    if isinstance(value, Enum) or is_media(value) or depth > MAX_NESTING or _is_rewritten(value, declared):
        return
    if isinstance(value, str):
        yield path, value
        return
    has_attributes = is_record(type(value))
    for key, part, inner in _parts(value, declared):
        step = f".{key}" if has_attributes else f"[{key!r}]"
        yield from _texts(path + step, part, inner, depth + 1)


def _is_rewritten(value: object, declared: Declared) -> bool:
    if not declared.needs_pydantic or value is None:
        return False
    return not FOR_PROMPTS.is_unchanged(FOR_PROMPTS.dump(declared.adapter, value), value)


def _parts(value: Any, declared: Declared) -> list[_Part]:
    if is_record(type(value)):
        return _fields(value, declared.layout_of_class(type(value)))
    if isinstance(value, Mapping):
        if layout := declared.layout_of_mapping(value):
            return _fields(value, layout)
        return [(key, entry, declared.entry) for key, entry in value.items()]
    if isinstance(value, set | frozenset):
        value = sorted(item for item in value if isinstance(item, str))
    elif is_numpy(type(value)) and value.dtype.kind in "UOT":  # strings or objects
        value = value.tolist()
    if not isinstance(value, list | tuple | deque | MappingView):
        return []
    items: list[object] = list(value)  # type: ignore[arg-type]
    return list(zip(range(len(items)), items, declared.of_items(len(items)), strict=True))


def _fields(value: object, layout: Layout) -> list[_Part]:
    raws = layout.read(value)
    names = FOR_PROMPTS.unchanged_fields(value, raws, layout)
    return [(name, raws[name], type_of_field(layout, name)) for name in names]
