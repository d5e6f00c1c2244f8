"""Judging a reply: which endings take effect, or why the model is asked again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    ModelRequestPart,
    ModelResponse,
    RetryInfo,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from endturn.engine.turn.output_tools import Ending, Offer, arguments_of
from endturn.results.result_type import ResultType, explain
from endturn.tasks.end_turn import MarkTaskSuccessful
from endturn.text import one_line

_BESIDE_A_FAILURE = "Not accepted, because another call in the same reply failed."
_CONFLICT = "Not accepted: the reply ends the turn in different ways. Make exactly one of these calls."


class Decoded(NamedTuple):
    call: ToolCallPart
    ending: Ending
    arguments: dict[str, Any]
    value: Any
    """The result for `MarkTaskSuccessful`, and the tool's instance for any other."""


class Verdict(NamedTuple):
    calls: list[ToolCallPart]
    """Every call that no ordinary tool has answered."""
    accepted: list[Decoded]
    """In the order in which they take effect. Empty if the reply is refused."""
    reasons: dict[str, str]
    """Why not, by call id. The id is empty for a reply with no call."""


def judge(
    response: ModelResponse, offer: Offer, answers: Mapping[str, ToolReturnPart], by_name: bool
) -> Verdict:
    """`answers` holds what the agentlet has already said to some of the calls."""
    calls = [
        c for c in offer.calls_in(response) if c.tool_name in offer.endings or c.tool_call_id not in answers
    ]
    if not calls:
        how = (
            f"calling {' or '.join(offer.names)}"
            if offer.mode == "tool"
            else "sending JSON that fits the schema"
        )
        return Verdict([], [], {"": f"A plain reply is not accepted. Finish by {how}."})

    decoded: list[Decoded] = []
    reasons: dict[str, str] = {}
    for call in calls:
        try:
            each = _decode(call, offer, by_name)
        except ValueError as error:
            is_result = call.tool_name.startswith(MarkTaskSuccessful.__name__)
            reasons[call.tool_call_id] = explain(error, "result" if is_result else "")
        else:
            # Some models repeat a call. That is no conflict, and takes effect once.
            if not any(
                each.ending is other.ending and each.arguments == other.arguments for other in decoded
            ):
                decoded.append(each)

    failed = {call_id: part for call_id, part in answers.items() if part.outcome in ("failed", "retried")}
    for call in calls:
        if objection := failed.get(call.tool_call_id):  # from one of the agent's capabilities
            reasons.setdefault(call.tool_call_id, objection.model_response_str(wrap_if_error=False))
    if reasons or failed:
        return refusal(calls, reasons)
    if sum(each.ending.tool.exclusive for each in decoded) > 1:
        return Verdict(calls, [], {call.tool_call_id: _CONFLICT for call in calls})
    return Verdict(calls, sorted(decoded, key=lambda each: each.ending.tool.exclusive), {})


def refusal(calls: list[ToolCallPart], reasons: Mapping[str, str]) -> Verdict:
    return Verdict(calls, [], {c.tool_call_id: reasons.get(c.tool_call_id, _BESIDE_A_FAILURE) for c in calls})


def _decode(call: ToolCallPart, offer: Offer, by_name: bool) -> Decoded:
    ending = offer.endings.get(call.tool_name)
    if ending is None:
        raise ValueError(
            f"There is no tool {one_line(call.tool_name, 80)!r}. Finish with {' or '.join(offer.names)}."
        )
    arguments = arguments_of(call.args)
    if issubclass(ending.tool, MarkTaskSuccessful):
        return Decoded(call, ending, arguments, _result_in(arguments, ending.type, by_name))
    return Decoded(call, ending, arguments, ending.type.decode(arguments))


def _result_in(arguments: dict[str, Any], result: ResultType, by_name: bool) -> Any:
    # An absent result is not a None that the model chose, unless nothing else could be meant.
    if "result" not in arguments and result.annotation is not type(None):
        raise ValueError('result: Field required. Send {"result": ...}.')
    return result.decode(arguments.get("result"), by_name)


def feedback(verdict: Verdict, offer: Offer, said: Mapping[str, str]) -> Sequence[ModelRequestPart]:
    """One answer for each call, as a strict server demands. `said` has those of calls that took effect."""
    if offer.mode != "tool" or not verdict.calls:
        if text := " ".join(dict.fromkeys(verdict.reasons.values())):
            # Not a RetryFeedbackPart: that adds a late system message, which many chat templates refuse.
            return [UserPromptPart(text)]
        return []
    return [
        ToolReturnPart(c.tool_name, said.get(c.tool_call_id, "Done."), c.tool_call_id)
        if c.tool_call_id in said or not verdict.reasons
        else ToolReturnPart(
            c.tool_name,
            verdict.reasons[c.tool_call_id],
            c.tool_call_id,
            outcome="retried",
            retry=RetryInfo("validation_error"),
        )
        for c in verdict.calls
    ]


def give_distinct_ids(response: ModelResponse) -> None:
    """Some servers give every call of a reply the same id, or none."""
    seen = {""}
    for call in response.tool_calls:
        while call.tool_call_id in seen:
            call.tool_call_id = f"{call.tool_call_id or 'call'}_{len(seen)}"
        seen.add(call.tool_call_id)


def as_sent(response: ModelResponse) -> str:
    calls = (
        f"{c.tool_name}({c.args if isinstance(c.args, str) else c.args_as_json_str()})"
        for c in response.tool_calls
    )
    return "\n".join(filter(None, (response.text, *calls)))
