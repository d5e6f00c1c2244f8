"""Running ordinary tools on pydantic-ai's `ToolManager`, until the model does something else."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset, RunContext, RunUsage, ToolReturn
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelRequestPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.tool_manager import ToolManager

from endturn.engine.turn.function_tools import NO_RETRY_LIMIT, Identities, ToolGuard, as_tools
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.tool_results import as_sent
from endturn.engine.turn.tool_round import NO_REPLY, ApprovedRound, Reply, ToolRound
from endturn.errors import TaskDefinitionError
from endturn.options import ToolLike
from endturn.sync import worker_threads

_GUARD = ToolGuard()


@lru_cache(maxsize=128)
def _toolset_for(tools: Identities[ToolLike], reserved: tuple[str, ...]) -> FunctionToolset[None]:
    return FunctionToolset(as_tools(tools.items, reserved), max_retries=NO_RETRY_LIMIT)


async def fetch_with_tools(requester: Requester, approved: Sequence[str]) -> Reply:
    """`approved` has the ids of calls in the transcript's last reply, which are run first."""
    work, endings = requester.work, requester.config.output_tools.format.names
    toolset = _toolset_for(Identities(requester.config.tools), endings)
    manager = ToolManager(toolset, _GUARD, default_max_retries=NO_RETRY_LIMIT)
    if approved:
        manager = await _for_step(manager, requester, 0)
        with ApprovedRound(requester, approved) as approved_round:
            approved_round.additions += await _run_all(manager, approved_round.calls, approved_round)
        if work.task.is_complete():
            return NO_REPLY

    for step in count(1):
        manager = await _for_step(manager, requester, step)
        response = await requester.ask(manager.tool_defs)

        calls = [call for call in response.tool_calls if call.tool_name not in endings]
        if not any(call.tool_name in (manager.tools or ()) for call in calls):
            return Reply(response)
        with ToolRound(requester, response) as tool_round:
            tool_round.additions += await _run_all(manager, calls, tool_round)
        answers = [*(tool_round.finished[call.tool_call_id] for call in calls), *tool_round.additions]
        if len(calls) < len(response.tool_calls) or work.task.is_complete():
            break
        requester.record(response, answers)
    return Reply(response, answers)


async def _for_step(manager: ToolManager[None], requester: Requester, step: int) -> ToolManager[None]:
    messages = [*requester.work.history.messages, *requester.work.transcript.turn]
    context = RunContext(
        deps=None, model=requester.config.model, usage=RunUsage(), messages=messages, run_step=step
    )
    return await manager.for_run_step(context)


async def _run_all(
    manager: ToolManager[None], calls: Sequence[ToolCallPart], tool_round: ToolRound
) -> list[ModelRequestPart]:
    """Run the calls, and return any content that the tools added for the model."""
    # pydantic-ai's own pool is bounded, and a tool may wait for a task that has tools too.
    with Agent.using_thread_executor(worker_threads()):
        if len(calls) == 1 or any(map(manager.is_sequential, calls)):
            additions = [await _run(manager, call, tool_round) for call in calls]
        else:
            running = [asyncio.ensure_future(_run(manager, call, tool_round)) for call in calls]
            try:
                additions = await asyncio.gather(*running)
            finally:
                for each in running:
                    each.cancel()
    return list(filter(None, additions))


async def _run(
    manager: ToolManager[None], call: ToolCallPart, tool_round: ToolRound
) -> UserPromptPart | None:
    async def hold(requests: DeferredToolRequests) -> None:
        tool_round.hold(requests)

    try:
        is_approved = isinstance(tool_round, ApprovedRound)
        result = await manager.handle_call(call, approved=is_approved, on_deferred_requests=hold)
    except ApprovalRequired:
        pass  # it is held
    except CallDeferred:
        raise TaskDefinitionError(
            f"the tool {call.tool_name} deferred its result, and endturn can wait only for approval."
        ) from None
    except ToolRetryError as error:
        assert isinstance(error.tool_retry, ToolReturnPart)  # it answers a call
        await tool_round.finish(error.tool_retry)
    except ToolFailedError as error:
        await tool_round.finish(error.tool_failed)
    else:
        returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
        toolset = manager.toolset
        tool = toolset.tools.get(call.tool_name) if isinstance(toolset, FunctionToolset) else None
        part = ToolReturnPart(
            call.tool_name, returned.return_value, call.tool_call_id, metadata=returned.metadata
        )
        await tool_round.finish(as_sent(part, tool), returned.return_value)
        if returned.content:
            return UserPromptPart(returned.content)
    return None
