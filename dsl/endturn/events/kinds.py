"""The event classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

    from endturn.actors.actor import Actor
    from endturn.events.growing_text import GrowingText
    from endturn.results.partial import Snapshot
    from endturn.tasks.task import Task


@dataclass(eq=False)
class Event:
    """Every event names its task, and the actor at work on it."""

    task: Task[Any]
    actor: Actor


class RunStartEvent(Event):
    """A task has started."""


@dataclass(eq=False)
class RunEndEvent(Event):
    """A task has stopped. `task.state` says how; it is pending again if the run was cancelled."""

    more_to_come: bool = False
    """Whether other tasks of the same map or graph, with the same handlers, are waiting to start."""


class TurnStartEvent(Event):
    """An actor has been asked. The turn lasts, through any tool calls, until it tries to end it."""


class TurnEndEvent(Event):
    """An actor's turn is over."""


@dataclass(eq=False)
class UserMessageEvent(Event):
    """The task's prompt is about to be sent."""

    content: str | Sequence[UserContent]


@dataclass(eq=False)
class HistoryTrimmedEvent(Event):
    """The thread's oldest turns do not fit the model, and are left out of the request."""

    omitted: int
    """How many turns are left out, with any that are outside the thread's window."""
    kept: int


@dataclass(eq=False)
class ActorMessageEvent(Event):
    """The actor has written or posted some text."""

    content: str


@dataclass(eq=False)
class DeltaEvent(Event):
    """The base of the events for a piece of a reply."""

    delta: str
    _text: GrowingText = field(repr=False)
    _length: int = field(repr=False)

    @property
    def snapshot(self) -> str:
        """Everything up to and including this delta. It is built when read."""
        return self._text.first(self._length)


class ActorMessageDeltaEvent(DeltaEvent):
    """More of the actor's text has arrived."""


@dataclass(eq=False)
class ToolCallDeltaEvent(DeltaEvent):
    """More of a tool call's JSON arguments has arrived. The tool may be an EndTurn tool."""

    tool: str
    tool_call_id: str


@dataclass(eq=False)
class PartialResultEvent(Event):
    """More of the result has arrived. It starts afresh after a `ToolRetryEvent`."""

    _snapshot: Snapshot = field(repr=False)

    @cached_property
    def value(self) -> Any:
        """The result so far as plain JSON data, with labels as names. It is not validated."""
        return self._snapshot.value()


@dataclass(eq=False)
class ToolEvent(Event):
    """The base of the events of one tool call."""

    tool: str
    tool_call_id: str


@dataclass(eq=False)
class ToolCallEvent(ToolEvent):
    """The model has called an ordinary tool."""

    arguments: dict[str, Any]


@dataclass(eq=False)
class ToolResultEvent(ToolEvent):
    """An ordinary tool has returned."""

    result: Any


@dataclass(eq=False)
class ToolRetryEvent(ToolEvent):
    """A tool failed, or a reply was rejected. For a reply with no call, `tool` and its id are empty."""

    message: str


class EndTurnToolCallEvent(ToolEvent):
    """The model has begun to call an EndTurn tool. Its arguments may yet be rejected."""


@dataclass(eq=False)
class EndTurnToolResultEvent(ToolEvent):
    """An EndTurn tool has taken effect.

    `result` is the task's typed result for `MarkTaskSuccessful`, and the tool's instance for any other.
    """

    result: Any
