"""Walking the values that users pass to a task."""

from __future__ import annotations

import copy
import dataclasses
import sys
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from endturn.limits import MAX_NESTING, MAX_VALUES

SCALARS = frozenset({str, int, float, bool, type(None)})


class TooLarge(ValueError):
    """A value is past a limit of size or nesting."""


def is_media(value: object) -> bool:
    messages = sys.modules.get("pydantic_ai.messages")  # no media exists before that import
    return messages is not None and bool(messages.is_multi_modal_content(value))


def _is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and type(value) is numpy.ndarray


def walked(value: Any, replace: Callable[[Any, int], Any], copying: bool) -> Any:
    try:
        return Walk(replace, copying)(value)
    except TooLarge:
        return value  # a body may still use it; a prompt will refuse it


def copy_of(value: Any, replace: Callable[[Any, int], Any] = lambda node, _: node) -> Any:
    """Containers, dataclasses, models and arrays are copied. Other objects, such as clients, are shared."""
    return walked(value, replace, copying=True)


def copy_of_result(value: Any, is_labels: bool) -> Any:
    """Labels keep their identity."""
    if is_labels:
        return list(value) if type(value) is list else value
    return copy_of(value)


def frozen_if_array(node: Any, _: int) -> Any:
    """A read-only copy, which further copies can share."""
    if _is_array(node):
        node = node.copy()
        node.flags.writeable = False
    return node


class Walk:
    """Rebuilds values, with `replace(node, depth)` applied to each node that is no scalar.

    Without `copying`, a container in which nothing was replaced is returned as it is.
    """

    def __init__(self, replace: Callable[[Any, int], Any], copying: bool = False) -> None:
        self._replace = replace
        self._copying = copying
        self.values = 0
        self.characters = 0

    def __call__(self, value: Any, depth: int = 0) -> Any:
        if type(value) in SCALARS:
            if type(value) is str:
                self.characters += len(value)
            return value
        if isinstance(value, str | bytes):
            self.characters += len(value)
        if depth > MAX_NESTING:
            raise TooLarge(f"it contains itself, or is nested more than {MAX_NESTING} deep")
        replaced = self._replace(value, depth)
        if replaced is not value:
            return replaced
        if isinstance(value, list | tuple | set | frozenset | deque):
            items = self._children(list(value), depth)
            return value if items is None else _refilled(value, items)
        if isinstance(value, Mapping):
            items = self._children(list(value.values()), depth)
            return value if items is None else _with_entries(value, dict(zip(value, items, strict=True)))
        if names := _field_names(value):
            return self._record(value, names, depth)
        if self._copying and (type(value) is bytearray or (_is_array(value) and value.flags.writeable)):
            return value.copy()
        return value

    def _record(self, value: Any, names: list[str], depth: int) -> Any:
        items = self._children([getattr(value, name, None) for name in names], depth)
        return value if items is None else _with_fields(value, dict(zip(names, items, strict=True)))

    def _children(self, old: list[Any], depth: int) -> list[Any] | None:
        self.values += len(old)
        if self.values > MAX_VALUES:
            raise TooLarge(f"it holds more than {MAX_VALUES:,} values")
        new = [self(child, depth + 1) for child in old]
        return new if self._copying or any(a is not b for a, b in zip(old, new, strict=True)) else None


def _field_names(value: Any) -> list[str]:
    if isinstance(value, type | Enum):
        return []
    if (fields := getattr(type(value), "__pydantic_fields__", None)) is not None:
        names = [name for name, field in fields.items() if not field.exclude]
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        return []
    return [] if is_media(value) else names


def _refilled(old: Any, items: list[Any]) -> Any:
    if type(old) is list:
        return items
    if isinstance(old, list | deque):
        new = copy.copy(old)
        new.clear()
        new.extend(items)
        return new
    if hasattr(old, "_make"):
        return old._make(items)
    return type(old)(items) if type(old) in (tuple, set, frozenset) else old


def _with_entries(old: Any, entries: dict[Any, Any]) -> Any:
    if type(old) is dict or not isinstance(old, dict):
        return entries
    new = copy.copy(old)
    dict.update(new, entries)
    return new


def _with_fields(old: Any, fields: dict[str, Any]) -> Any:
    new = copy.copy(old)
    for name, value in fields.items():
        object.__setattr__(new, name, value)  # frozen classes too
    return new
