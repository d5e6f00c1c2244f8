"""The pieces of a reply, as the worker hands them over."""

from __future__ import annotations

from typing import NamedTuple

from pydantic_ai.messages import FinishReason
from pydantic_ai.usage import RequestUsage

Probabilities = dict[str, dict[str, float]]
"""By path, such as "result" or "result.team", then by label."""


class CallStart(NamedTuple):
    """The reply is a call of this tool."""

    tool: str


class Delta(NamedTuple):
    """More of the call's arguments, or of the text if no call has started."""

    text: str


class End(NamedTuple):
    """The reply is complete, or was cut off."""

    finish_reason: FinishReason
    usage: RequestUsage
    probabilities: Probabilities
    filled_window: bool


ReplyEvent = CallStart | Delta | End
