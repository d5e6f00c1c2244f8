"""Taking the annotation of an argument apart into the types that it admits."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from endturn.results.annotations import substitute
from endturn.values.hints import type_arguments
from endturn.values.records import is_record

_NOT_SERIALIZERS = ("SerializeAsAny", "Discriminator", "Tag", "_OnErrorOmit")


class Member(NamedTuple):
    """One member of a union, without aliases, and with only the metadata that bears on serialising."""

    annotation: Any
    serializers: tuple[object, ...] = ()

    @property
    def cls(self) -> type:
        origin = get_origin(self.annotation) or self.annotation
        return origin if isinstance(origin, type) else type(origin)


def members_of(annotation: Any, serializers: tuple[object, ...] = ()) -> Iterator[Member]:
    """The types that an annotation admits, under any unions, aliases, `Annotated` and type variables."""
    origin = get_origin(annotation)
    inner: Iterable[object]
    if origin is Annotated:
        metadata = [each for given in annotation.__metadata__ for each in getattr(given, "metadata", [given])]
        opts_out = any(type(each).__name__ == "SerializeAsAny" for each in metadata)
        inner = [object if opts_out else annotation.__origin__]
        serializers = (*filter(_may_serialise, metadata), *serializers)
    elif origin in (Union, UnionType):
        inner = get_args(annotation)
    elif type(origin or annotation).__name__ == "TypeAliasType":
        inner = [substitute((origin or annotation).__value__, type_arguments(annotation))]
    elif isinstance(annotation, TypeVar):
        inner = annotation.__constraints__ or [annotation.__bound__ or object]
    elif hasattr(annotation, "__supertype__"):
        inner = [annotation.__supertype__]
    elif origin is Literal and None in get_args(annotation):
        inner = [NoneType, *(Literal[each] for each in get_args(annotation) if each is not None)]
    elif annotation is None:
        inner = [NoneType]
    elif annotation is Any or type(annotation).__name__ in ("str", "ForwardRef"):
        inner = [object]
    else:
        yield Member(annotation, serializers)
        return
    for each in inner:
        yield from members_of(each, serializers)


def _may_serialise(metadata: object) -> bool:
    kind = type(metadata)
    if kind.__module__ == "pydantic.functional_validators" or kind.__name__ in _NOT_SERIALIZERS:
        return False
    return hasattr(metadata, "__get_pydantic_core_schema__")


def as_container(annotation: object) -> tuple[type, tuple[object, ...]] | None:
    """A collection's class and type arguments, those of `list[User]` for `class Users(list[User])`."""
    cls = get_origin(annotation) or annotation
    if not isinstance(cls, type) or is_record(cls) or not issubclass(cls, Iterable | AsyncIterable):
        return None
    for base in getattr(cls, "__orig_bases__", ()):
        if found := as_container(substitute(base, type_arguments(annotation))):
            return found
    return (cls, get_args(annotation)) if get_args(annotation) else None
