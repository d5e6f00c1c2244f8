"""The pieces of a reply, as the worker hands them over."""

from __future__ import annotations

from typing import NamedTuple

from pydantic_ai.messages import FinishReason
from pydantic_ai.usage import RequestUsage


class CallStart(NamedTuple):
    tool: str


class Delta(NamedTuple):
    """More of the call's arguments, or of the text if no call has started."""

    text: str


class End(NamedTuple):
    finish_reason: FinishReason
    usage: RequestUsage
    probabilities: dict[str, dict[str, float]]
    """By argument, then by label."""


ReplyEvent = CallStart | Delta | End
