"""What a tool returns, as it is kept and sent."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic_ai import Tool, ToolReturn, ToolReturnPart

from endturn.errors import TaskDefinitionError
from endturn.limits import MAX_VALUES
from endturn.sync import in_thread
from endturn.text import one_line
from endturn.values.declared import declare, declared_result
from endturn.values.tool_results import tool_result_data
from endturn.values.walk import TooLarge, Walk, copy_of

TOO_LARGE = "The tool ran, but its result is too large for you to read. If you need it, ask for less."


async def captured(result: Any) -> Any:
    """A copy, since the tool may change it later. Its iterators are read, or they would be sent empty."""
    if isinstance(result, ToolReturn):
        return replace(result, return_value=await captured(result.return_value))
    if isinstance(result, AsyncIterator):
        result = [item async for item in result]
    unread = []

    def note(node: Any, _: int) -> Any:
        if isinstance(node, Iterator):
            unread.append(node)
        return node

    def read(node: Any, depth: int) -> Any:
        return walk(list(islice(node, MAX_VALUES + 1)), depth) if isinstance(node, Iterator) else node

    result, walk = copy_of(result, note), Walk(read, copying=True)
    return await in_thread(lambda: walk(result)) if unread else result


def as_sent(part: ToolReturnPart, tool: Tool[Any] | None) -> ToolReturnPart:
    """A result as JSON data and attachments, which read the same in every request, store and recording."""
    declared = declared_result(tool.function) if tool else declare(object)
    try:
        return replace(part, content=tool_result_data(part.content, declared))
    except TooLarge:
        return too_large(part)
    except ValueError as error:
        raise TaskDefinitionError(
            f"the tool {part.tool_name} returned what cannot be sent to a model: "
            f"{one_line(str(error), 200)}. Return JSON values, a dataclass or a pydantic model."
        ) from None


def too_large(part: ToolReturnPart) -> ToolReturnPart:
    """The failure that takes the place of a result that the model cannot read."""
    return ToolReturnPart(part.tool_name, TOO_LARGE, part.tool_call_id, outcome="failed")
