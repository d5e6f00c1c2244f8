"""Users' functions as pydantic-ai tools."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any, Generic, NoReturn, TypeVar

from pydantic_ai import RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from endturn.actors.actor import Actor
from endturn.engine import logger
from endturn.engine.turn.output_tools import legal_name
from endturn.engine.turn.tool_results import TOO_LARGE, captured
from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.options import ToolLike
from endturn.tasks.task import Task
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


def _as_tool(given: Any, taken: Collection[str]) -> Tool[Any]:
    if isinstance(given, Tool):
        return given
    if isinstance(given, Actor):
        raise TaskDefinitionError(f"{given!r} is no tool. Give a task function that has it as agent=.")
    if isinstance(given, Task):
        raise TaskDefinitionError("a Task is no tool. Give a task function, or put the task in depends_on=.")
    if hasattr(given, "as_tool"):
        given = given.as_tool()

    function: Any = given.func if isinstance(given, partial) else given
    name, description = getattr(function, "__name__", type(function).__name__), None
    if not hasattr(function, "__name__") and (method := getattr(function, "__call__", None)):  # noqa: B004
        # An object's signature is on its method.
        if not method.__doc__:
            description = function.__doc__
        function = method
    if isinstance(given, partial):
        function = _with_fixed_keywords(function, given)
    if legal_name(name) != name:  # such as `<lambda>`, of which there may be several
        name = legal_name(name, taken)
    try:
        return Tool(function, name=name, description=description)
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
