"""`RunState`, which the tasks of one call, map or graph share, and `Work`, which is one task's own."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from endturn import scope
from endturn.engine.early_stop import EarlyStop
from endturn.engine.emitter import Emitter
from endturn.engine.turn.config import (
    TurnConfig,
    configure_turn,
    first_actor,
    inherited_settings,
    model_choices,
)
from endturn.models.resolve import resolve_model
from endturn.sync import Offload, in_thread
from endturn.tasks.outcome import Outcome
from endturn.tasks.prompt import Prompt, wire_prompt
from endturn.tasks.transcript import Transcript
from endturn.threads.log import History
from endturn.threads.paused import PausedTurn
from endturn.usage import Usage

if TYPE_CHECKING:
    from endturn.engine.stages.packing import Packer
    from endturn.engine.turn.items import ItemStream
    from endturn.engine.turn.trimming import Fit
    from endturn.models.batch.service import Batches
    from endturn.models.request import Transport
    from endturn.options import Handler
    from endturn.tasks.learned import Example
    from endturn.tasks.task import Task
    from endturn.threads.thread import Thread

enclosing_work: ContextVar[Work | None] = ContextVar("endturn_enclosing_work", default=None)
"""The task in whose body, tool or validator the running code is."""


class Resumption(NamedTuple):
    """A paused turn that is to go on, and the ids of the calls that may run."""

    paused: PausedTurn
    approved: frozenset[str]


@dataclass
class RunState:
    """What the tasks of one call, map or graph share while they run."""

    offload: Offload = in_thread
    handlers: tuple[Handler, ...] = ()
    """Listeners besides each task's own."""
    items: ItemStream | None = None
    slots: asyncio.Semaphore | None = None
    """One for each request that may be in flight. A lone call has no bound."""
    packer: Packer | None = None
    batches: Batches | None = None
    history: tuple[Thread, History] | None = None
    """Set for a map, whose rows all see their thread as it stood at the start."""
    more_to_come: Callable[[Task[object]], bool] | None = None
    """Whether tasks that have the same handlers as this one are waiting to start."""
    early_stop: EarlyStop | None = None
    """Set for a map. A graph runs every task."""
    resumption: Resumption | None = None

    @cached_property
    def cache_locks(self) -> WeakValueDictionary[str, asyncio.Lock]:
        """A lock for each cache key that some task is working on."""
        return WeakValueDictionary()


@dataclass(slots=True)
class Work:
    """One run of one task: what each stage is given."""

    task: Task[object]
    run: RunState
    emit: Emitter
    transcript: Transcript = field(default_factory=Transcript)
    history: History = field(default_factory=History)
    """What is sent of the thread. The turn loop trims it to what fits the model."""
    fits: dict[str, Fit] = field(default_factory=dict)
    """What has been found to fit each model, for the thread's next call."""
    claimed: PausedTurn | None = None
    """What stands for a resumed turn in its thread until the turn ends."""
    paused: PausedTurn | None = None
    timeout: asyncio.Timeout | None = None
    transport: Transport | None = None
    """Set if its requests do not go the usual way."""
    nested_usage: Usage | None = None
    """Of the calls that its body, tools and validators have made."""
    _prompt: Prompt | None = None
    _config: TurnConfig | None = None
    _examples: Sequence[Example] | None = None

    @property
    def prompt(self) -> Prompt:
        """Built on first use, which is after the body has added to it."""
        if self._prompt is None:
            resumed = self.run.resumption
            self._prompt = _prompt_of(resumed.paused) if resumed else wire_prompt(self.task)
        return self._prompt

    async def first_config(self) -> TurnConfig:
        """The model, instructions and tools of the first turn."""
        if self._config is None:
            settings = self.task.spec.settings
            actor = first_actor(settings)
            choice, *later_choices = model_choices(settings, actor)
            for later in later_choices:
                await resolve_model(later)  # a wrong name or key must not wait for the day that it is needed
            self._config = await configure_turn(self.task.spec, actor, self.prompt.static, choice)
        return self._config

    async def examples(self) -> Sequence[Example]:
        """Those that the model is shown before this task."""
        if self._examples is None:
            source = self.task.spec.learned.examples
            self._examples = await source.select(self.task) if source else ()
        return self._examples

    def user_code(self) -> AbstractContextManager[None]:
        """The scope of a tool or a validator."""
        return scope.scoped(inherited_settings(self.task.spec.settings, self.emit.actor, self.emit.handlers))


def _prompt_of(paused: PausedTurn) -> Prompt:
    """The part of a prompt that is not among its turn's messages."""
    return Prompt(paused.instructions, "", instructions=paused.lasting_instructions)


Proceed: TypeAlias = Callable[[Work], Awaitable[Outcome]]
"""The stages that come after this one."""
