"""What one actor brings to a turn on one task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_ai.messages import InstructionPart

from endturn.actors.actor import Actor, Agent
from endturn.actors.team import Team
from endturn.engine.turn.output_tools import Offer, offer_for
from endturn.models.info import Mode
from endturn.models.overrides import ModelChoice
from endturn.options import Settings, ToolLike, without_repeats
from endturn.tasks.end_turn import is_end_turn
from endturn.tasks.prompt import describe_memories
from endturn.tasks.task import Task

_NOBODY = Agent()


class Seat(NamedTuple):
    actor: Actor
    instructions: str
    offer: Offer
    by_name: bool
    tools: Sequence[ToolLike]

    @property
    def needs_agent(self) -> bool:
        return bool(self.tools or self.actor.toolsets or self.actor.capabilities)

    @property
    def instruction_parts(self) -> list[InstructionPart]:
        return [InstructionPart(self.instructions)] if self.instructions else []


def first_actor(settings: Settings) -> Actor:
    agent = settings.agent or _NOBODY
    return agent.lead if isinstance(agent, Team) else agent


def model_choice(settings: Settings, actor: Actor) -> ModelChoice:
    if settings.agent_outranks_model:
        return actor.model or settings.model
    return settings.model or actor.model


def take_seat(task: Task[Any], actor: Actor, static: str, by_name: bool, mode: Mode) -> Seat:
    settings = task._settings
    endings: list[Any] = task._endings()
    tools: Sequence[Any] = ()
    told = [static]
    if actor is not _NOBODY or settings.tools or settings.memories:
        team = settings.agent if isinstance(settings.agent, Team) else None
        endings += team.end_turn_tools_of(actor) if team else actor.get_end_turn_tools()
        memories = without_repeats((*actor.memories, *settings.memories))
        tools = without_repeats(
            (*actor.get_tools(), *settings.tools, *(t for m in memories for t in m.get_tools()))
        )
        endings += filter(is_end_turn, tools)
        tools = [tool for tool in tools if not is_end_turn(tool)]
        name = "" if actor.name == _NOBODY.name else f"You are {actor.name}."
        told = [
            name,
            (team and team.instructions) or "",
            actor.instructions or "",
            *describe_memories(memories),
            static,
        ]
    offer = offer_for(task._type, tuple(dict.fromkeys(endings)), by_name, mode)
    return Seat(actor, "\n\n".join(filter(None, told)), offer, by_name, tools)
