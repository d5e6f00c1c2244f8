"""Python values as JSON that gives the very same values back.

A value is not validated into its annotation on arrival, since that would change it: validators would
run twice, and aliases, subclasses and excluded fields would be lost. Instead, what is not plain JSON
is `{kind: content}`. Only classes that the reader has already imported are ever made.
"""

from __future__ import annotations

import dataclasses
import json
import math
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Mapping
from datetime import datetime
from enum import Enum
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, PydanticUserError, Secret, SecretBytes, SecretStr, TypeAdapter

from endturn.distributed.wire.names import find_class, name_of_class
from endturn.limits import MAX_NESTING
from endturn.results.quote import Quote
from endturn.results.scored import Scored
from endturn.tasks.task import Task

_COLLECTIONS: dict[str, Any] = {each.__name__: each for each in (tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {each.__name__: each for each in (dict, OrderedDict, Counter)}
_SECRETS = (Secret, SecretStr, SecretBytes)
_MODEL_STATE = ("__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


class NotSerialisable(ValueError):
    """A value cannot travel. The text says what in it is in the way, and what to do."""


def as_text(data: Any) -> str:
    """ASCII, since PostgreSQL stores neither a NUL nor half a surrogate pair."""
    return json.dumps(data, separators=(",", ":"))


class Encoder:
    """Writes a value as JSON, with a tag for each type that JSON lacks."""

    def secret(self, value: Any) -> Any:
        """What travels in place of a secret's content."""
        return value.get_secret_value()

    def task(self, task: Task[Any]) -> Any:
        raise NotSerialisable("it holds a Task. Give its result")

    def __call__(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if depth > MAX_NESTING:
            raise NotSerialisable(f"it contains itself, or is nested more than {MAX_NESTING} deep")
        if kind is list:
            return [self(item, depth + 1) for item in value]
        tag, content = self._tagged(value, lambda inner: self(inner, depth + 1))
        return {tag: content}

    def _tagged(self, value: Any, encode: Callable[[Any], Any]) -> tuple[str, Any]:
        kind = type(value)
        if kind in _MAPPINGS.values():
            return kind.__name__, [[encode(key), encode(item)] for key, item in value.items()]
        if kind in _COLLECTIONS.values():
            items = list(map(encode, value))
            # A set's own order differs between processes, and equal rows must have equal ids.
            return kind.__name__, items if kind is tuple else sorted(items, key=as_text)
        if kind is deque:
            return "deque", [list(map(encode, value)), value.maxlen]
        if kind is float:
            return "float", repr(value)
        if kind is bytes:
            return "bytes", b64encode(value).decode()
        if kind is datetime and isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
            return "zoned", [value.replace(tzinfo=None).isoformat(), value.tzinfo.key, value.fold]
        if kind.__module__ == "numpy" and hasattr(value, "tolist") and value.dtype.kind in "biufUO":
            return "numpy", [encode(value.tolist()), value.dtype.str]
        if kind is Quote:
            return "quote", [str(value), value.start, value.argument]
        if kind is Scored:
            return "scored", [encode(value.value), value.confidence, encode(value.probabilities)]
        if isinstance(value, Task):
            return "task", self.task(value)

        if isinstance(value, Enum):
            tag, content = "enum", value.name if value.name in kind.__members__ else value.value
        elif isinstance(value, _SECRETS):
            tag, content = "secret", encode(self.secret(value))
        elif isinstance(value, tuple) and hasattr(value, "_make"):
            tag, content = "row", list(map(encode, value))
        elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
            tag, content = "object", {key: encode(item) for key, item in _attributes(value).items()}
        else:
            tag, content = "leaf", _leaf(value)
        if (name := name_of_class(kind)) is None:
            raise NotSerialisable(
                f"another process cannot find the class {kind.__qualname__}. Define it at the top of a module"
            )
        return tag, [name, content]


def _attributes(value: Any) -> dict[str, object]:
    """The state of a dataclass or a pydantic model, without what it can compute again."""
    if isinstance(value, BaseModel):
        declared = list(_MODEL_STATE)
    else:
        declared = [field.name for field in dataclasses.fields(value)]

    def is_state(name: str) -> bool:
        is_cached = isinstance(getattr(type(value), name, None), cached_property)
        return name in declared or not (is_cached or name == "__orig_class__")

    names = [*filter(is_state, getattr(value, "__dict__", ())), *declared]
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


@lru_cache(maxsize=256)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _leaf(value: Any) -> str:
    """Dates, decimals, paths, URLs and the like: whatever pydantic writes and reads back unchanged."""
    kind: type = type(value)
    try:
        text = _adapter(kind).dump_json(value, warnings="error").decode()
        back = _adapter(kind).validate_json(text)
        if type(back) is kind and back == value:
            return text
    except (PydanticUserError, ValueError, TypeError):
        pass
    raise NotSerialisable(
        f"a {kind.__name__} has no JSON form that gives it back. Use JSON values, a dataclass or a "
        "pydantic model, and files as pydantic_ai.BinaryContent"
    )


def decode(data: Any, task: Callable[[Any], object] | None = None) -> Any:
    """The value that an `Encoder` wrote. `task` makes what stands in for a task."""
    if isinstance(data, list):
        return [decode(item, task) for item in data]
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    if tag in _MAPPINGS:
        return _MAPPINGS[tag](dict(decode(content, task)))
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](decode(content, task))
    match tag:
        case "deque":
            return deque(*decode(content, task))
        case "float":
            return float(content)
        case "bytes":
            return b64decode(content)
        case "zoned":
            return datetime.fromisoformat(content[0]).replace(tzinfo=ZoneInfo(content[1]), fold=content[2])
        case "quote":
            return Quote(*content)
        case "scored":
            return Scored(*decode(content, task))
        case "numpy":
            array = import_module("numpy").array(*decode(content))
            return array if array.ndim else array[()]
        case "task" if task:
            return task(content)
    return _instance(tag, content[0], content[1], lambda inner: decode(inner, task))


def _instance(tag: str, name: str, content: Any, decode: Callable[[Any], Any]) -> Any:
    kind: Any = find_class(name)
    if kind is None:
        raise NotSerialisable(f"the class {name} is unknown here. Import it in the task function's module")
    match tag:
        case "enum" if issubclass(kind, Enum):
            return kind[content] if isinstance(content, str) else kind(content)
        case "secret" if issubclass(kind, _SECRETS):
            return kind(decode(content))
        case "row" if issubclass(kind, tuple):
            return kind._make(decode(content))
        case "object" if issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind):
            return _filled(kind, {key: decode(item) for key, item in content.items()})
        case "leaf":
            return _adapter(kind).validate_json(content)
    raise NotSerialisable(f"the class {name} differs here. Deploy the same code everywhere")


def _filled(kind: Any, attributes: Mapping[str, Any]) -> Any:
    value = object.__new__(kind)
    for name, item in attributes.items():
        object.__setattr__(value, name, item)  # frozen classes too
    return value
