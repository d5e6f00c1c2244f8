"""`Trained`: all that `learn` or `distill` has found, which is also what `save` writes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import JsonValue

from endturn.learning.classifier import Floats
from endturn.learning.classifier.model import Classifier
from endturn.learning.fields import LabelField, label_fields
from endturn.learning.rows import TextSource

if TYPE_CHECKING:
    from endturn.functions.function import TaskFunction


class Purpose(NamedTuple):
    """What a classifier was made for. It fits no function that differs in any of these."""

    fields: tuple[LabelField, ...]
    instructions: tuple[str, ...]
    parameters: tuple[str, ...]
    embedder: str

    @classmethod
    def of(cls, function: TaskFunction, embedder: str) -> Purpose:
        definition = function.definition
        added = [text for layer in function.layers for text in layer.get("instructions", ())]
        parameters = list(definition.signature.parameters)[definition.takes_self :]
        fields = label_fields(definition.result_type)
        return cls(fields, (definition.instructions, *added), tuple(parameters), embedder)


class KnownRow(NamedTuple):
    """A row with the answer that its example, or the model, gave it."""

    data: dict[str, JsonValue]
    answer: JsonValue
    probabilities: dict[str, dict[str, float]] | None = None
    """The model's, if it gave any."""
    is_disputed: bool = False
    """Whether other examples gave it another answer."""
    additions: str = ""
    """A digest of what a body added for the model. With other additions, its answer may be another."""


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A classifier, with its threshold and the rows behind it."""

    method: Literal["learn", "distill"]
    purpose: Purpose
    source: TextSource
    spelling_share: float
    classifier: Classifier
    max_error: float | None
    threshold: float
    """The lowest confidence at which it answers."""
    rows: Sequence[KnownRow]
    validation: Floats
    """For the first rows, the probabilities that a classifier gave which was not trained on them."""
    embeddings: Floats
    """Of the rows, where the model is to be shown the nearest. Otherwise it has no rows."""
    warnings: Sequence[str]
