"""Taking the annotation of an argument apart into the types that it admits."""

from __future__ import annotations

from collections.abc import AsyncIterable, Iterable, Iterator, Sequence
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from endturn.results.annotations import alternatives, substitute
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


def members_of(annotation: object, outer: tuple[object, ...] = ()) -> Iterator[Member]:
    """The types that an annotation admits, under any unions, aliases, `Annotated` and type variables."""
    for member, given in alternatives(annotation):
        metadata = [each for one in given for each in getattr(one, "metadata", [one])]  # a `Field` holds more
        serializers = (*filter(_may_serialise, metadata), *outer)
        if any(type(each).__name__ == "SerializeAsAny" for each in metadata):
            yield Member(object, serializers)
        elif meanings := _stands_for(member):
            for each in meanings:
                yield from members_of(each, serializers)
        else:
            yield Member(NoneType if member is None else member, serializers)


def _stands_for(member: object) -> Sequence[object]:
    """The types behind a type variable, a `NewType` or the like. Empty for a type that is itself."""
    if isinstance(member, TypeVar):
        return member.__constraints__ or [member.__bound__ or object]
    if hasattr(member, "__supertype__"):
        return [member.__supertype__]
    if get_origin(member) is Literal and None in get_args(member):
        return [None, *(Literal[each] for each in get_args(member) if each is not None)]
    if member is Any or type(member).__name__ in ("str", "ForwardRef"):
        return [object]
    return []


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
