"""How a thread's history is put in a request. Long instructions go once, though every turn keeps them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from endturn.tasks.prompt import Prompt, element
from endturn.threads.log import History
from endturn.values.serialise import guard_text

# Shorter ones cost little, and a small model follows them better beside their data.
_LONGEST_REPEATED = 200
_QUOTED_CHARACTERS = 40
_OPEN, _CLOSE = "<instructions>", "</instructions>"
_OMISSION_NOTICE = "The earliest turns of this conversation are left out. Do not guess at what they said."


def lasting_instructions(prompt: Prompt) -> str | None:
    """The prompt's instructions, if they are better sent as the request's own."""
    is_long = prompt.instructions is not None and len(prompt.instructions) > _LONGEST_REPEATED
    return prompt.instructions if is_long and prompt.is_static else None


def omission_notice(history: History) -> str | None:
    return _OMISSION_NOTICE if history.omitted else None


def without_repeated_instructions(
    messages: Sequence[ModelMessage], lasting: str | None
) -> list[ModelMessage]:
    """The messages without the request's own instructions, and with any others in full only at first.

    A message changes in the same way in every later request, so a provider's prompt cache still holds.
    """
    replacements = {guard_text(lasting): ""} if lasting else {}
    return [_shortened(message, replacements) for message in messages]


def _shortened(message: ModelMessage, replacements: dict[str, str]) -> ModelMessage:
    part = message.parts[0] if message.parts else None
    if not (isinstance(part, UserPromptPart) and isinstance(message, ModelRequest)):
        return message
    text, *attachments = [part.content] if isinstance(part.content, str) else part.content or [""]
    if not (isinstance(text, str) and len(text) > _LONGEST_REPEATED and text.startswith(_OPEN)):
        return message
    instructions, closed, rest = text.removeprefix(_OPEN).partition(_CLOSE)
    if not closed or len(instructions) <= _LONGEST_REPEATED:
        return message
    if instructions not in replacements:
        replacements[instructions] = f"Those given before, that begin: {instructions[:_QUOTED_CHARACTERS]}"
        return message

    short = replacements[instructions]
    text = element("instructions", short) + rest if short else rest.lstrip("\n")
    part = replace(part, content=[text, *attachments] if attachments else text)
    metadata = message.metadata
    if metadata and "endturn" in metadata:
        metadata = {**metadata, "endturn": {**metadata["endturn"], "instructions": short or None}}
    return replace(message, parts=[part, *message.parts[1:]], metadata=metadata)
