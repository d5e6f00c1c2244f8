"""Taking type annotations apart."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from types import EllipsisType, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

from endturn.errors import TaskDefinitionError

_ALIAS_TYPES = (TypeAliasType, getattr(typing, "TypeAliasType", TypeAliasType))


def peel(annotation: Any) -> tuple[Any, tuple[object, ...]]:
    """The type under any aliases and `Annotated`, and their metadata, the innermost first."""
    metadata: tuple[object, ...] = ()
    while True:
        if get_origin(annotation) is Annotated:
            metadata = (*annotation.__metadata__, *metadata)
            annotation = annotation.__origin__
        elif type(annotation) in _ALIAS_TYPES:
            annotation = annotation.__value__
        elif type(alias := get_origin(annotation)) in _ALIAS_TYPES:
            given = dict(zip(alias.__type_params__, get_args(annotation), strict=False))
            annotation = substitute(alias.__value__, given)
        else:
            return annotation, metadata


def substitute(hint: Any, given: Mapping[object, object]) -> Any:
    """A type with its type variables replaced by those given."""
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if given and get_origin(hint) else ()
    return hint[tuple(given.get(variable, variable) for variable in variables)] if variables else hint


def alternatives(annotation: object) -> Iterator[tuple[Any, tuple[object, ...]]]:
    """Each member of a union (one, if it is no union), with the `Annotated` metadata that applies to it."""
    annotation, metadata = peel(annotation)
    if get_origin(annotation) not in (Union, UnionType):
        yield (None if annotation is NoneType else annotation), metadata
        return
    for argument in get_args(annotation):
        for member, inner in alternatives(argument):
            yield member, (*inner, *metadata)


def union_members(annotation: object) -> list[Any]:
    """The same without the metadata."""
    return [member for member, _ in alternatives(annotation)]


def is_annotated(annotation: object) -> bool:
    """Whether `Annotated` adds to a type, or to any member of a union."""
    return any(metadata for _, metadata in alternatives(annotation))


def refuse_vague(annotation: object) -> None:
    """Refuse a result type that promises the caller nothing. Cheap enough to run at decoration."""
    if any(member is Any or member is object for member in union_members(annotation)):
        raise TaskDefinitionError(f"the result type {type_name(annotation)} says nothing. Name a real type.")
    if variable := _free_variable(annotation):
        raise TaskDefinitionError(
            f"the result type holds the type variable {variable}, which has no value at run time. "
            "Name a real type, or pass one as Task(result_type=...)."
        )


def _free_variable(annotation: object) -> str | None:
    annotation, _ = peel(annotation)
    if isinstance(annotation, typing.TypeVar):
        return annotation.__name__
    generic = getattr(annotation, "__pydantic_generic_metadata__", None)
    arguments = generic["parameters"] if generic else get_args(annotation)
    inner = (argument for argument in arguments if not hasattr(argument, "__value__"))  # may be recursive
    return next(filter(None, map(_free_variable, inner)), None)


def admits_none(annotation: object, depth: int = 0) -> bool:
    """Whether `None` fits the annotation, or the items `depth` containers down in it."""
    for member in union_members(annotation):
        if member is Any or member is object or isinstance(member, str | typing.TypeVar):
            return True
        if depth == 0:
            if member is None or (get_origin(member) is Literal and None in get_args(member)):
                return True
        elif member is not None:
            inner = [child for _, child in children(member, {})]
            if not inner or any(admits_none(child, depth - 1) for child in inner):
                return True
    return False


def children(annotation: object, namespace: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
    """The types directly inside a type, each with its step in a field path."""
    inner, _ = peel(annotation)
    origin: Any = get_origin(inner)
    if inner is not annotation:
        yield "", inner
    elif origin is not Literal:
        for argument in get_args(inner):
            if not isinstance(argument, list | EllipsisType):
                yield ("" if origin in (Union, UnionType) else "[]"), argument
        for name, field in fields_of(origin or inner, namespace).items():
            yield f".{name}", field


def fields_of(owner: object, namespace: Mapping[str, object]) -> dict[str, Any]:
    """The type of each field of a record class. Empty for anything else."""
    if not isinstance(owner, type):
        return {}
    if hasattr(owner, "__pydantic_fields__"):
        return {name: field.rebuild_annotation() for name, field in owner.__pydantic_fields__.items()}
    if not (dataclasses.is_dataclass(owner) or is_typeddict(owner) or hasattr(owner, "_fields")):
        return {}
    try:
        hints = get_type_hints(owner, localns={**namespace, owner.__name__: owner}, include_extras=True)
    except NameError:
        return {}  # pydantic names what is undefined
    class_variable: Any = typing.ClassVar
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not class_variable}


def walk(annotation: object, namespace: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
    """Every type within a type, once, with its field path. Inner types come before outer ones."""
    seen: dict[int | str, object] = {}

    def visit(path: str, node: object) -> Iterator[tuple[str, Any]]:
        key = repr(node) if type(get_origin(node)) in _ALIAS_TYPES else id(node)  # it is made anew each time
        if key not in seen:
            seen[key] = node
            for step, child in children(node, namespace):
                yield from visit(path + step, child)
            yield path, node

    return visit("result", annotation)


def type_name(annotation: object) -> str:
    if isinstance(annotation, type):
        return annotation.__name__
    return repr(annotation).replace("typing.", "").replace("collections.abc.", "")
