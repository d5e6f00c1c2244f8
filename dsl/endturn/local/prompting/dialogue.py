"""Retells a request's history as the turns of a plain chat."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pydantic import JsonValue

from endturn.json_schemas import as_json
from endturn.local.prompting.prompt import Prompt
from endturn.local.prompting.request import Answer, Call, Request, Slot
from endturn.local.tokenizer import Turn, merged

HEADING = "Text: "

_NO_INSTRUCTIONS = "You are a helpful assistant."
# In characters. What follows the data is read again on every call, so longer instructions stay in front.
_SHORT_INSTRUCTIONS = 400


def system_turn(instructions: str, *additions: str) -> Turn:
    return Turn("system", "\n\n".join(filter(None, [instructions or _NO_INSTRUCTIONS, *additions])))


def writing_turns(
    request: Request, slot: Slot, rules: Iterable[str], show: Callable[[JsonValue], str]
) -> tuple[list[Turn], list[Turn]]:
    """The turns that every row shares and the row's own, for an answer that the model writes out.

    A small model does what it read last. Where that would be data, which it would chat with ("As an AI,
    I cannot..."), the instructions follow the data.
    """
    history = answering_turns(request, slot, "", show)
    if not request.prompt.arguments or request.has_tool_results:
        return [system_turn(request.instructions, *rules)], history
    standing, reminder = split_instructions(request.instructions)
    return [system_turn(standing, *rules)], ending_with(history, reminder)


def split_instructions(instructions: str) -> tuple[str, str]:
    """What to put before the data, and what after it."""
    if len(instructions) <= _SHORT_INSTRUCTIONS:
        return "", instructions
    return instructions, "Follow your instructions for this text."


def answering_turns(
    request: Request, slot: Slot, heading: str, show: Callable[[JsonValue], str]
) -> list[Turn]:
    """The history with no tool syntax: calls of the slot's tool are plain answers, and others are facts."""
    turns: list[Turn] = []
    for event in request.history:
        if isinstance(event, Prompt):
            turns.append(Turn("user", event.plain(heading)))
        elif isinstance(event, Answer):
            turns.append(Turn("assistant", event.text))
        elif not isinstance(event, Call):
            turns.append(Turn("user", event.text))
        elif event.tool == slot.tool:
            turns.append(Turn("assistant", show(slot.value_in(event))))
            if not event.succeeded:
                turns.append(Turn("user", f"That was refused: {event.result}\nGive a corrected answer."))
        else:
            turns.append(Turn("user", _fact(event)))
    return alternating(turns)


def alternating(turns: Iterable[Turn]) -> list[Turn]:
    """As chat templates want them: no role twice in a row, and the user last."""
    joined = merged(turns)
    if not joined or joined[-1].role != "user":
        joined.append(Turn("user", "Give your answer."))
    return joined


def ending_with(turns: list[Turn], text: str, separator: str = "\n\n") -> list[Turn]:
    """The turns, with `text` added to the last."""
    *earlier, last = turns
    return [*earlier, Turn(last.role, f"{last.text}{separator}{text}".strip())]


def asking(turns: Iterable[Turn], question: str) -> list[Turn]:
    """The turns, with `question` added to each of the user's."""
    return [Turn(role, f"{text}\n\n{question}".strip() if role == "user" else text) for role, text in turns]


def _fact(call: Call) -> str:
    arguments = ", ".join(f"{name}={as_json(value)}" for name, value in call.arguments.items())
    return f"{call.tool}({arguments}) {'returned' if call.succeeded else 'failed'}: {call.result}"
