"""Turning a value into plain data for a model, with only what its declared type shows."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import MISSING

from endturn.limits import MAX_NESTING, MAX_VALUES
from endturn.missing import is_missing
from endturn.results.labels import telling_value
from endturn.results.scored import Scored
from endturn.values.declared import Declared, declare, type_of_field
from endturn.values.dumping import FOR_PROMPTS, FOR_TOOLS, is_numpy, plain
from endturn.values.layout import Layout
from endturn.values.records import is_record
from endturn.values.typed import Typed
from endturn.values.walk import TooDeep, TooMany, is_media_class

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

_Method: TypeAlias = "Callable[[Encoder, Any, Declared, int], object]"


class Encoder:
    """Reduces values to lists, dicts and leaves that pydantic can write, and collects their media.

    A tool's result is spelt as pydantic-ai spells it: by serialization alias, and enums by value, which
    is all that the schemas of other tools give. What cannot be sent raises `ValueError`.
    """

    def __init__(self, *, is_tool_result: bool = False) -> None:
        self.attachments: list[UserContent] = []
        self.characters = 0
        self._values = 0
        self._is_tool_result = is_tool_result
        self.dumper = FOR_TOOLS if is_tool_result else FOR_PROMPTS
        self._enum_names: dict[int, object] = {}

    def encode(self, value: object, declared: Declared, depth: int = 0) -> object:
        if declared.needs_pydantic:
            return self._through_pydantic(value, declared, depth)
        if type(value) is str:
            self.characters += len(value)
            return value
        kind: type = type(value)
        if kind is int or kind is bool or value is None:
            return value
        return self._method_for(kind)(self, value, declared, depth)

    @classmethod
    @lru_cache(maxsize=1024)
    def _method_for(cls, kind: type) -> _Method:
        table: list[tuple[bool, _Method]] = [
            (kind is Typed, cls._typed),
            (kind is Scored, cls._scored),
            (issubclass(kind, Enum), cls._enum),
            (issubclass(kind, float), cls._float),
            (issubclass(kind, str | bytes), cls._leaf),
            (is_media_class(kind), cls._media),
            (is_record(kind), cls._record),
            (issubclass(kind, Mapping), cls._mapping),
            (issubclass(kind, set | frozenset), cls._set),
            (issubclass(kind, list | tuple | deque | range | MappingView), cls._sequence),
            (is_numpy(kind), cls._numpy),
            (issubclass(kind, Iterator), cls._iterator),
        ]
        return next((method for applies, method in table if applies), cls._leaf)

    def _enter(self, size: int, depth: int) -> int:
        """Count the children of a container, and return their depth."""
        self._values += size
        if self._values > MAX_VALUES:
            raise TooMany
        if depth > MAX_NESTING:
            raise TooDeep
        return depth + 1

    # Leaves

    def _leaf(self, value: object, declared: Declared, depth: int) -> object:
        if isinstance(value, str | bytes | bytearray):
            self.characters += len(value)
        elif is_missing(value) and not (declared.sends_nan and hasattr(value, "is_nan")):
            return None
        return value

    def _float(self, value: float, declared: Declared, depth: int) -> object:
        return None if math.isnan(value) and not declared.sends_nan else value

    def _enum(self, member: Enum, declared: Declared, depth: int) -> object:
        name = self._enum_names.get(id(member))
        if name is None:
            if self._is_tool_result or isinstance(member.value, str) or not member.name:
                name = self.encode(member.value, declare(object), depth + 1)
            else:
                name = " ".join(filter(None, (member.name, telling_value(member))))
            self._enum_names[id(member)] = name
        return name

    def _media(self, value: UserContent, declared: Declared, depth: int) -> object:
        self.attachments.append(value)
        return f"(attachment {len(self.attachments)})"

    def _numpy(self, value: Any, declared: Declared, depth: int) -> object:
        if value.size > MAX_VALUES:
            raise TooMany
        return self.encode(plain(value), declared, depth)

    def _typed(self, typed: Typed, declared: Declared, depth: int) -> object:
        return self.encode(typed.value, typed.declared, depth)

    def _scored(self, scored: Scored[object], declared: Declared, depth: int) -> object:
        return self.encode({"value": scored.value, "confidence": scored.confidence}, declare(object), depth)

    def _iterator(self, value: object, declared: Declared, depth: int) -> object:
        raise ValueError(f"reading a {type(value).__name__} would use it up, so make it a list")

    # Containers

    def _sequence(self, value: Any, declared: Declared, depth: int) -> list[object]:
        items = list(islice(value, MAX_VALUES + 1))
        depth = self._enter(len(items), depth)
        encode = self.encode
        pairs = zip(items, declared.of_items(len(items)), strict=True)
        return [encode(item, each, depth) for item, each in pairs]

    def _set(self, value: object, declared: Declared, depth: int) -> object:
        """Sorted, since a set's own order changes from process to process."""
        return sorted(self._sequence(value, declared, depth), key=self.dumper.to_json)

    def _mapping(self, value: Mapping[object, object], declared: Declared, depth: int) -> object:
        if layout := declared.layout_of_mapping(value):
            return self._fields(value, layout, depth)
        depth = self._enter(len(value), depth)
        keys, entries = declared.key, declared.entry
        data = {self._key(key, keys, depth): self.encode(each, entries, depth) for key, each in value.items()}
        if len(data) < len(value):
            raise ValueError("two keys of a dict would be written alike, and one entry lost")
        return data

    def _key(self, key: object, declared: Declared, depth: int) -> object:
        if isinstance(key, tuple):
            return tuple(self._key(each, declared.item, depth) for each in key)
        encoded = self.encode(key, declared, depth)
        return self.dumper.to_json(encoded) if isinstance(encoded, dict | list) else encoded

    # Records

    def _record(self, value: object, declared: Declared, depth: int) -> object:
        layout = declared.layout_of_class(type(value))
        if not layout.is_plain:
            return self._fields(value, layout, depth)
        depth = self._enter(len(layout.fields), depth)
        data = {}
        for name, (field, each) in layout.fields.items():
            raw = getattr(value, name, MISSING)
            if raw is not MISSING:
                key = field.dump_key if self._is_tool_result else field.schema_key
                data[key] = self.encode(raw, each, depth)
        return data

    def _fields(self, value: object, layout: Layout, depth: int) -> object:
        """A record whose layout is not plain, or a mapping that stands for a record."""
        raws = layout.read(value)
        depth = self._enter(len(raws), depth)
        written = self.dumper.written_fields(value, raws, layout)
        if layout.declared.is_root or not isinstance(written, dict):
            declared = type_of_field(layout, "root")
            if layout.needs_pydantic:
                return self._unless_changed(written, raws.get("root", MISSING), declared, depth)
            return self.encode(raws.get("root", value), declared, depth)

        data = {}
        for name in written if layout.is_rewritten else raws | written:
            declared = type_of_field(layout, name)
            if name in layout.fields:
                field, _ = layout.fields[name]
                key = field.dump_key if self._is_tool_result else field.schema_key
            else:
                key = layout.declared.computed.get(name, name)
            if name in written:
                data[key] = self._unless_changed(written[name], raws.get(name, MISSING), declared, depth)
            else:
                data[key] = self.encode(raws[name], declared, depth)
        return data

    # Users' serializers

    def _through_pydantic(self, value: object, declared: Declared, depth: int) -> object:
        if isinstance(value, Typed):
            return self._typed(value, declared, depth)
        if declared.admits_none and is_missing(value):
            value = None
        written = self.dumper.dump(declared.adapter, value)
        return self._unless_changed(written, value, declared, depth)

    def _unless_changed(self, written: object, raw: object, declared: Declared, depth: int) -> object:
        """What a serializer wrote. A value that it left alone gets our form of enums, sets and media."""
        kind: type = type(raw)
        method = self._method_for(kind)
        has_our_form = method not in (self._method_for(str), self._method_for(float))
        if has_our_form and self.dumper.is_unchanged(written, raw):
            return method(self, raw, declared, depth)
        return self.encode(written, declare(object), depth)
