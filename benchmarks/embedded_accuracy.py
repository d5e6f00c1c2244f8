"""Accuracy and speed of the embedded model on six intents of Banking77.

    python benchmarks/embedded_accuracy.py path/to/banking77/train.csv

The file has the columns `text` and `category`. Banking77 is by Casanueva et al. (2020), PolyAI, CC BY 4.0.
The seed picks the intents and the rows. The default's intents were kept out of all prompt tuning.
"""

import argparse
import csv
import random
import time
from collections import Counter
from enum import Enum
from pathlib import Path

from endturn import task

INTENTS = 6
ROWS_PER_INTENT = 20


def sample(file: Path, seed: int) -> tuple[list[str], list[tuple[str, str]]]:
    """The intents, and shuffled (text, intent) rows."""
    texts: dict[str, list[str]] = {}
    with file.open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            texts.setdefault(row["category"], []).append(row["text"])
    chooser = random.Random(seed)
    intents = chooser.sample(sorted(texts), INTENTS)
    rows = [(text, intent) for intent in intents for text in chooser.sample(texts[intent], ROWS_PER_INTENT)]
    chooser.shuffle(rows)
    return intents, rows


def measure(model: str, intents: list[str], rows: list[tuple[str, str]]) -> None:
    Intent = Enum("Intent", {intent: intent for intent in intents})  # type: ignore[misc]

    @task(model=model)
    def classify(message: str) -> Intent:  # type: ignore[empty-body]
        """Classify the bank customer message by intent."""

    started = time.perf_counter()
    classify("Hello")
    ready, cpu_when_ready = time.perf_counter(), time.process_time()
    right = Counter(intent for text, intent in rows if classify(text).name == intent)
    seconds = (time.perf_counter() - ready) / len(rows)
    cpu_seconds = (time.process_time() - cpu_when_ready) / len(rows)

    for intent in intents:
        print(f"{intent:50} {right[intent]:3} of {ROWS_PER_INTENT}")
    print(f"{right.total()} of {len(rows)} right ({right.total() / len(rows):.1%})")
    print(f"{seconds:.2f} s a row ({cpu_seconds:.2f} s of CPU); the first call took {ready - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the embedded model on Banking77.")
    parser.add_argument("csv", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--seed", type=int, default=77)
    arguments = parser.parse_args()
    measure(arguments.model, *sample(arguments.csv, arguments.seed))


if __name__ == "__main__":
    main()
