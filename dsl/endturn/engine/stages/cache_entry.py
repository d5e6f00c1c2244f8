"""`CacheEntry`: an answer as the cache holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from endturn.results.json_text import dump_json, parse_json
from endturn.tasks.outcome import Answer

_PROBABILITIES = TypeAdapter(dict[str, dict[str, float]])


class CacheEntry(NamedTuple):
    """A cached answer. It is stored as a JSON object, in which only `result` is required."""

    answer: Answer
    model_name: str | None = None
    exchange: Sequence[ModelMessage] = ()
    """In a thread, the messages after the prompt. They are part of the next call's key."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError` if the entry is damaged."""
        fields = parse_json(text)
        if not (isinstance(fields, dict) and "result" in fields):
            raise ValueError("it has no result")
        probabilities = _PROBABILITIES.validate_json(dump_json(fields.get("field_probabilities", {})))
        if "probabilities" in fields:
            probabilities |= _PROBABILITIES.validate_json(dump_json({"result": fields["probabilities"]}))
        model_name = fields.get("model")
        return cls(
            Answer(fields["result"], probabilities or None),
            model_name if isinstance(model_name, str) else None,
            ModelMessagesTypeAdapter.validate_json(dump_json(fields.get("exchange", []))),
        )

    def dump(self) -> str:
        by_path = dict(self.answer.probabilities or {})
        optional = {
            "probabilities": by_path.pop("result", None),
            "field_probabilities": by_path,
            "model": self.model_name,
            "exchange": ModelMessagesTypeAdapter.dump_python(list(self.exchange), mode="json"),
        }
        return dump_json({"result": self.answer.data} | {name: v for name, v in optional.items() if v})
