"""Labelled intents from a CSV file, and the splits that every measurement shares."""

import csv
import random
from collections import Counter
from pathlib import Path

Rows = list[tuple[str, str]]


def read(path: Path | str, column: str = "category") -> Rows:
    """Each row's `text`, with its label."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [(row["text"], row[column]) for row in csv.DictReader(file)]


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
