"""Running ordinary tools on pydantic-ai's `ToolManager`, until the model does something else."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from pydantic_ai import Agent, FunctionToolset, RunContext, RunUsage, ToolReturn
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelRequestPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.tool_manager import ToolManager

from endturn.engine.turn.function_tools import NO_RETRY_LIMIT, Identities, ToolGuard, as_tools
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.tool_results import as_sent
from endturn.engine.turn.tool_round import Reply, ToolRound
from endturn.options import ToolLike
from endturn.sync import worker_threads

_GUARD = ToolGuard()


@lru_cache(maxsize=128)
def _toolset_for(tools: Identities[ToolLike], reserved: tuple[str, ...]) -> FunctionToolset[None]:
    return FunctionToolset(as_tools(tools.items, reserved), max_retries=NO_RETRY_LIMIT)


async def fetch_with_tools(requester: Requester) -> Reply:
    work, endings = requester.work, requester.config.output_tools.format.names
    toolset = _toolset_for(Identities(requester.config.tools), endings)
    manager = ToolManager(toolset, _GUARD, default_max_retries=NO_RETRY_LIMIT)
    for step in count(1):
        messages = [*work.history.messages, *work.transcript.turn]
        context = RunContext(
            deps=None, model=requester.config.model, usage=RunUsage(), messages=messages, run_step=step
        )
        manager = await manager.for_run_step(context)
        response = await requester.ask(manager.tool_defs)

        calls = [call for call in response.tool_calls if call.tool_name not in endings]
        if not any(call.tool_name in (manager.tools or ()) for call in calls):
            return Reply(response)
        with ToolRound(requester, response) as tool_round:
            answers = await _run_all(manager, calls, tool_round)
        if len(calls) < len(response.tool_calls) or work.task.is_complete():
            break
        requester.record(response, answers)
    return Reply(response, answers)


async def _run_all(
    manager: ToolManager[None], calls: Sequence[ToolCallPart], tool_round: ToolRound
) -> list[ModelRequestPart]:
    """Each call's answer, in order, and then any content that the tools added for the model."""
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
    return [*(tool_round.finished[call.tool_call_id] for call in calls), *filter(None, additions)]


async def _run(
    manager: ToolManager[None], call: ToolCallPart, tool_round: ToolRound
) -> UserPromptPart | None:
    try:
        result = await manager.handle_call(call)
    except ToolRetryError as error:
        assert isinstance(error.tool_retry, ToolReturnPart)  # it answers a call
        await tool_round.finish(error.tool_retry)
    except ToolFailedError as error:
        await tool_round.finish(error.tool_failed)
    else:
        returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
        toolset = manager.toolset
        tool = toolset.tools.get(call.tool_name) if isinstance(toolset, FunctionToolset) else None
        content = as_sent(call.tool_name, returned.return_value, tool)
        part = ToolReturnPart(call.tool_name, content, call.tool_call_id, metadata=returned.metadata)
        await tool_round.finish(part, returned.return_value)
        if returned.content:
            return UserPromptPart(returned.content)
    return None
