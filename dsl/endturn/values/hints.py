"""Evaluating the annotations of arguments, which need not all be defined at run time."""

from __future__ import annotations

import collections.abc
import operator
import typing
from collections.abc import Mapping
from types import SimpleNamespace, UnionType
from typing import get_args, get_origin

import typing_extensions

from endturn.results.annotations import substitute

_USUAL_NAMES = {**vars(typing_extensions), **vars(collections.abc)}


class Undefined(type):
    """A class that an annotation names, but that is not at hand: a `TYPE_CHECKING` import, or a local name.

    Its name still tells which of a value's base classes was declared.
    """

    def __getattr__(cls, name: str) -> Undefined:
        if name.startswith("_"):
            raise AttributeError(name)
        return Undefined(name, (), {})

    def __getitem__(cls, _: object) -> Undefined:
        return cls


def evaluate(annotation: object, module: dict[str, object], names: Mapping[str, object]) -> object:
    """The annotation with its strings evaluated. It raises whatever they do."""
    holder = SimpleNamespace(__annotations__={"it": annotation})
    return typing_extensions.get_type_hints(holder, module, names, include_extras=True)["it"]


def resolve(annotation: object, module: dict[str, object], names: Mapping[str, object]) -> object:
    """The same, but it never raises: an unknown name is `Undefined`, and what is no type gives `object`."""
    known = dict(names)
    while True:
        try:
            return evaluate(annotation, module, known)
        except NameError as error:
            if error.name is None or error.name in known:
                return object
            known[error.name] = _USUAL_NAMES.get(error.name) or Undefined(error.name, (), {})
        except (AttributeError, TypeError, SyntaxError):
            return object


def with_self(annotation: typing.Any, cls: type) -> object:
    """The annotation of a field, with `Self` replaced by the class that has the field."""
    if annotation is typing.Self:
        return cls
    arguments = get_args(annotation)
    replaced = tuple(with_self(each, cls) for each in arguments)
    if all(map(operator.is_, arguments, replaced)):
        return annotation
    origin = get_origin(annotation)
    return (typing.Union if origin is UnionType else origin)[replaced]


def annotations_of(owner: object) -> dict[str, object]:
    """A function's or class's own annotations, even if they name what is not defined."""
    return typing_extensions.get_annotations(owner, format=typing_extensions.Format.FORWARDREF)


def type_parameters(owner: object) -> dict[str, object]:
    """The names that `class Box[T]` or `def first[T]` gives to its annotations."""
    return {each.__name__: each for each in getattr(owner, "__type_params__", ())}


def type_arguments(annotation: object) -> dict[object, object]:
    """What each type variable of a generic class or alias, and of its bases, stands for."""
    origin = get_origin(annotation) or annotation
    given = dict(zip(getattr(origin, "__parameters__", ()), get_args(annotation), strict=False))
    inherited: dict[object, object] = {}
    for base in getattr(origin, "__orig_bases__", ()):
        if get_origin(base) not in (typing.Generic, typing.Protocol):
            inherited |= type_arguments(substitute(base, given))
    return inherited | given
