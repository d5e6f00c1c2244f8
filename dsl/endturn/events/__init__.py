"""What happens while a task runs. Handlers and `.stream()` get these."""

from endturn.events.console import ConsoleHandler
from endturn.events.kinds import (
    ActorMessageDeltaEvent,
    ActorMessageEvent,
    EndTurnToolCallEvent,
    EndTurnToolResultEvent,
    Event,
    HistoryTrimmedEvent,
    PartialResultEvent,
    RunEndEvent,
    RunStartEvent,
    ToolCallDeltaEvent,
    ToolCallEvent,
    ToolResultEvent,
    ToolRetryEvent,
    TurnEndEvent,
    TurnStartEvent,
    UserMessageEvent,
)

__all__ = [
    "ActorMessageDeltaEvent",
    "ActorMessageEvent",
    "ConsoleHandler",
    "EndTurnToolCallEvent",
    "EndTurnToolResultEvent",
    "Event",
    "HistoryTrimmedEvent",
    "PartialResultEvent",
    "RunEndEvent",
    "RunStartEvent",
    "ToolCallDeltaEvent",
    "ToolCallEvent",
    "ToolResultEvent",
    "ToolRetryEvent",
    "TurnEndEvent",
    "TurnStartEvent",
    "UserMessageEvent",
]
