"""A suite: one task and its labelled rows, as plain data that every library's environment can read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

Value = str | bool | None
Answer = Value | Mapping[str, Value]


class Row(NamedTuple):
    """A text and its right answer. For a text that fits no label, that is None."""

    text: str
    expected: Answer


class Field(NamedTuple):
    """One thing to answer: a label, or with no labels a piece of the text, which may be missing."""

    description: str = ""
    labels: tuple[str | bool, ...] = ()

    @property
    def is_bool(self) -> bool:
        return set(self.labels) == {True, False}


@dataclass(frozen=True)
class Suite:
    """A task, and the rows that it is measured on."""

    name: str
    group: str
    instructions: str
    result: Field | Mapping[str, Field]
    """A bare label, or the fields of a record."""
    rows: tuple[Row, ...]
    examples: tuple[Row, ...] = ()
    quotes: bool = False
    """Whether pieces of the text are asked for as quotes, and not as plain strings."""

    @property
    def digest(self) -> str:
        """Changes with all that a model is told, so that answers to another task are never reused."""
        told = json.dumps([self.instructions, self.result, self.examples, self.quotes])
        return sha256(told.encode()).hexdigest()[:8]
