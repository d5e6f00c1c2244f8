"""`ToolRound`: the ordinary tool calls of one reply, and what became of each."""

from __future__ import annotations

from collections.abc import Sequence
from types import TracebackType
from typing import NamedTuple, Self

from pydantic_ai.messages import ModelRequestPart, ModelResponse, ToolCallPart, ToolReturnPart

from endturn import events
from endturn.engine.turn.requester import Requester

_INTERRUPTED = "The task was stopped before this call had ended. It may or may not have taken effect."


class Reply(NamedTuple):
    """A response in which the model did something other than call ordinary tools."""

    response: ModelResponse
    answers: Sequence[ModelRequestPart] = ()
    """What has been said to its calls so far."""


class ToolRound:
    """A `with` block around the running of tools. If it is cut short, what they have done is still kept."""

    def __init__(self, requester: Requester, response: ModelResponse) -> None:
        self._requester = requester
        self._response = response
        self.finished: dict[str, ToolReturnPart] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is not None:
            answers = [
                self.finished.get(call.tool_call_id) or _interrupted(call)
                for call in self._response.tool_calls
            ]
            self._requester.record(self._response, answers)

    async def finish(self, part: ToolReturnPart, result: object = None) -> None:
        """Keep a call's answer, and tell handlers. They get `result` in the tool's own types."""
        self.finished[part.tool_call_id] = part
        emit = self._requester.work.emit
        if part.outcome == "success":
            await emit(events.ToolResultEvent, part.tool_name, part.tool_call_id, result)
        else:
            reason = part.model_response_str(wrap_if_error=False)
            await emit(events.ToolRetryEvent, part.tool_name, part.tool_call_id, reason)


def _interrupted(call: ToolCallPart) -> ToolReturnPart:
    return ToolReturnPart(call.tool_name, _INTERRUPTED, call.tool_call_id, outcome="failed")
