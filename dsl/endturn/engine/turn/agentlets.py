"""The two ways to fetch a reply. Neither judges it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pydantic_ai.messages import ModelRequestPart, ModelResponse

from endturn.engine.turn.request import Seat

if TYPE_CHECKING:
    from endturn.engine.turn.loop import Conversation


class Reply(NamedTuple):
    """A response in which the model did something other than call ordinary tools."""

    response: ModelResponse
    answers: Sequence[ModelRequestPart] = ()
    """What has been said to its calls so far."""


Agentlet = Callable[["Conversation"], Awaitable[Reply]]


def get_agentlet(seat: Seat) -> Agentlet:
    """A pydantic-ai `Agent` costs many times the CPU of a bare request, so it is kept for tools."""
    if seat.needs_agent:
        from endturn.engine.turn.agent_adapter import fetch_with_tools

        return fetch_with_tools
    return _fetch_directly


async def _fetch_directly(conversation: Conversation) -> Reply:
    seat = conversation.seat
    parameters = seat.offer.parameters(instruction_parts=seat.instruction_parts)
    settings = conversation.settings.model_settings
    return Reply(await conversation.ask(conversation.model, conversation.messages, settings, parameters))
