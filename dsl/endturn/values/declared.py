"""An annotation, compiled into what it allows a value to show to a model.

pydantic's own serializer for the annotation is not enough. Where a value does not match exactly (a tuple
for `list[User]`, a `Collection[User]`, a dict for a model), it falls back to sending every field.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, ItemsView, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from types import NoneType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from endturn.values.hints import Undefined, annotations_of, resolve, type_parameters
from endturn.values.layout import Layout, likeliest
from endturn.values.members import Member, as_container, members_of
from endturn.values.records import Record, adapter_for, config_of, is_record, record_of, version_of

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_MOST_KEPT = 1024
_LEAF_SETTINGS = ("json_encoders", "ser_json_bytes", "ser_json_temporal", "ser_json_timedelta")


class Declared:
    """What one annotation declares. Make it with `declare`. `owner` is the class whose config applies."""

    def __init__(self, annotation: object, owner: type | None) -> None:
        self.annotation = annotation
        self._owner = owner
        self._members = list(members_of(annotation))
        self._layouts: dict[type, Layout] = {}
        self.classes = classes = {member.cls for member in self._members}
        self._undefined = {cls.__name__ for cls in classes if isinstance(cls, Undefined)}
        self.is_open = object in classes
        self._takes_mappings = self.is_open or any(map(_is_mapping, classes))
        self.admits_none = self.is_open or NoneType in classes or bool(self._undefined)
        self.admits_nan = any(cls.__name__ in ("float", "Decimal") for cls in classes)
        self.sends_nan = self.admits_nan and not self.admits_none
        self.has_serializer = any(member.serializers for member in self._members)
        self.needs_pydantic = self.has_serializer or any(map(self._is_pydantics_job, classes))

    def _is_pydantics_job(self, cls: type) -> bool:
        if is_record(cls) or cls in (object, NoneType) or cls.__module__.startswith("endturn."):
            return False
        if hasattr(cls, "__get_pydantic_core_schema__"):
            return True
        config = config_of(self._owner)
        if config is None or (issubclass(cls, Iterable) and not issubclass(cls, str | bytes)):
            return False
        return cls is bytes or any(setting in config for setting in _LEAF_SETTINGS)

    @cached_property
    def mentions_serializer(self) -> bool:
        """Whether it has `Annotated` serializers, for the value or for its items."""
        inner = (declare(each) for each in get_args(self.annotation) if get_origin(each))
        return self.has_serializer or any(each.mentions_serializer for each in inner)

    @cached_property
    def adapter(self) -> TypeAdapter[tuple[object]]:
        """For a type that `needs_pydantic`."""
        serializers = [each for member in self._members for each in member.serializers]
        adapter = adapter_for(self.annotation, self._owner)
        adapter = adapter or adapter_for(Annotated[Any, None, *serializers], self._owner)
        if adapter is None:
            raise ValueError(f"pydantic cannot build the serializer of {self.annotation}")
        return adapter

    @cached_property
    def item(self) -> Declared:
        """Of the items of a list, set or other collection."""
        items: list[object] = []
        for cls, arguments in self._containers:
            if issubclass(cls, ItemsView):
                items.append(tuple.__class_getitem__(arguments))
            elif issubclass(cls, tuple):
                items += [each for each in arguments if each is not ...]
            elif not issubclass(cls, Mapping):
                items.append(arguments[0])
        return self._either(items)

    def of_items(self, count: int) -> list[Declared]:
        """Of each item of a collection with this many."""
        if self._positions and len(self._positions) == count:
            return self._positions
        return [self.item] * count

    @cached_property
    def _positions(self) -> list[Declared] | None:
        """Of each item, if the only collection that it admits is a tuple of fixed length."""
        match self._containers:
            case [(cls, arguments)] if issubclass(cls, tuple) and ... not in arguments:
                return [declare(each, self._owner) for each in arguments]
        return None

    @cached_property
    def key(self) -> Declared:
        return self._either([given[0] for cls, given in self._containers if issubclass(cls, Mapping)])

    @cached_property
    def entry(self) -> Declared:
        """Of the values of a mapping."""
        mappings = (given for cls, given in self._containers if issubclass(cls, Mapping))
        return self._either([given[1] for given in mappings if len(given) == 2])

    @cached_property
    def _containers(self) -> list[tuple[type, tuple[object, ...]]]:
        return [found for member in self._members if (found := as_container(member.annotation))]

    def _either(self, annotations: list[Any]) -> Declared:
        return declare(Union[*annotations], self._owner) if annotations else declare(object)

    @property
    def _records(self) -> list[Record]:
        records = (record_of(each.annotation, self._owner) for each in self._members if is_record(each.cls))
        # A base with no fields, such as `BaseModel`, stands for any of its subclasses.
        return [record for record in records if record.names]

    def layout_of_class(self, cls: type) -> Layout:
        """Which fields to send of an instance of a record class."""
        layout = self._layouts.get(cls)
        if layout is None or layout.version is not version_of(cls):
            if len(self._layouts) >= _MOST_KEPT:
                self._layouts.clear()
            own = record_of(cls, self._owner)
            layout = self._layouts[cls] = _layout(self._declared_for(own) or own, own)
        return layout

    def is_base_of(self, cls: type) -> bool:
        """Whether it names a record class that `cls` is, or inherits from."""
        return any(record.cls in cls.__mro__ for record in self._records)

    def _declared_for(self, own: Record) -> Record | None:
        records = self._records
        by_class = {record.cls: record for record in records}
        for base in own.cls.__mro__:
            if base in by_class or (base.__name__ in self._undefined and is_record(base)):
                record = by_class.get(base) or record_of(base, self._owner)
                is_polymorphic = record.config.get("polymorphic_serialization")
                return record if record.names and not is_polymorphic else None
        if any(member.cls in own.cls.__mro__ for member in self._members):
            return None
        return likeliest(records, dict.fromkeys(own.fields))

    def layout_of_mapping(self, mapping: Mapping[object, object]) -> Layout | None:
        """Which keys to send of a mapping that stands for a record. `None` if all are sent."""
        if self._takes_mappings or not self._mapping_layouts:
            return None
        record = likeliest(self._mapping_layouts, mapping)
        return None if record is None else self._mapping_layouts[record]

    @cached_property
    def _mapping_layouts(self) -> dict[Record, Layout]:
        return {record: _layout(record, record) for record in self._records}


def declare(annotation: object, owner: type | None = None) -> Declared:
    """Compile an annotation whose strings have been evaluated."""
    try:
        hash(annotation)
    except TypeError:
        return Declared(annotation, owner)
    return _declared(annotation, owner)


_declared = lru_cache(_MOST_KEPT)(Declared)


def declared_result(function: Callable[..., object]) -> Declared:
    """What a function, method, partial or callable object says that it returns."""
    inner: Any = inspect.unwrap(function)
    if isinstance(inner, partial):
        return declared_result(inner.func)
    if inspect.isclass(inner):
        return declare(inner)
    if not inspect.isroutine(inner):
        return declared_result(inner.__call__)
    written = annotations_of(inner).get("return", object)
    if isinstance(written, type):
        return declare(written)
    returned = resolve(written, getattr(inner, "__globals__", {}), type_parameters(inner))
    return declare(Union[*map(_awaited, members_of(returned))])


def _awaited(member: Member) -> object:
    annotation = member.annotation
    if (issubclass(member.cls, Awaitable) or member.cls.__name__ == "ToolReturn") and get_args(annotation):
        annotation = get_args(annotation)[-1]
    return Annotated[annotation, *member.serializers] if member.serializers else annotation


def type_of_field(layout: Layout, name: str) -> Declared:
    """The type of one of a layout's fields, or else that of its record's extra ones."""
    if name in layout.fields:
        _, declared = layout.fields[name]
        return declared
    return declare(layout.declared.extra_annotation)


def _layout(declared: Record, own: Record) -> Layout:
    fields = {}
    for name, field in declared.fields.items():
        if (own_field := own.fields.get(name)) is None:
            continue
        if declare(own_field.annotation).mentions_serializer:
            fields[name] = field, declare(own_field.annotation, own.owner)
        else:
            fields[name] = field, declare(field.annotation, declared.owner)
    return Layout(declared, own, fields)


def _is_mapping(cls: type) -> bool:
    return not is_record(cls) and issubclass(cls, Mapping)
