"""Reads the data sets, and splits their rows and labels into a part to tune on and a part to report."""

import csv
import json
import random
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal, get_args

from benchmarks.quality.suite import Answer, Field, Row, Suite

Part = Literal["tune", "held-out"]
PARTS: tuple[Part, ...] = get_args(Part)

_SEED = 2027
_SAMPLES = Path(__file__).parent / "samples"


def _rank(text: str) -> int:
    """A fixed random number for a text. Texts that differ only in case or spacing share it."""
    words = " ".join(text.casefold().split())
    return int.from_bytes(sha256(f"{_SEED} {words}".encode()).digest())


def rows_of(rows: Iterable[Row], part: Part) -> list[Row]:
    """The part's half of the rows, in a fixed random order, with no text twice."""
    ranked = {_rank(row.text): row for row in rows}
    return [ranked[rank] for rank in sorted(ranked) if PARTS[rank % 2] == part]


def names_of(names: Iterable[str], part: Part) -> list[str]:
    """The part's half of some labels or label sets, in a fixed random order."""
    return sorted(set(names), key=_rank)[PARTS.index(part) :: 2]


def balanced(rows: Iterable[Row]) -> list[Row]:
    """The rows, with the labels taking turns, so that the first few are a fair sample."""
    by_label: dict[Answer, list[Row]] = defaultdict(list)
    for row in rows:
        by_label[row.expected].append(row)
    rounds = [[row for row in each if row] for each in zip_longest(*by_label.values())]
    shuffler = random.Random(_SEED)
    for each in rounds:
        shuffler.shuffle(each)
    return list(chain.from_iterable(rounds))


def read_intents(file: Path, column: str = "category") -> list[Row]:
    """The rows of Banking77 or CLINC150: a CSV file with `text` and a column of labels."""
    with file.open(encoding="utf-8", newline="") as stream:
        reader = csv.DictReader(stream)
        if missing := {"text", column}.difference(reader.fieldnames or ()):
            raise ValueError(f"{file} has no column {' or '.join(sorted(missing))}")
        return [Row(line["text"].strip(), line[column]) for line in reader]


def read_slots(file: Path, slots: Sequence[str]) -> list[Row]:
    """The rows of Restaurants-8k, each with the text of these slots, or None where one is empty."""
    rows = []
    for entry in json.loads(file.read_text(encoding="utf-8")):
        text = entry["userInput"]["text"]
        spans = {label["slot"]: label["valueSpan"] for label in entry.get("labels", ())}
        found = {slot: text[span.get("startIndex", 0) : span["endIndex"]] for slot, span in spans.items()}
        rows.append(Row(text, {slot: found.get(slot) for slot in slots}))
    return rows


def read_samples(group: str, part: Part) -> list[Suite]:
    """The part's half of the model-labelled suites of a group."""
    tables = tomllib.loads((_SAMPLES / f"{group}.toml").read_text(encoding="utf-8"))
    return [_sample(name, group, **tables[name]) for name in names_of(tables, part)]


def _sample(name: str, group: str, instructions: str, rows: list[list], fields: dict | None = None) -> Suite:
    if fields is None:
        labels = tuple(dict.fromkeys(label for label, _ in rows))
        labelled = balanced(Row(text, label) for label, text in rows)
        return Suite(name, group, instructions, Field(labels=labels), tuple(labelled))
    record = {key: Field(field["description"], tuple(field["labels"])) for key, field in fields.items()}
    filled = (Row(text, dict(zip(record, values, strict=True))) for *values, text in rows)
    return Suite(name, group, instructions, record, tuple(sorted(filled, key=lambda row: _rank(row.text))))
