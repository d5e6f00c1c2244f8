"""A user's message, as plain text: a small model reads that better, and faster, than tagged JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from endturn.json_schemas import as_text


@dataclass(frozen=True)
class Prompt:
    """A task's prompt in its parts, as the engine gives them in `metadata["endturn"]`."""

    arguments: Mapping[str, JsonValue] = field(default_factory=dict)
    instructions: str | None = None
    """Those that the prompt itself carries."""
    notes: str = ""
    """Any other text of the prompt."""
    sources: Sequence[str] = ()
    """The texts that a quote may come from."""
    example: bool = False

    @classmethod
    def of_text(cls, text: str) -> Prompt:
        """A message that is no task's."""
        return cls(notes=text, sources=[text])

    @property
    def subject(self) -> str:
        """The text that an answer is about."""
        if self.arguments:
            return "\n".join(map(as_text, self.arguments.values()))
        return self.notes or self.instructions or ""

    def plain(self, heading: str = "") -> str:
        """The data under `heading`, then the rest. A heading replaces the name of a lone text."""
        match list(self.arguments.values()):
            case [str() as text] if heading:
                data = text
            case _:
                lines = (f"{name.capitalize()}: {as_text(value)}" for name, value in self.arguments.items())
                data = "\n".join(lines)
        return heading + "\n\n".join(filter(None, [data, self.notes.strip(), self.instructions]))
