"""Users' functions as pydantic-ai tools, and what they return."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial, update_wrapper
from typing import Any

from pydantic_ai import Tool
from pydantic_core import to_json

from endturn.engine.offer import legal_name
from endturn.errors import TaskDefinitionError
from endturn.sync import in_thread
from endturn.text import one_line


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
    if isinstance(function, partial):
        function = _without_bound_arguments(function)
    name = getattr(function, "__name__", type(function).__name__)
    try:
        return Tool(function, name=name if legal_name(name, ()) == name else legal_name(name, others))
    except Exception as error:
        raise TaskDefinitionError(f"{name} cannot be a tool: {error}") from error


def _without_bound_arguments(given: partial[Any]) -> Any:
    """A partial's keywords are only defaults, which the model would be shown and could override."""
    tool: Any = update_wrapper(partial(given), given.func)
    signature = inspect.signature(given)
    free = [each for name, each in signature.parameters.items() if name not in given.keywords]
    tool.__signature__ = signature.replace(parameters=free)
    return tool


async def read_whole(result: Any) -> Any:
    """pydantic-ai would use an iterator up before sending it, and tell the model that it was empty."""
    if isinstance(result, AsyncIterator):
        return [item async for item in result]
    return await in_thread(lambda: list(result)) if isinstance(result, Iterator) else result


def require_json_form(tool: str, result: Any) -> None:
    try:
        to_json(result, bytes_mode="base64")
    except ValueError as error:
        raise TaskDefinitionError(
            f"the tool {tool} returned what cannot be sent to a model: {one_line(str(error), 200)}. "
            "Return JSON values, a dataclass or a pydantic model."
        ) from None
