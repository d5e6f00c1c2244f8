"""Validating a reply: which endings take effect, or why the model is asked again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic_ai.messages import ModelRequestPart, ModelResponse, RetryInfo, ToolReturnPart, UserPromptPart

from endturn.engine.turn.confidence import probabilities_in
from endturn.engine.turn.messages import DONE
from endturn.engine.turn.output_tools import OutputTool
from endturn.engine.turn.reading import Call, arguments_of, calls_in, tool_calls_in
from endturn.engine.turn.requester import Requester
from endturn.engine.turn.tool_round import Reply
from endturn.models.errors import malformed_reason
from endturn.results.json_text import dump_json
from endturn.results.result_type import explain
from endturn.tasks.outcome import Answer
from endturn.text import one_line

_BESIDE_A_FAILURE = "Not accepted, because another call in the same reply failed."
_CONFLICT = "Not accepted: the reply ends the turn in different ways. Make exactly one of these calls."


class Ending(NamedTuple):
    """A valid call of an EndTurn tool."""

    call: Call
    tool: OutputTool
    raw: object
    """The result, or the tool's arguments, as the model sent them."""
    value: object
    """The result for `MarkTaskSuccessful`, and the tool's instance for any other."""
    answer: Answer | None = None


class Verdict(NamedTuple):
    """What a reply comes to."""

    calls: Sequence[Call]
    """Every call that no ordinary tool has answered."""
    endings: Sequence[Ending]
    """In the order in which they take effect. Empty if the reply is rejected."""
    reasons: Mapping[str, str]
    """Why it is rejected, by call id. The id is empty for text."""


def validate_reply(reply: Reply, requester: Requester) -> Verdict:
    """Decode the reply's endings. If any call in it is at fault, none takes effect."""
    response, answers = reply
    output_tools = requester.config.output_tools
    if reason := malformed_reason(response):
        calls = tool_calls_in(response)
        return Verdict(calls, [], {call.id: reason for call in calls} or {"": reason})
    returns = {part.tool_call_id: part for part in answers if isinstance(part, ToolReturnPart)}
    calls = calls_in(response, output_tools)
    if returns:
        calls = [call for call in calls if call.name in output_tools.tools or call.id not in returns]
    if not calls:
        return Verdict([], [], {"": f"A plain reply is not accepted. {output_tools.format.how_to_finish}"})

    endings: list[Ending] = []
    reasons: dict[str, str] = {}
    for call in calls:
        try:
            if ending := _decode(call, response, requester, endings):
                endings.append(ending)
        except ValueError as error:
            tool = output_tools.tools.get(call.name)
            reasons[call.id] = explain(error, "result" if tool and tool.gives_result else "")

    failed = {call_id: part for call_id, part in returns.items() if part.outcome != "success"}
    for call in calls:
        if objection := failed.get(call.id):  # from one of the agent's capabilities
            reasons.setdefault(call.id, objection.model_response_str(wrap_if_error=False))
    if reasons or failed:
        return rejection(calls, reasons)
    if len(endings) > 1:
        if sum(each.tool.ending.exclusive for each in endings) > 1:
            return Verdict(calls, [], {call.id: _CONFLICT for call in calls})
        endings.sort(key=lambda each: each.tool.ending.exclusive)
    return Verdict(calls, endings, {})


def rejection(calls: Sequence[Call], reasons: Mapping[str, str]) -> Verdict:
    """The verdict that rejects all the calls, since some have these `reasons` against them."""
    return Verdict(calls, [], {call.id: reasons.get(call.id, _BESIDE_A_FAILURE) for call in calls})


def _decode(
    call: Call, response: ModelResponse, requester: Requester, earlier: Sequence[Ending]
) -> Ending | None:
    """`None` for a repeat of an earlier call, which is no conflict and takes effect once."""
    output_tools, spec = requester.config.output_tools, requester.work.task.spec
    tool = output_tools.tools.get(call.name)
    if tool is None:
        raise ValueError(f"There is no tool {one_line(call.name, 80)!r}. {output_tools.format.how_to_finish}")
    raw = arguments_of(call)
    if tool.gives_result:
        raw = tool.type.unwrap(raw)
    if earlier and any(each.tool is tool and dump_json(each.raw) == dump_json(raw) for each in earlier):
        return None
    if not tool.gives_result:
        return Ending(call, tool, raw, tool.type.decode(raw, context=spec.call_context()))

    data = tool.type.without_indices(raw, output_tools.by_name)
    answer = Answer(data, probabilities_in(response, requester.config, tool.type, data, spec.settings.votes))
    if requester.items and requester.items.delivered:
        return Ending(call, tool, raw, requester.items.decode(raw), answer)
    value = tool.type.decode(raw, output_tools.by_name, spec.call_context(answer.probabilities))
    return Ending(call, tool, raw, value, answer)


def feedback(verdict: Verdict, tool_replies: Mapping[str, str]) -> list[ModelRequestPart]:
    """One answer for each tool call, as a strict server demands, or the reason why a text is rejected.

    `tool_replies` has the answers to the calls that took effect.
    """
    if reason := verdict.reasons.get(""):
        # Not a RetryFeedbackPart: that adds a late system message, which many chat templates refuse.
        return [UserPromptPart(reason)]
    return [_answer(call, verdict, tool_replies) for call in verdict.calls if call.id]


def _answer(call: Call, verdict: Verdict, tool_replies: Mapping[str, str]) -> ToolReturnPart:
    if call.id in tool_replies or not verdict.reasons:
        return ToolReturnPart(call.name, tool_replies.get(call.id, DONE), call.id)
    reason = verdict.reasons[call.id]
    return ToolReturnPart(call.name, reason, call.id, outcome="retried", retry=RetryInfo("validation_error"))
