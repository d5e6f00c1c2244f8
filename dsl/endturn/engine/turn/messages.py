"""The messages that the engine writes itself: prompts, and answers that no model gave in this turn."""

from __future__ import annotations

import json
from collections.abc import Sequence

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from endturn.engine.turn.output_tools import SUCCESS
from endturn.results.json_text import dump_json
from endturn.tasks.prompt import Prompt

DONE = "Done."


def prompt_message(prompt: Prompt) -> ModelRequest:
    return ModelRequest([UserPromptPart(prompt.content)])


def prompt_with_data(prompt: Prompt, sources: Sequence[str] = (), is_example: bool = False) -> ModelRequest:
    """The prompt with its parts as data too, which the embedded model lays out in its own way."""
    parts = {
        "arguments": json.loads(prompt.context or "{}"),
        "instructions": prompt.instructions,
        "notes": prompt.notes,
        "sources": list(sources),
        "example": is_example,
    }
    return ModelRequest([UserPromptPart(prompt.content)], metadata={"endturn": parts})


def answer_messages(data: object, call_id: str) -> list[ModelMessage]:
    """A result as a call of `MarkTaskSuccessful`, and the answer that every call needs."""
    call = ToolCallPart(SUCCESS, dump_json({"result": data}), call_id)
    return [ModelResponse([call]), ModelRequest([ToolReturnPart(SUCCESS, DONE, call_id)])]
