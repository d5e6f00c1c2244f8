"""Users' functions as pydantic-ai tools."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import partial, update_wrapper
from typing import Any

from pydantic_ai import Tool

from endturn.engine.turn.output_tools import legal_name
from endturn.errors import TaskDefinitionError


def as_tools(functions: Sequence[Any], reserved: Sequence[str]) -> list[Tool[Any]]:
    tools: dict[str, Tool[Any]] = {}
    for function in functions:
        tool = _as_tool(function, tools)
        if tool.name in tools or tool.name in reserved:
            raise TaskDefinitionError(f"two different tools are named {tool.name!r}. Rename one.")
        tools[tool.name] = tool
    return list(tools.values())


def _as_tool(given: Any, others: dict[str, Tool[Any]]) -> Tool[Any]:
    if isinstance(given, Tool):
        return given
    function = given.as_tool() if hasattr(given, "as_tool") else given
    inner: Any = function.func if isinstance(function, partial) else function
    name, description = getattr(inner, "__name__", type(inner).__name__), None
    if not hasattr(inner, "__name__") and (method := getattr(inner, "__call__", None)):  # noqa: B004
        # An object's signature is on its method.
        description, inner = None if method.__doc__ else inner.__doc__, method
    function = _with_fixed_keywords(inner, function) if isinstance(function, partial) else inner
    try:
        legal = name if legal_name(name, ()) == name else legal_name(name, others)
        return Tool(function, name=legal, description=description)
    except Exception as error:
        raise TaskDefinitionError(f"{name} cannot be a tool: {error}") from error


def _with_fixed_keywords(function: Any, given: partial[Any]) -> Any:
    """A partial's keywords are only defaults, which the model would be shown and could override."""
    tool: Any = update_wrapper(_Fixed(function, *given.args, **given.keywords), function)
    signature = inspect.signature(given)
    free = [each for name, each in signature.parameters.items() if name not in given.keywords]
    tool.__signature__ = signature.replace(parameters=free)
    return tool


class _Fixed(partial[Any]):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs | self.keywords)
