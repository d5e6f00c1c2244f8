"""`Transcript`: the messages of one run of a task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage


@dataclass(slots=True)
class Transcript:
    """What was sent and received. It is valid history wherever it stops: every tool call has its answer."""

    turn: list[ModelMessage] = field(default_factory=list)
    """The task's prompt and all that followed. This is what a thread keeps."""
    earlier: Sequence[ModelMessage] = ()
    """The examples and history that the last request had before the turn."""
    instructions: str = ""
    set_aside: Sequence[ModelMessage] = ()
    """Exchanges that did not give the result: those of a model that gave up, or of the other votes."""
    is_open: bool = True

    def messages(self) -> list[ModelMessage]:
        """All of it in order, with the instructions on each of the task's own requests."""
        own = [self._with_instructions(message) for message in (*self.set_aside, *self.turn)]
        return [*self.earlier, *own]

    def _with_instructions(self, message: ModelMessage) -> ModelMessage:
        if message.kind == "request" and self.instructions:
            return replace(message, instructions=self.instructions)
        return message
