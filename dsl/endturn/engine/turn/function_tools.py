"""Users' functions as pydantic-ai tools."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any, Generic, NoReturn, TypeVar

from pydantic_ai import RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from endturn.engine import logger
from endturn.engine.turn.output_tools import legal_name
from endturn.engine.turn.tool_results import TOO_LARGE, captured
from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.options import ToolLike
from endturn.values.signatures import signature_of
from endturn.values.walk import TooLarge

T = TypeVar("T")

NO_RETRY_LIMIT = 1_000_000
"""For pydantic-ai's count of a tool's retries, since `max_turns` is the limit."""


class Identities(Generic[T]):
    """A cache key that compares its items by identity, since tools need not be hashable."""

    def __init__(self, items: Iterable[T]) -> None:
        self.items = tuple(items)
        self.ids = tuple(map(id, self.items))

    def __hash__(self) -> int:
        return hash(self.ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identities) and self.ids == other.ids


@dataclass
class ToolGuard(AbstractCapability[Any]):
    """The hooks around every tool: its result is captured, and its exception becomes an answer."""

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> object:
        result = await handler(args)
        try:
            return await captured(result)
        except TooLarge:
            raise ToolFailed(TOO_LARGE) from None
        except Exception as error:
            _tell_model(call, error)

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: object,
        error: Exception,
    ) -> NoReturn:
        _tell_model(call, error)


def _tell_model(call: ToolCallPart, error: Exception) -> NoReturn:
    if isinstance(error, LimitExceeded | ToolFailed | ModelRetry):
        raise error
    logger.error("The tool %s raised. The model is told, and goes on.", call.tool_name, exc_info=error)
    raise ToolFailed(f"The tool raised {type(error).__name__}.")  # its text may hold secrets


def as_tools(functions: Sequence[ToolLike], reserved: Sequence[str]) -> list[Tool[Any]]:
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
    signature = signature_of(given)
    free = [each for name, each in signature.parameters.items() if name not in given.keywords]
    tool.__signature__ = signature.replace(parameters=free)
    return tool


class _Fixed(partial[Any]):
    """A partial whose keywords win over those of a call."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs | self.keywords)
