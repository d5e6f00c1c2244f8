"""Re-presents a task's arguments. A small model reads plain text better, and faster, than tagged JSON."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from endturn.json_schemas import as_json, as_text

_OPEN, _CLOSE = "<context>", "</context>"
_INSTRUCTIONS = re.compile(r"\A<instructions>(.*?)</instructions>", re.DOTALL)


class Message(NamedTuple):
    """A user's message, split around its `<context>` element."""

    before: str
    arguments: dict[str, Any]
    after: str

    @classmethod
    def parse(cls, text: str) -> Message:
        before, _, rest = text.partition(_OPEN)
        inside, closed, after = rest.partition(_CLOSE)
        try:
            arguments = json.loads(inside) if closed else None
        except (ValueError, RecursionError):
            arguments = None
        return cls(before, arguments, after) if isinstance(arguments, dict) else cls(text, {}, "")

    def with_arguments(self, arguments: dict[str, Any]) -> str:
        inside = as_json(arguments).replace("<", "\\u003c")
        return f"{self.before}{_OPEN}{inside}{_CLOSE}{self.after}"

    def plain(self, heading: str = "") -> str:
        """The data under `heading`, then the rest. A heading replaces the name of a lone text."""
        before = _INSTRUCTIONS.sub(r"\1", self.before).strip()
        if not self.arguments:
            return heading + before
        first, *others = self.arguments.values()
        if heading and isinstance(first, str) and not others:
            data = first
        else:
            data = "\n".join(
                f"{name.capitalize()}: {as_text(value)}" for name, value in self.arguments.items()
            )
        return "\n\n".join(filter(None, [heading + data, self.after.strip(), before]))
