"""Retells a request's history as the turns of a plain chat."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from endturn.json_schemas import as_json
from endturn.local.prompting.arguments import Message
from endturn.local.prompting.request import Answer, Call, Prompt, Request
from endturn.local.tokenizer import Turn

_NO_INSTRUCTIONS = "You are a helpful assistant."
# In characters. What follows the data is read again on every call, so longer instructions stay in front.
_SHORT_INSTRUCTIONS = 400


def system_turn(request: Request, *additions: str) -> Turn:
    return Turn("system", "\n\n".join(filter(None, [request.instructions or _NO_INSTRUCTIONS, *additions])))


def writing_turns(
    request: Request, tool: str | None, rules: Iterable[str], show: Callable[[object], str]
) -> list[Turn]:
    """A whole prompt, for an answer that the model writes out.

    A small model does what it read last. Where that would be data, which it would chat with ("As an AI,
    I cannot..."), the instructions follow the data.
    """
    *earlier, last = answering_turns(request, tool, "", show)
    prompts = [event.text for event in request.history if isinstance(event, Prompt)]
    has_data = bool(prompts and Message.parse(prompts[-1]).arguments)
    if not has_data or any(call.succeeded for call in request.recent_calls):
        reminder = ""
    elif len(request.instructions) <= _SHORT_INSTRUCTIONS:
        reminder, request = request.instructions, replace(request, instructions="")
    else:
        reminder = "Follow your instructions for this text."
    return [system_turn(request, *rules), *earlier, Turn("user", f"{last.text}\n\n{reminder}".strip())]


def answering_turns(
    request: Request, tool: str | None, heading: str, show: Callable[[object], str]
) -> list[Turn]:
    """The history with no tool syntax: calls of `tool` are plain answers, and other calls are facts."""
    turns: list[Turn] = []
    for event in request.history:
        if isinstance(event, Prompt):
            turns.append(Turn("user", Message.parse(event.text).plain(heading)))
        elif isinstance(event, Answer):
            turns.append(Turn("assistant", event.text))
        elif not isinstance(event, Call):
            turns.append(Turn("user", event.text))
        elif event.tool == tool:
            values = list(event.arguments.values())
            turns.append(Turn("assistant", show(values[0] if len(values) == 1 else event.arguments)))
            if not event.succeeded:
                turns.append(Turn("user", f"That was refused: {event.result}\nGive a corrected answer."))
        else:
            turns.append(Turn("user", _fact(event)))
    return alternating(turns)


def alternating(turns: Iterable[Turn]) -> list[Turn]:
    """As chat templates want them: no role twice in a row, and the user last."""
    merged: list[Turn] = []
    for turn in turns:
        if merged and merged[-1].role == turn.role:
            merged[-1] = Turn(turn.role, f"{merged[-1].text}\n\n{turn.text}")
        else:
            merged.append(turn)
    if not merged or merged[-1].role != "user":
        merged.append(Turn("user", "Give your answer."))
    return merged


def _fact(call: Call) -> str:
    arguments = ", ".join(f"{name}={as_json(value)}" for name, value in call.arguments.items())
    return f"{call.tool}({arguments}) {'returned' if call.succeeded else 'failed'}: {call.result}"
