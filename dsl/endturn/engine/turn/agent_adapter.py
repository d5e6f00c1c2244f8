"""Fetching a reply through a pydantic-ai `Agent`, which runs the ordinary tools on the way."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn, Self

import pydantic_ai
from pydantic_ai import Agent, RunContext, StructuredDict, ToolOutput, UsageLimits
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from endturn.engine import logger
from endturn.engine.turn.agentlets import Reply
from endturn.engine.turn.function_tools import as_tools
from endturn.engine.turn.request import Seat
from endturn.engine.turn.tool_results import as_sent, captured
from endturn.errors import LimitExceeded
from endturn.sync import worker_threads

if TYPE_CHECKING:
    from endturn.engine.turn.loop import Conversation

# The banner prints, and starts a daily check for updates.
pydantic_ai.BANNER_ENABLED = False

_NO_LIMITS = UsageLimits(request_limit=None)  # max_turns is the limit
_NEVER = 1_000_000


@dataclass
class _Fetch:
    conversation: Conversation
    tools: set[str] = field(default_factory=set)
    """The ordinary tools of the last request. Toolsets may change them at each step."""


_fetch: ContextVar[_Fetch] = ContextVar("endturn_fetch")


async def fetch_with_tools(conversation: Conversation) -> Reply:
    seat, fetch = conversation.seat, _Fetch(conversation)
    token = _fetch.set(fetch)
    try:
        # pydantic-ai's own pool is bounded, and a tool may wait for a task that has tools too.
        with Agent.using_thread_executor(worker_threads()):
            async with _agent_for(_Shape(seat)).iter(
                message_history=conversation.messages,
                model=conversation.model,
                instructions=seat.instructions or None,
                model_settings=conversation.settings.model_settings,
                usage_limits=_NO_LIMITS,
                infer_name=False,
            ) as run:
                return await _step(run, fetch)
    finally:
        _fetch.reset(token)


async def _step(run: Any, fetch: _Fetch) -> Reply:
    conversation, node = fetch.conversation, run.next_node
    while True:
        while not Agent.is_call_tools_node(node):
            node = await run.next(node)
        response = node.model_response
        called = {call.tool_name for call in response.tool_calls}
        ends = not called.isdisjoint(conversation.seat.offer.names)
        if not ends and called.isdisjoint(fetch.tools):
            return Reply(response)
        node = await run.next(node)
        last = node.request if Agent.is_model_request_node(node) else run.all_messages()[-1]
        answers = last.parts if isinstance(last, ModelRequest) else ()
        returns = [part for part in answers if isinstance(part, ToolReturnPart)]
        sent = [as_sent(part.tool_name, part.content) for part in returns]
        await conversation.report_tools(answers)  # handlers get the tool's own types
        for part, content in zip(returns, sent, strict=True):
            part.content = content
        if ends or Agent.is_end_node(node) or conversation.task.is_complete():
            return Reply(response, answers)
        conversation.record(response, answers)


class _Shape:
    """What an `Agent` is built from, compared by identity since tools need not be hashable."""

    def __init__(self, seat: Seat) -> None:
        self.names = seat.offer.names
        self.parts: tuple[tuple[Any, ...], ...] = tuple(
            map(tuple, (seat.tools, seat.actor.toolsets, seat.actor.capabilities))
        )
        self._key = self.names, *(tuple(map(id, part)) for part in self.parts)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Shape) and self._key == other._key


@lru_cache(maxsize=128)
def _agent_for(shape: _Shape) -> Agent[None, Any]:
    functions, toolsets, capabilities = shape.parts
    # These accept any object. The real schemas are put into each request, and replies are judged later.
    endings = [ToolOutput(StructuredDict({"type": "object"}), name=name) for name in shape.names]
    agent: Agent[None, Any] = Agent(
        output_type=endings,
        tools=as_tools(functions, shape.names),
        toolsets=toolsets,
        capabilities=[*capabilities, _UnderEndTurn()],
        retries=_NEVER,
        end_strategy="exhaustive",
        name="endturn",
    )
    agent.instrument = False  # each request is traced where it is sent
    return agent


@dataclass
class _UnderEndTurn(AbstractCapability[Any]):
    def get_wrapper_model(self, model: Model) -> Model:
        return _ThroughConversation(model)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        result = await handler(args)
        try:
            return await captured(result)
        except Exception as error:
            _tell_model(call, error)

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        error: Exception,
    ) -> Any:
        _tell_model(call, error)


def _tell_model(call: ToolCallPart, error: Exception) -> NoReturn:
    if isinstance(error, LimitExceeded | ToolFailed | ModelRetry):
        raise error
    logger.error("The tool %s raised. The model is told, and goes on.", call.tool_name, exc_info=error)
    raise ToolFailed(f"The tool raised {type(error).__name__}.")  # its text may hold secrets


class _ThroughConversation(WrapperModel):
    """Sends the Agent's requests the way that all others go, with limits, usage and events."""

    async def __aenter__(self) -> Self:
        return self  # entering and leaving the real model would close its connections

    async def __aexit__(self, *_: object) -> None:
        pass

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        fetch = _fetch.get()
        fetch.tools = {tool.name for tool in model_request_parameters.function_tools}
        parameters = replace(model_request_parameters, **fetch.conversation.seat.offer.output)
        return await fetch.conversation.ask(self.wrapped, messages, model_settings, parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )
