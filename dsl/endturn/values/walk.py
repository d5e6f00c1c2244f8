"""Walking the values that users pass to a task."""

from __future__ import annotations

import copy
import dataclasses
import operator
import sys
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from endturn.limits import MAX_NESTING, MAX_VALUES

SCALARS: frozenset[type] = frozenset({str, int, float, bool, type(None)})

Replace: TypeAlias = Callable[[object, int], object]
"""Given a node and its depth, returns that node or another in its place."""


class TooLarge(ValueError):
    """A value is past a limit of size or nesting."""


class TooDeep(TooLarge):
    """A value is past the limit of nesting."""

    def __str__(self) -> str:
        return f"it contains itself, or is nested more than {MAX_NESTING} deep"


class TooMany(TooLarge):
    """A value is past the limit of items, entries and fields."""

    def __str__(self) -> str:
        return f"it holds more than {MAX_VALUES:,} values"


def is_media(value: object) -> bool:
    return is_media_class(type(value))


def is_media_class(cls: type) -> bool:
    """Whether this is one of pydantic-ai's classes for images, audio and other files."""
    messages = sys.modules.get("pydantic_ai.messages")  # no media exists before that import
    return messages is not None and issubclass(cls, messages.MULTI_MODAL_CONTENT_TYPES)


def _is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and type(value) is numpy.ndarray


def walked(value: object, replace: Replace, copying: bool) -> object:
    try:
        return Walk(replace, copying)(value)
    except TooLarge:
        return value  # a body may still use it; a prompt will refuse it


def copy_of(value: object, replace: Replace = lambda node, _: node) -> Any:
    """Containers, dataclasses, models and arrays are copied. Other objects, such as clients, are shared."""
    return value if type(value) in SCALARS else walked(value, replace, copying=True)


def copy_of_result(value: object, is_labels: bool) -> object:
    """Labels keep their identity."""
    if is_labels:
        return list(value) if type(value) is list else value
    return copy_of(value)


def frozen_if_array(node: Any, _: int) -> object:
    """A read-only copy, which further copies can share."""
    if _is_array(node):
        node = node.copy()
        node.flags.writeable = False
    return node


class Walk:
    """Rebuilds values, with `replace(node, depth)` applied to each node that is no scalar or enum member.

    Without `copying`, a container in which nothing was replaced is returned as it is.
    """

    def __init__(self, replace: Replace, copying: bool = False) -> None:
        self._replace = replace
        self._copying = copying
        self._values = 0
        self._leaves: set[type] = set(SCALARS)

    def __call__(self, value: Any, depth: int = 0) -> Any:
        kind: type = type(value)
        if kind in self._leaves:
            return value
        if depth > MAX_NESTING:
            raise TooDeep
        replaced: Any = self._replace(value, depth)
        if replaced is not value:
            return replaced
        shape, names = _shape_of(kind)
        if shape == "record":
            items = self._children([getattr(value, name, None) for name in names], depth)
            return value if items is None else _with_fields(value, dict(zip(names, items, strict=True)))
        if shape == "collection":
            items = self._children(list(value), depth)
            return value if items is None else _refilled(value, items)
        if shape == "mapping":
            items = self._children(list(value.values()), depth)
            return value if items is None else _with_entries(value, dict(zip(value, items, strict=True)))
        if shape == "enum":
            self._leaves.add(kind)
        elif self._copying and (kind is bytearray or (_is_array(value) and value.flags.writeable)):
            return value.copy()
        return value

    def _children(self, old: list[object], depth: int) -> list[object] | None:
        """The new children, or `None` if their container can stay as it is."""
        self._values += len(old)
        if self._values > MAX_VALUES:
            raise TooMany
        leaves = self._leaves
        if leaves.issuperset(map(type, old)):
            return old if self._copying else None
        new = [child if type(child) in leaves else self(child, depth + 1) for child in old]
        return new if self._copying or any(map(operator.is_not, old, new)) else None


@lru_cache(maxsize=1024)
def _shape_of(cls: type) -> tuple[Literal["enum", "collection", "mapping", "record", "other"], list[str]]:
    """How to take an instance apart, and the names of its fields."""
    if issubclass(cls, Enum):
        return "enum", []
    if issubclass(cls, list | tuple | set | frozenset | deque):
        return "collection", []
    if issubclass(cls, Mapping):
        return "mapping", []
    names = []
    if (fields := vars(cls).get("__pydantic_fields__")) is not None:
        names = [name for name, field in fields.items() if not field.exclude]
    elif dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
    if names and not is_media_class(cls):
        return "record", names
    return "other", []


def _refilled(old: Any, items: list[object]) -> object:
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


def _with_entries(old: object, entries: dict[object, object]) -> object:
    if type(old) is dict or not isinstance(old, dict):
        return entries
    new = copy.copy(old)
    dict.update(new, entries)
    return new


def _with_fields(old: object, fields: dict[str, object]) -> object:
    new = copy.copy(old)
    for name, value in fields.items():
        if value is not getattr(old, name, None):
            object.__setattr__(new, name, value)  # frozen classes too
    return new
