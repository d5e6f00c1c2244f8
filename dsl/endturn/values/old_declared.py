"""Exclusions and serializers that users declare where pydantic's inference would not see them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from endturn.results.annotations import peel, walk

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_BRING_THEIR_OWN = ("model", "dataclass")


def adapter_for_parameter(annotation: Any) -> TypeAdapter[tuple[Any]] | None:
    """An adapter for a 1-tuple of the value, if its annotation says how to serialise it."""
    annotated = any(peel(node)[1] for _, node in walk(annotation, {}))
    return _find(annotation) if annotated and not _is_record(annotation) else None


@lru_cache(maxsize=256)
def adapter_for_dataclass(cls: type) -> TypeAdapter[tuple[Any]] | None:
    """The same for the fields of a standard dataclass."""
    return None if hasattr(cls, "__pydantic_serializer__") else _find(cls)


def _is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and (
        hasattr(annotation, "__pydantic_serializer__") or is_dataclass(annotation)
    )


def _find(annotation: Any) -> TypeAdapter[tuple[Any]] | None:
    from pydantic import TypeAdapter

    try:
        # Only through a tuple does the config reach a dataclass.
        adapter = TypeAdapter(tuple[annotation], config={"arbitrary_types_allowed": True})
    except Exception:  # an argument's type need not be one that pydantic knows
        return None
    declares = adapter.pydantic_complete and any(map(_declares, _nodes(adapter.core_schema, annotation)))
    return adapter if declares else None


def _nodes(schema: object, root: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list | tuple):
        for each in schema:
            yield from _nodes(each, root)
    elif isinstance(schema, dict) and (schema.get("type") not in _BRING_THEIR_OWN or schema["cls"] is root):
        yield schema
        yield from _nodes([each for key, each in schema.items() if key != "default"], root)


def _declares(node: dict[str, Any]) -> bool:
    if node.get("serialization_exclude") or node.get("serialization_exclude_if"):
        return True
    function = node.get("serialization", {}).get("function")
    return function is not None and not str(getattr(function, "__module__", "")).startswith("pydantic.")
