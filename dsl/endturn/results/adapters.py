"""Building pydantic validators, and saying where a type defeats them."""

from __future__ import annotations

import json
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
from typing import Any, get_origin

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError
from typing_extensions import is_typeddict

from endturn.errors import TaskDefinitionError
from endturn.json_schemas import Schema
from endturn.results import core_schemas
from endturn.results.annotations import children, type_name, walk
from endturn.results.enum_docstrings import member_docstring
from endturn.results.label_fields import SCORED_DATA_MARK
from endturn.results.typed_dicts import admitting

_DECIMAL = r"^-?[0-9]+(\.[0-9]+)?$"
_LAZY = (Iterable, Iterator, Generator, AsyncIterable, AsyncIterator, AsyncGenerator)


class _ForModels(GenerateJsonSchema):
    """Writes JSON schemas for a model to read."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it repeats the name, and costs tokens in every request

    def enum_schema(self, schema: Any) -> Schema:
        """pydantic lists only the values, and `[1, 2]` leaves a model to guess."""
        try:
            described = super().enum_schema(schema)
        except PydanticSerializationError as error:
            raise TaskDefinitionError(
                f"The enum {schema['cls'].__name__} has a value that JSON cannot hold, so it can only be "
                "the whole result. Inside a larger type, give its members strings or numbers as values."
            ) from error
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


def compile_type(annotation: object, namespace: Mapping[str, object]) -> tuple[TypeAdapter[object], Schema]:
    """The validator and JSON schema of a type. `namespace` has the local names that it may mention."""
    typed_dicts = []
    for path, node in walk(annotation, namespace):
        if isinstance(node, type) and issubclass(node, Enum) and not len(node):
            raise TaskDefinitionError(f"{path} is the enum {node.__name__}, which has no members.")
        if (get_origin(node) or node) in _LAZY:
            raise TaskDefinitionError(
                f"{path} is {type_name(node)}, which could be checked only after the call had returned. "
                "Use list[...], or Iterator[...] as the whole result."
            )
        if is_typeddict(cls := get_origin(node) or node):
            typed_dicts.append(cls)
    with admitting(typed_dicts, namespace):
        return _compile_or_explain(annotation, namespace)


def _compile_or_explain(
    annotation: object, namespace: Mapping[str, object]
) -> tuple[TypeAdapter[object], Schema]:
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


def _compile(annotation: Any, namespace: Mapping[str, object]) -> tuple[TypeAdapter[object], Schema]:
    adapter: TypeAdapter[object] = TypeAdapter(annotation)
    if not adapter.pydantic_complete:
        adapter.rebuild(_types_namespace=namespace)
    schema = adapter.json_schema(schema_generator=_ForModels)
    for name, definition in schema.get("$defs", {}).items():
        if definition.get("title") == name:
            del definition["title"]
    return adapter, schema


def _culprit(
    path: str, annotation: object, namespace: Mapping[str, object], seen: list[object]
) -> tuple[str, Any]:
    seen.append(annotation)
    for step, child in children(annotation, namespace):
        if child not in seen:
            try:
                _compile(child, namespace)
            except PydanticUserError:
                return _culprit(path + step, child, namespace, seen)
    return path, annotation
