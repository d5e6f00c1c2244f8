"""Deciding on tool calls that need approval: on the spot, or by pausing the turn and resuming it later.

Either way the calls are first recorded as not run, so the turn is valid history wherever it stops.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

from pydantic_ai.messages import ModelMessage, ToolReturnPart

from endturn import events
from endturn.actors.actor import Actor
from endturn.actors.team import Team
from endturn.engine.context import Resumption, Work
from endturn.engine.turn.config import TurnConfig, first_actor
from endturn.engine.turn.function_tools import as_tools
from endturn.engine.turn.history import lasting_instructions
from endturn.engine.turn.tool_round import INTERRUPTED, with_answers
from endturn.errors import ApprovalNeeded, PendingCall, TaskDefinitionError
from endturn.options import Approver, Settings
from endturn.results.quote import Quote
from endturn.tasks.callbacks import call_back
from endturn.tasks.spec import TaskSpec
from endturn.text import kind_of
from endturn.threads.paused import HeldCall, PausedTurn
from endturn.values.serialise import Serialiser

_DENIED = "Not run: approval for this call was denied."


def require_pausable(spec: TaskSpec, what: str) -> None:
    """Raise unless the turn can wait for approval of `what`, and then go on as it would have."""
    if spec.settings.thread is None:
        raise TaskDefinitionError(
            f"{what} needs approval. "
            "Give approve= a function that decides, or thread= a Thread in which to wait."
        )
    sources = spec.call_context().sources if spec.result.has_quotes else []
    if any(isinstance(source, Quote) and source.start for source in sources):
        raise TaskDefinitionError(
            f"{what} needs approval, but a paused turn would lose its text's place in the document. "
            "Give approve= a function that decides, or pass str(part) for offsets within the part."
        )


async def decide(work: Work, calls: Sequence[HeldCall], posts: Sequence[str]) -> list[str]:
    """The provider's ids of the calls that `approve=` lets run. Without it, raise `ApprovalNeeded`."""
    settings = work.task.spec.settings
    if settings.approve:
        approved = {call.id for call in calls if await _ask(work, settings.approve, call)}
        return await _adopt(work, _decided(work.transcript.turn, calls, approved), calls, approved)
    require_pausable(work.task.spec, f"the tool {calls[0].tool}")

    work.paused = _paused(work, calls, posts)
    tools = ", ".join(dict.fromkeys(call.tool for call in calls))
    hint = "Only a task function can resume: make it one, or use approve=."
    if call := work.task.spec.call:
        hint = f"Go on with {call.definition.name}.resume(thread, approved=[...]), giving ids from .calls."
    raise ApprovalNeeded(f"it waits for approval to call {tools}. {hint}", list(map(_shown, calls)))


def _shown(call: HeldCall) -> PendingCall:
    return PendingCall(call.id, call.tool, json.loads(call.arguments))


async def _ask(work: Work, approve: Approver, call: HeldCall) -> bool:
    decision = await call_back(approve, _shown(call), work.run.offload)
    if not isinstance(decision, bool):  # "no" would be true
        raise TaskDefinitionError(
            f"approve= returned {kind_of(decision)}, not True or False. {call.tool} was not run."
        )
    return decision


def _paused(work: Work, calls: Sequence[HeldCall], posts: Sequence[str]) -> PausedTurn:
    spec, resumption = work.task.spec, work.run.resumption
    function = spec.call and spec.call.definition.inner
    return PausedTurn(
        tuple(work.transcript.turn),
        calls,
        module=function.__module__ if function else "",
        function=function.__qualname__ if function else "",
        actor=_name_of(work.emit.actor, spec.settings),
        instructions=work.prompt.static,
        lasting_instructions=lasting_instructions(work.prompt),
        arguments=resumption.paused.arguments if resumption else _arguments_as_json(spec),
        posts=tuple(posts),
    )


def _arguments_as_json(spec: TaskSpec) -> dict[str, str]:
    arguments = {}
    for name, value in (spec.call.arguments_as_data(spec.inputs) if spec.call else {}).items():
        with suppress(TaskDefinitionError):  # one that only fills a placeholder need not be data
            arguments[name] = Serialiser().as_json(name, value)
    return arguments


def _members_by_name(settings: Settings) -> dict[str, Actor]:
    """The team's members. A name that is taken gets a mark, so that no member resumes another's calls."""
    named: dict[str, Actor] = {}
    for member in settings.agent.members if isinstance(settings.agent, Team) else ():
        name = member.name
        while name in named:
            name += "'"
        named[name] = member
    return named


def _name_of(actor: Actor, settings: Settings) -> str:
    return next((name for name, member in _members_by_name(settings).items() if member is actor), actor.name)


def actor_of(paused: PausedTurn, settings: Settings) -> Actor:
    """The member of the team whose turn it was."""
    return _members_by_name(settings).get(paused.actor, first_actor(settings))


async def claim(work: Work, config: TurnConfig, resumption: Resumption) -> list[str]:
    """Take a paused turn for this task alone, and return the provider's ids of the calls to run.

    From here on its approvals are spent, even if the process dies.
    """
    paused, approved = resumption
    _require_tools(config, [call.tool for call in paused.calls if call.id in approved])
    thread = work.task.spec.settings.thread
    claimed = PausedTurn(_decided(paused.messages, paused.calls, approved))
    if not (thread and await thread.log.replace(paused, claimed)):
        raise TaskDefinitionError("its paused turn has just been resumed, denied or deleted by someone else.")
    work.claimed = claimed
    return await _adopt(work, claimed.messages, paused.calls, approved)


def _require_tools(config: TurnConfig, names: Sequence[str]) -> None:
    if config.needs_agent:  # toolsets list their tools only in a run
        return
    offered = {tool.name for tool in as_tools(config.tools, ())}
    if missing := [name for name in names if name not in offered]:
        raise TaskDefinitionError(
            f"it has no tool {missing[0]} to run. Resume it with the options that the paused call had."
        )


def _decided(
    turn: Sequence[ModelMessage], calls: Sequence[HeldCall], approved: Collection[str]
) -> list[ModelMessage]:
    """The turn as it must read if nothing more is heard of it."""
    answers = {}
    for call in calls:
        if call.id in approved:
            answer = ToolReturnPart(call.tool, INTERRUPTED, call.tool_call_id, outcome="failed")
        else:
            answer = ToolReturnPart(call.tool, _DENIED, call.tool_call_id, outcome="denied")
        answers[call.tool_call_id] = answer
    return with_answers(turn, answers)


async def _adopt(
    work: Work, turn: Sequence[ModelMessage], calls: Sequence[HeldCall], approved: Collection[str]
) -> list[str]:
    """Go on from a decided turn: report the denials, and return the provider's ids of the other calls."""
    work.transcript.turn = list(turn)
    for call in calls:
        if call.id not in approved:
            await work.emit(events.ToolRetryEvent, call.tool, call.tool_call_id, _DENIED)
    return [call.tool_call_id for call in calls if call.id in approved]
