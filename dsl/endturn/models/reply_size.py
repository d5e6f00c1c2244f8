"""The limit on the size of one reply."""

from __future__ import annotations

from contextlib import suppress

from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent, PartDeltaEvent, PartStartEvent
from pydantic_core import PydanticSerializationError, to_json

from endturn.errors import LimitExceeded
from endturn.limits import MAX_CHARACTERS


def reply_too_long() -> LimitExceeded:
    return LimitExceeded(f"the reply is longer than {MAX_CHARACTERS:,} characters")


class ReplySize:
    """Counts the characters of one reply, whole or as it streams, and raises past the limit."""

    def __init__(self) -> None:
        self._characters = 0

    def add_response(self, response: ModelResponse) -> None:
        for part in response.parts:
            self._add(part, "args", "content")

    def add_event(self, event: ModelResponseStreamEvent) -> None:
        if isinstance(event, PartStartEvent):
            self._add(event.part, "args", "content")
        elif isinstance(event, PartDeltaEvent):
            self._add(event.delta, "args_delta", "content_delta")

    def _add(self, piece: object, of_call: str, of_text: str) -> None:
        content = getattr(piece, of_call, None) or getattr(piece, of_text, None)
        if isinstance(content, str):
            self._characters += len(content)
        elif isinstance(content, dict):
            with suppress(PydanticSerializationError):  # validation says what is wrong with it
                self._characters += len(to_json(content).decode())
        if self._characters > MAX_CHARACTERS:
            raise reply_too_long()
