"""The file that holds one test's requests and replies."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from endturn.options import ModelChoice
from endturn.testing.stand_in import ModelFacts
from endturn.testing.transcript import Json, rebuild_reply
from endturn.testing.upgrade import upgrade

DEFAULT_MODEL = "default"
_FORMAT = 1
_WIDTH = 110


def name_of(choice: ModelChoice) -> str:
    """The model as the code chose it. `ENDTURN_MODEL` is no part of that, so replay does not need it."""
    if isinstance(choice, str | None):
        return choice or DEFAULT_MODEL
    return f"{choice.system}:{choice.model_name}"


@dataclass
class Exchange:
    """One request, and its reply."""

    request: Json
    reply: Json | None = None
    cancelled_after: float | None = None
    """Seconds, if the caller stopped waiting, as on a timeout."""
    too_long: bool | None = None
    """Set if the model had no room for the request, after which a thread is trimmed."""


@dataclass
class Recording:
    """The models that one test used, and its exchanges with them."""

    models: dict[str, ModelFacts] = field(default_factory=dict)
    exchanges: list[Exchange] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises `OSError`, or `ValueError` if the file is no recording that this version can replay."""
        data = json.loads(path.read_text(encoding="utf-8"))
        if not isinstance(data, dict) or data.pop("format", None) != _FORMAT:
            raise ValueError(f"it is not of format {_FORMAT}")
        try:
            upgrade(data)
            recording = TypeAdapter(cls).validate_python(data)
            for exchange in recording.exchanges:
                rebuild_reply(exchange.reply or {}, 0)
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"it is malformed: {error!r}") from None
        return recording

    def write(self, path: Path) -> None:
        data = {
            "format": _FORMAT,
            "models": {name: asdict(facts) for name, facts in sorted(self.models.items())},
            "exchanges": [{k: v for k, v in vars(each).items() if v is not None} for each in self.exchanges],
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        # A lone surrogate cannot be encoded, and this handler writes just the escape that JSON has for it.
        path.write_bytes(f"{laid_out(data)}\n".encode(errors="backslashreplace"))


def laid_out(data: Any, indent: str = "", taken: int = 0) -> str:
    """JSON for people: what fits on a line stays on one. `taken` is the width of the key before it."""
    line = json.dumps(data, ensure_ascii=False)
    if not (data and isinstance(data, dict | list)) or len(indent) + taken + len(line) < _WIDTH:
        return line
    inner = indent + "  "
    if isinstance(data, list):
        return "[\n" + ",\n".join(inner + laid_out(item, inner) for item in data) + f"\n{indent}]"
    keyed = ((f"{laid_out(key)}: ", value) for key, value in data.items())
    rows = (inner + key + laid_out(value, inner, len(key)) for key, value in keyed)
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
