"""Getting pydantic to take every `TypedDict`, and quietly."""

from __future__ import annotations

import sys
import typing
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, get_args, get_origin

import typing_extensions
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema

from endturn.results.annotations import fields_of, substitute
from endturn.sync import ProcessLock

_HOOK = "__get_pydantic_core_schema__"
_lock = ProcessLock()


@contextmanager
def admitting(classes: Sequence[Any], namespace: Mapping[str, object]) -> Iterator[None]:
    """A block in which pydantic can build a schema with these `TypedDict`s. They are left as they were."""
    if not classes:
        yield
        return
    with _lock, ExitStack() as undo:
        if any(_has_read_only_keys(cls, namespace) for cls in classes):
            undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", message=".* using the `ReadOnly` qualifier")
        for cls in classes:
            if _is_refused(cls) and _HOOK not in vars(cls):
                # It may be a field of the user's dataclass, where nothing else could stand in for it.
                setattr(cls, _HOOK, staticmethod(_schema_of_equal_class(cls, namespace)))
                undo.callback(delattr, cls, _HOOK)
        yield


def _is_refused(cls: type) -> bool:
    """Before Python 3.12 pydantic takes only the `TypedDict` of `typing_extensions`."""
    return sys.version_info < (3, 12) and typing.is_typeddict(cls)


def _qualifiers(hint: object) -> Iterator[object]:
    while (origin := get_origin(hint)) in (
        typing.Required,
        typing.NotRequired,
        typing.Annotated,
        typing_extensions.ReadOnly,
    ):
        yield origin
        hint = get_args(hint)[0]


def _has_read_only_keys(cls: type, namespace: Mapping[str, object]) -> bool:
    return any(typing_extensions.ReadOnly in _qualifiers(hint) for hint in fields_of(cls, namespace).values())


def _schema_of_equal_class(cls: Any, namespace: Mapping[str, object]) -> Callable[..., CoreSchema]:
    make: Any = typing_extensions.TypedDict
    equals: dict[object, type] = {}

    def core_schema(source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        if source not in equals:
            given = dict(zip(getattr(cls, "__parameters__", ()), get_args(source), strict=False))
            hints = fields_of(cls, namespace) or cls.__annotations__  # pydantic names what is undefined
            fields = {name: substitute(_marked(cls, name, hint), given) for name, hint in hints.items()}
            equal = equals[source] = make(cls.__name__, fields)
            equal.__doc__, equal.__module__ = cls.__doc__, cls.__module__
            equal.__pydantic_config__ = getattr(cls, "__pydantic_config__", None)
        return handler.generate_schema(equals[source])

    return core_schema


def _marked(cls: Any, name: str, hint: object) -> object:
    """A field's type, saying itself whether the key is required."""
    if name in cls.__required_keys__ or {typing.Required, typing.NotRequired} & set(_qualifiers(hint)):
        return hint
    return typing.NotRequired[hint]
