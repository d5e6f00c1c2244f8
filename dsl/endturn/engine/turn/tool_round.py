"""`ToolRound`: the ordinary tool calls of one reply, and what became of each."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import TracebackType
from typing import NamedTuple, Self

from pydantic_ai import DeferredToolRequests
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from endturn import events
from endturn.engine.turn.requester import Requester
from endturn.errors import EndTurnError
from endturn.threads.paused import HeldCall

INTERRUPTED = "The task was stopped before this call had ended. It may or may not have taken effect."
_NOT_APPROVED = "Not run: this call needs approval, which has not been given."
_TOO_EARLY = (
    "Not accepted, because another call in the same reply needed approval. See what came of it first."
)


class Reply(NamedTuple):
    """A response in which the model did something other than call ordinary tools."""

    response: ModelResponse
    answers: Sequence[ModelRequestPart] = ()
    """The results of the ordinary tools that it called as well."""


NO_REPLY = Reply(ModelResponse([]))
"""For a task that a tool has ended, in a round that is already recorded."""


class AwaitingApproval(EndTurnError):
    """Tells the turn loop that the transcript's last reply has calls to approve. Users never see it."""

    def __init__(self, calls: Sequence[HeldCall]) -> None:
        self.calls = calls


class ToolRound:
    """A `with` block around the running of tools. If it is cut short, what they have done is still kept.

    If calls were held for approval, it keeps the round too, and raises `AwaitingApproval`.
    """

    def __init__(self, requester: Requester, response: ModelResponse) -> None:
        self._requester = requester
        self._response = response
        self._held: dict[str, HeldCall] = {}
        self.calls = response.tool_calls
        self.finished: dict[str, ToolReturnPart] = {}
        self.additions: list[ModelRequestPart] = []
        """Content that the tools added for the model, beside their results."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._record(is_cut_short=bool(error is not None or self._held))
        if self._held and error is None:
            in_order = (self._held.get(call.tool_call_id) for call in self.calls)
            raise AwaitingApproval([held for held in in_order if held])

    def _record(self, is_cut_short: bool) -> None:
        if is_cut_short:  # otherwise the reply may have endings, and is recorded once they are answered
            self._requester.record(self._response, [*map(self._answer, self.calls), *self.additions])

    def _answer(self, call: ToolCallPart) -> ToolReturnPart:
        name, call_id = call.tool_name, call.tool_call_id
        if call_id in self._held:
            return ToolReturnPart(name, _NOT_APPROVED, call_id, outcome="denied")
        if call_id in self.finished:
            return self.finished[call_id]
        is_early_ending = self._held and name in self._requester.config.output_tools.tools
        return ToolReturnPart(name, _TOO_EARLY if is_early_ending else INTERRUPTED, call_id, outcome="failed")

    def hold(self, requests: DeferredToolRequests) -> None:
        """Note the calls that may not run without approval."""
        for call in requests.approvals:
            # The values as the tool will get them. The keys stay the model's: a default may differ later.
            validated = requests.validated_args.get(call.tool_call_id, {})
            arguments = {name: validated.get(name, value) for name, value in call.args_as_dict().items()}
            held = HeldCall(os.urandom(12).hex(), call.tool_call_id, call.tool_name, json.dumps(arguments))
            self._held[call.tool_call_id] = held

    def awaits(self, part: ToolReturnPart) -> bool:
        """Whether this answers a call of an ordinary tool that the round was to run."""
        is_ending = part.tool_name in self._requester.config.output_tools.tools
        is_ours = any(call.tool_call_id == part.tool_call_id for call in self.calls)
        return is_ours and not is_ending and part.tool_call_id not in self._held

    async def finish(self, part: ToolReturnPart, result: object = None) -> None:
        """Keep a call's answer, and tell handlers. They get `result` in the tool's own types."""
        self.finished[part.tool_call_id] = part
        emit = self._requester.work.emit
        if part.outcome == "success":
            await emit(events.ToolResultEvent, part.tool_name, part.tool_call_id, result)
        else:
            reason = part.model_response_str(wrap_if_error=False)
            await emit(events.ToolRetryEvent, part.tool_name, part.tool_call_id, reason)


class ApprovedRound(ToolRound):
    """The approved calls of the transcript's last reply. Their answers replace those that it has."""

    def __init__(self, requester: Requester, call_ids: Sequence[str]) -> None:
        response = requester.work.transcript.turn[-2]
        assert isinstance(response, ModelResponse)  # a round is recorded as a reply and its answers
        super().__init__(requester, response)
        self.calls = [call for call in self.calls if call.tool_call_id in call_ids]

    def _record(self, is_cut_short: bool) -> None:
        transcript = self._requester.work.transcript
        answers = {call.tool_call_id: self._answer(call) for call in self.calls}
        transcript.turn = with_answers(transcript.turn, answers, self.additions)


def with_answers(
    turn: Sequence[ModelMessage],
    answers: Mapping[str, ToolReturnPart],
    additions: Sequence[ModelRequestPart] = (),
) -> list[ModelMessage]:
    """A turn with other answers, by call id, in its last message."""
    *earlier, last = turn
    assert isinstance(last, ModelRequest)
    parts = [answers.get(getattr(part, "tool_call_id", ""), part) for part in last.parts]
    return [*earlier, replace(last, parts=[*parts, *additions])]
