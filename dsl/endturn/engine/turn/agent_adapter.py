"""Fetching a reply through a pydantic-ai `Agent`, which alone can run toolsets and capabilities."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import pydantic_ai
from pydantic_ai import (
    Agent,
    AgentRun,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    StructuredDict,
    Tool,
    ToolOutput,
    ToolReturn,
    UsageLimits,
)
from pydantic_ai.capabilities import AbstractCapability, BatchModelRequests
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset

from endturn.engine.turn.function_tools import NO_RETRY_LIMIT, Identities, ToolGuard, as_tools
from endturn.engine.turn.request import build_request
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.tool_results import as_sent
from endturn.engine.turn.tool_round import NO_REPLY, ApprovedRound, Reply, ToolRound
from endturn.errors import TaskDefinitionError, TaskFailed
from endturn.models.errors import provider_errors
from endturn.models.request import Request
from endturn.options import ToolLike
from endturn.sync import worker_threads

# The banner prints, and starts a daily check for updates.
pydantic_ai.BANNER_ENABLED = False

_NO_LIMITS = UsageLimits(request_limit=None)  # max_turns is the limit
_CALL_ALONE = "Not run: this call needs approval. Make it in a reply that does not end your turn."


@dataclass
class _Fetch:
    """The state of one `Agent` run, for the hooks of an `Agent` that many tasks share."""

    requester: Requester
    tools: set[str] = field(default_factory=set)
    """The ordinary tools of the last request. Toolsets may change them at each step."""
    functions: dict[str, Tool[Any] | None] = field(default_factory=dict)
    """The function behind each tool that has run, which declares the type of its result."""
    tool_round: ToolRound | None = None


_fetch: ContextVar[_Fetch] = ContextVar("endturn_fetch")


async def fetch_with_agent(requester: Requester, approved: Sequence[str]) -> Reply:
    """`approved` has the ids of calls in the transcript's last reply, which are run first."""
    config, fetch = requester.config, _Fetch(requester)
    agent = _agent_for(
        Identities(config.tools),
        Identities(config.actor.toolsets),
        Identities(config.actor.capabilities),
        config.output_tools.format.names,
    )
    first = await build_request(requester.work, config)
    messages, approvals = first.messages, None
    if approved:
        messages = _without_answers(messages, approved)
        approvals = DeferredToolResults(approvals=dict.fromkeys(approved, True))
    token = _fetch.set(fetch)
    try:
        # pydantic-ai's own pool is bounded, and a tool may wait for a task that has tools too.
        with Agent.using_thread_executor(worker_threads()), provider_errors(config.model.model_name):
            async with agent.iter(
                message_history=messages,
                deferred_tool_results=approvals,
                model=config.model,
                instructions=requester.work.transcript.instructions or None,
                model_settings=first.settings,
                usage_limits=_NO_LIMITS,
                infer_name=False,
            ) as run:
                return await _run_tools(run, fetch, approved)
    finally:
        _fetch.reset(token)


async def _run_tools(run: AgentRun[None, Any], fetch: _Fetch, approved: Sequence[str]) -> Reply:
    """Step through the run until the model does something other than call ordinary tools."""
    requester = fetch.requester
    node: Any = run.next_node
    while True:
        while not Agent.is_call_tools_node(node):
            node = await run.next(node)
        if approved:
            with ApprovedRound(requester, approved) as approved_round:
                node, _ = await _run_round(run, node, fetch, approved_round)
            if Agent.is_end_node(node) or requester.work.task.is_complete():
                return NO_REPLY
            approved = ()
            continue

        response = node.model_response
        called = {call.tool_name for call in response.tool_calls}
        ends = not called.isdisjoint(requester.config.output_tools.tools)
        if not ends and called.isdisjoint(fetch.tools):
            return Reply(response)
        with ToolRound(requester, response) as tool_round:
            node, answers = await _run_round(run, node, fetch, tool_round)
        if ends or Agent.is_end_node(node) or requester.work.task.is_complete():
            return Reply(response, answers)
        requester.record(response, answers)


async def _run_round(
    run: AgentRun[None, Any], node: Any, fetch: _Fetch, tool_round: ToolRound
) -> tuple[object, Sequence[ModelRequestPart]]:
    """Run a node's tools. Returns the next node, and the answers that it will send."""
    fetch.tool_round = tool_round
    node = await run.next(node)
    last = node.request if Agent.is_model_request_node(node) else run.all_messages()[-1]
    if not isinstance(last, ModelRequest):
        return node, ()
    answers = list(last.parts)
    for at, part in enumerate(last.parts):
        if not isinstance(part, ToolReturnPart):
            tool_round.additions.append(part)
        elif tool_round.awaits(part) and part.outcome == "skipped":
            answers[at] = _unskipped(part, fetch, tool_round)
        elif tool_round.awaits(part):
            sent = answers[at] = as_sent(part, fetch.functions.get(part.tool_name))
            await tool_round.finish(sent, part.content)
    last.parts = answers
    return node, answers


def _unskipped(part: ToolReturnPart, fetch: _Fetch, tool_round: ToolRound) -> ToolReturnPart:
    """Beside an ending, an `Agent` skips a call that needs approval. The ending may claim that it ran."""
    if not fetch.requester.config.actor.capabilities:  # one of them may be there to decide
        calls = [call for call in tool_round.calls if call.tool_call_id == part.tool_call_id]
        tool_round.hold(DeferredToolRequests(approvals=calls))
    return replace(part, content=_CALL_ALONE, outcome="failed")


def _without_answers(messages: Sequence[ModelMessage], call_ids: Sequence[str]) -> list[ModelMessage]:
    """The messages, with the last reply's approved calls still open."""
    *earlier, last = messages
    assert isinstance(last, ModelRequest)  # the answers to that reply
    parts = [part for part in last.parts if getattr(part, "tool_call_id", None) not in call_ids]
    return [*earlier, replace(last, parts=parts)] if parts else earlier


@lru_cache(maxsize=128)
def _agent_for(
    tools: Identities[ToolLike],
    toolsets: Identities[AbstractToolset[Any]],
    capabilities: Identities[AbstractCapability[Any]],
    endings: tuple[str, ...],
) -> Agent[None, Any]:
    _require_requests_through_transport(capabilities.items)
    # These accept any object. The real schemas are put into each request, and replies are validated later.
    outputs = [ToolOutput(StructuredDict({"type": "object"}), name=name) for name in endings]
    agent: Agent[None, Any] = Agent(
        output_type=outputs,
        tools=as_tools(tools.items, endings),
        toolsets=toolsets.items,
        capabilities=[*capabilities.items, _Bridge()],
        retries=NO_RETRY_LIMIT,
        end_strategy="exhaustive",
        name="endturn",
    )
    agent.instrument = False  # each request is traced where it is sent
    return agent


def _require_requests_through_transport(capabilities: Sequence[AbstractCapability[Any]]) -> None:
    def refuse_batching(capability: AbstractCapability[Any]) -> None:
        if isinstance(capability, BatchModelRequests):
            raise TaskDefinitionError(
                "the capability BatchModelRequests sends requests that no budget sees. Use batch_api=True."
            )

    for each in capabilities:
        each.apply(refuse_batching)


@dataclass
class _Bridge(ToolGuard):
    """The capability that leads an `Agent`'s requests and tool results back into the engine."""

    def get_wrapper_model(self, model: Model) -> Model:
        return _ThroughRequester(model)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> object:
        result = await super().wrap_tool_execute(
            ctx, call=call, tool_def=tool_def, args=args, handler=handler
        )
        fetch = _fetch.get()
        if tool_round := fetch.tool_round:
            # Kept at once, in case the round is cut short.
            tool = fetch.functions[call.tool_name] = _function_tool(ctx, call.tool_name)
            content = result.return_value if isinstance(result, ToolReturn) else result
            part = ToolReturnPart(call.tool_name, content, call.tool_call_id)
            tool_round.finished[call.tool_call_id] = as_sent(part, tool)
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        """Hold the calls that the agent's own capabilities have left. To the `Agent` they are denied."""
        if tool_round := _fetch.get().tool_round:
            tool_round.hold(requests)
        return requests.build_results(approvals={call.tool_call_id: False for call in requests.approvals})


def _function_tool(ctx: RunContext[Any], name: str) -> Tool[Any] | None:
    """The Python function behind a tool, under whatever toolsets wrap it."""
    found: list[Tool[Any]] = []

    def collect(toolset: AbstractToolset[Any]) -> None:
        if isinstance(toolset, FunctionToolset):
            found.extend(tool for own_name, tool in toolset.tools.items() if name.endswith(own_name))

    if ctx.tool_manager is not None:
        ctx.tool_manager.toolset.apply(collect)
    return max(found, key=lambda tool: len(tool.name), default=None)  # a toolset may add a prefix


class _ThroughRequester(WrapperModel):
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
        requester = fetch.requester
        fetch.tools = {tool.name for tool in model_request_parameters.function_tools}

        def amend(request: Request) -> Request:
            parameters = requester.config.output_tools.format.added_to(model_request_parameters)
            return request._replace(
                model=self.wrapped, messages=messages, settings=model_settings, parameters=parameters
            )

        try:
            return await requester.ask(amend=amend)
        except TaskFailed as failure:
            # Capabilities such as ModelFallback act on the provider's own error.
            if isinstance(failure.__cause__, ModelAPIError):
                raise failure.__cause__ from failure.__cause__.__cause__
            raise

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
