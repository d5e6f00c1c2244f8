"""`TurnConfig`: the model, instructions and tools that one actor brings to a turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from pydantic_ai.capabilities import Caching, Instrumentation
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from endturn.actors.actor import Actor, Agent
from endturn.actors.team import Team
from endturn.engine.turn.output_tools import OutputTools, output_tools_for
from endturn.models.output_mode import Mode, Needs, choose_mode
from endturn.models.profile import AnswerProfile, profile_of
from endturn.models.resolve import resolve_model
from endturn.options import Handler, ModelChoice, Settings, ToolLike, without_repeats
from endturn.tasks import end_turn
from endturn.tasks.prompt import describe_memories
from endturn.tasks.spec import TaskSpec

_DEFAULT_AGENT = Agent()
_PLAIN_ENDINGS = frozenset({end_turn.MarkTaskSuccessful, end_turn.MarkTaskFailed, end_turn.MarkTaskSkipped})


class Equipment(NamedTuple):
    """The part of a turn that does not depend on the model."""

    instructions: str
    endings: tuple[type[end_turn.EndTurn], ...]
    tools: Sequence[ToolLike] = ()


class TurnConfig(NamedTuple):
    """How the requests of a turn are made."""

    actor: Actor
    model: Model
    model_settings: ModelSettings | None
    profile: AnswerProfile
    instructions: str
    """The user's own, without what the output mode adds."""
    tools: Sequence[ToolLike]
    output_tools: OutputTools
    needs: Needs

    @property
    def all_model_settings(self) -> ModelSettings:
        """The turn's settings on top of the model's own."""
        return {**(self.model.settings or {}), **(self.model_settings or {})}

    @property
    def needs_agent(self) -> bool:
        """Whether it has parts that only a pydantic-ai `Agent` can run."""
        return bool(self.actor.toolsets or self.actor.capabilities)

    @property
    def has_effects(self) -> bool:
        """Whether a turn may do more than give an answer, so that it can be neither skipped nor repeated."""
        return self.needs.has_tools or not all(map(_only_carries_requests, self.actor.capabilities))

    def next_mode(self, tried: frozenset[Mode]) -> TurnConfig | None:
        """The same turn in the best mode that is left."""
        mode = choose_mode(self.model, self.profile, self.needs, self.model_settings, tried)
        return mode and self._replace(output_tools=self.output_tools.in_mode(mode))


def _only_carries_requests(capability: object) -> bool:
    return isinstance(capability, Caching | Instrumentation)


def first_actor(settings: Settings) -> Actor:
    agent = settings.agent or _DEFAULT_AGENT
    return agent.lead if isinstance(agent, Team) else agent


def model_choices(settings: Settings, actor: Actor) -> Sequence[ModelChoice]:
    """The models to ask, each if the one before it gives no result. `None` is the default model."""
    chosen = settings.model or actor.model
    if settings.agent_outranks_model and actor.model:
        chosen = actor.model
    if isinstance(chosen, (list, tuple)):
        return chosen
    return (cast(ModelChoice, chosen),)


def inherited_settings(settings: Settings, actor: Actor, handlers: tuple[Handler, ...] = ()) -> Settings:
    """What a call gets that is made by a task's tool, validator or handler: its model, and little else."""
    return settings.inside_tool(model_choices(settings, actor), handlers)


async def configure_turn(spec: TaskSpec, actor: Actor, static: str, choice: ModelChoice) -> TurnConfig:
    model = await resolve_model(choice)
    return configure_for(spec, actor, static, model, profile_of(model))


def configure_for(
    spec: TaskSpec, actor: Actor, static: str, model: Model, profile: AnswerProfile
) -> TurnConfig:
    settings = spec.settings
    instructions, endings, tools = _equip(spec, actor, static)
    model_settings = settings.model_settings
    if actor.model_settings:
        model_settings = {**actor.model_settings, **(model_settings or {})}

    needs = Needs(
        settings.output_mode,
        has_tools=bool(tools or actor.toolsets) or not _PLAIN_ENDINGS.issuperset(endings),
        has_one_ending=len(endings) == 1,
        streams_items=spec.result.item is not None,
        wants_logprobs=bool(spec.result.scored_paths) and settings.votes == 1 and profile.has_logprobs,
    )
    mode = choose_mode(model, profile, needs, model_settings) or "text"
    output_tools = output_tools_for(spec.result, endings, profile.kind, mode)
    return TurnConfig(actor, model, model_settings, profile, instructions, tools, output_tools, needs)


def _equip(spec: TaskSpec, actor: Actor, static: str) -> Equipment:
    settings = spec.settings
    endings = end_turn.built_in_endings(spec)
    if actor is _DEFAULT_AGENT and not (settings.tools or settings.memories):
        return Equipment(static, tuple(endings))

    team = settings.agent if isinstance(settings.agent, Team) else None
    memories = without_repeats((*actor.memories, *settings.memories))
    of_memories = [tool for memory in memories for tool in memory.get_tools()]
    given = without_repeats((*actor.get_tools(), *settings.tools, *of_memories))
    endings += team.end_turn_tools_of(actor) if team else actor.get_end_turn_tools()
    endings += filter(end_turn.is_end_turn, given)

    paragraphs = (
        actor.name != _DEFAULT_AGENT.name and f"You are {actor.name}.",
        team and team.instructions,
        actor.instructions,
        *describe_memories(memories),
        static,
    )
    return Equipment(
        "\n\n".join(text for text in paragraphs if text),
        tuple(dict.fromkeys(endings)),
        [tool for tool in given if not end_turn.is_end_turn(tool)],
    )
