"""Made-up example turns for a choice of labels. They teach a small model the form, and each label."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from endturn.json_schemas import Label, Schema, as_json, as_text, item_labels_of, labels_of, subschema

if TYPE_CHECKING:
    from pydantic import JsonValue

NOTHING = "none of these"
# Past this the turns would fill most of a small model's window.
_MOST_LABELS = 80


def label_turns(schema: Schema) -> list[tuple[str, JsonValue]]:
    """A text and its answer for each label of a result, which is one label or a list of them.

    There are none for other results, for too many labels, or for labels that are numbers or yes and no.
    """
    schema = subschema(schema, schema)
    if labels := labels_of(schema):
        return turns_for_one(labels)
    if labels := item_labels_of(schema):
        return turns_for_many(labels, schema)
    return []


def turns_for_one(labels: Sequence[Label]) -> list[tuple[str, JsonValue]]:
    """Turns whose answer is one label."""
    return [(f"This is about {topic}.", value) for topic, value in _topics(labels)]


def turns_for_many(labels: Sequence[Label], array: Schema) -> list[tuple[str, JsonValue]]:
    """Turns whose answer is a list of none, one or two labels, where the array's bounds allow those."""
    topics = _topics(labels)
    sizes = range(array.get("minItems", 0), array.get("maxItems", len(labels)) + 1)
    turns: list[tuple[str, JsonValue]] = []
    if topics and 0 in sizes:
        turns.append(("Hello.", []))
    for index, (topic, value) in enumerate(topics):
        if 2 in sizes and index and (index % 3 == 1 or 1 not in sizes):
            other_topic, other = topics[index // 2]
            turns.append((f"This is about {topic}. It is also about {other_topic}.", [value, other]))
        elif 1 in sizes:
            turns.append((f"This is about {topic}.", [value]))
    return turns


def are_categories(labels: Sequence[Label]) -> bool:
    """Whether the labels have names, unlike numbers or yes and no."""
    return any(isinstance(label.value, str) and not label.value.isdecimal() for label in labels)


def label_words(labels: Sequence[Label]) -> list[str]:
    """Each label as ordinary words, if those still tell the labels apart."""
    for spell in (_as_words, _on_one_line):
        words = [spell(label.value) for label in labels]
        if all(words) and len(set(words)) == len(words):
            return words
    return [as_json(label.value) for label in labels]


def _topics(labels: Sequence[Label]) -> list[tuple[str, JsonValue]]:
    if not are_categories(labels) or len(labels) > _MOST_LABELS:
        return []
    topics = [
        ("something else" if label.value is None else words, label.value)
        for label, words in zip(labels, label_words(labels), strict=True)
    ]
    # Shuffled, or the model learns to continue the list instead of reading the text.
    return random.Random(0).sample(topics, len(topics))


def _as_words(value: JsonValue) -> str:
    if value is None:
        return NOTHING
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = as_text(value)
    if re.fullmatch(r"\w+", text):  # an identifier
        text = text.replace("_", " ").lower()
    return _on_one_line(text)


def _on_one_line(value: JsonValue) -> str:
    return " ".join(as_text(value).split())
