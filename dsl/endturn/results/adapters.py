"""Building pydantic validators, and saying where a type defeats them."""

from __future__ import annotations

import json
import sys
import typing
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from enum import Enum
from typing import Any, get_args, get_origin

import typing_extensions
from pydantic import GetCoreSchemaHandler, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import CoreSchema

from endturn.errors import TaskDefinitionError
from endturn.results import core_schemas
from endturn.results.annotations import children, fields_of, member_docstring, type_name, walk
from endturn.results.label_fields import SCORED_DATA_MARK

Schema = dict[str, Any]

_DECIMAL = r"^-?[0-9]+(\.[0-9]+)?$"
_LAZY = (Iterable, Iterator, Generator, AsyncIterable, AsyncIterator, AsyncGenerator)


class _ForModels(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it repeats the name, and costs tokens in every request

    def enum_schema(self, schema: Any) -> Schema:
        """pydantic lists only the values, and `[1, 2]` leaves a model to guess."""
        described = super().enum_schema(schema)
        lines = [described.get("description")]
        for member, value in zip(schema["members"], described["enum"], strict=True):
            says_enough = isinstance(value, str) and _length(value) >= _length(member.name)
            name = None if says_enough else member.name
            if told := ": ".join(filter(None, (name, member_docstring(member)))):
                lines.append(f"{json.dumps(value, ensure_ascii=False)}={' '.join(told.split())}")
        return described | {"description": "\n".join(filter(None, lines))} if any(lines) else described

    def decimal_schema(self, schema: Any) -> Schema:
        """A string, since servers and clients pass a JSON number through a float, which loses digits."""
        signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "multiple_of": "a multiple of"}
        limits = [f"{sign} {schema[key]}" for key, sign in signs.items() if schema.get(key) is not None]
        described = {"description": f"A number {' and '.join(limits)}"} if limits else {}
        return {"type": "string", "pattern": _DECIMAL, **described}

    def typed_dict_schema(self, schema: Any) -> Schema:
        if core_schemas.mark(schema, SCORED_DATA_MARK):
            return self.generate_inner(schema["fields"]["value"]["schema"])
        return super().typed_dict_schema(schema)

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value


def _length(text: str) -> int:
    return sum(map(str.isalnum, text))


def compile_type(annotation: Any, namespace: Mapping[str, Any]) -> tuple[TypeAdapter[Any], Schema]:
    """The validator and JSON schema of a type. `namespace` has the local names that it may mention."""
    for path, node in walk(annotation, namespace):
        if isinstance(node, type) and issubclass(node, Enum) and not len(node):
            raise TaskDefinitionError(f"{path} is the enum {node.__name__}, which has no members.")
        if (get_origin(node) or node) in _LAZY:
            raise TaskDefinitionError(
                f"{path} is {type_name(node)}, which could be checked only after the call had returned. "
                "Use list[...], or Iterator[...] as the whole result."
            )
        _admit_stdlib_typed_dict(get_origin(node) or node, namespace)
    try:
        return _compile(annotation, namespace)
    except PydanticUndefinedAnnotation as error:
        raise TaskDefinitionError(undefined_name(error.name)) from None
    except PydanticUserError:
        path, culprit = _culprit("result", annotation, namespace, [])
        raise TaskDefinitionError(
            f"{path} is {type_name(culprit)}, which has no JSON schema. "
            "Use a pydantic model, a dataclass, a TypedDict or a JSON type there."
        ) from None


def undefined_name(name: str | None) -> str:
    return (
        f"the result type mentions {name}, which is not defined at run time. "
        "Define it, or import it outside `if TYPE_CHECKING:`."
    )


def _compile(annotation: Any, namespace: Mapping[str, Any]) -> tuple[TypeAdapter[Any], Schema]:
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    if not adapter.pydantic_complete:
        adapter.rebuild(_types_namespace=namespace)
    schema = adapter.json_schema(schema_generator=_ForModels)
    for name, definition in schema.get("$defs", {}).items():
        if definition.get("title") == name:
            del definition["title"]
    return adapter, schema


def _culprit(path: str, annotation: Any, namespace: Mapping[str, Any], seen: list[Any]) -> tuple[str, Any]:
    seen.append(annotation)
    for step, child in children(annotation, namespace):
        if child not in seen:
            try:
                _compile(child, namespace)
            except PydanticUserError:
                return _culprit(path + step, child, namespace, seen)
    return path, annotation


def _admit_stdlib_typed_dict(cls: Any, namespace: Mapping[str, Any]) -> None:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, so point it at an equal class."""
    if sys.version_info >= (3, 12) or not typing.is_typeddict(cls):
        return
    fields = {}
    for name, hint in fields_of(cls, namespace).items():
        marked = get_origin(hint) in (typing.Required, typing.NotRequired)
        fields[name] = hint if marked or name in cls.__required_keys__ else typing.NotRequired[hint]
    if not fields and cls.__annotations__:
        return
    make: Any = typing_extensions.TypedDict
    twins: dict[Any, Any] = {}

    def core_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        if source not in twins:
            given = dict(zip(getattr(cls, "__parameters__", ()), get_args(source), strict=False))
            twin = twins[source] = make(cls.__name__, {k: _filled(v, given) for k, v in fields.items()})
            twin.__doc__, twin.__module__ = cls.__doc__, cls.__module__
            twin.__pydantic_config__ = getattr(cls, "__pydantic_config__", None)
        return handler.generate_schema(twins[source])

    cls.__get_pydantic_core_schema__ = staticmethod(core_schema)


def _filled(hint: Any, given: Mapping[Any, Any]) -> Any:
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if given and get_origin(hint) else ()
    return hint[tuple(given.get(variable, variable) for variable in variables)] if variables else hint
