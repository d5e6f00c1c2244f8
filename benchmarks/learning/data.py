"""The splits of labelled intents that every measurement here shares."""

import random
from collections import Counter
from pathlib import Path
from typing import Literal

from benchmarks.quality.datasets import read_intents
from endturn import task

Rows = list[tuple[str, str]]


def read(path: Path | str) -> Rows:
    return [(row.text, row.expected) for row in read_intents(Path(path))]


def shuffled(rows: Rows, seed: int) -> Rows:
    copy = list(rows)
    random.Random(seed).shuffle(copy)
    return copy


def split(rows: Rows) -> tuple[Rows, Rows]:
    """The half that settings are tuned on, and the half that figures are reported on."""
    rows = shuffled(rows, seed=0)
    middle = len(rows) // 2
    return rows[:middle], rows[middle:]


def draw(rows: Rows, per_label: int, seed: int = 0) -> tuple[Rows, Rows]:
    """A random `per_label` examples of each label, and all the other rows."""
    taken: Counter[str] = Counter()
    examples, others = [], []
    for text, label in shuffled(rows, seed):
        if taken[label] < per_label:
            taken[label] += 1
            examples.append((text, label))
        else:
            others.append((text, label))
    return examples, others


def intent_function(rows: Rows):
    """A task function whose labels are those of these rows."""
    labels = Literal[tuple(sorted({label for _, label in rows}))]

    @task
    def intent(message: str) -> labels:
        """Say what the writer of this message wants."""
        ...

    return intent
