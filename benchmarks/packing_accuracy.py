"""Accuracy of a map with and without packing, on a real model and six intents of Banking77.

python -m benchmarks.packing_accuracy path/to/banking77/train.csv openai-chat:local
"""

import argparse
import time
from pathlib import Path
from typing import Any, Literal

from benchmarks.quality.datasets import read_intents
from benchmarks.quality.suites import BANKING, few_labels
from endturn import budget, task


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare packed and unpacked maps on Banking77.")
    parser.add_argument("csv", type=Path)
    parser.add_argument("model")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 5, 20])
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--concurrency", type=int, default=1)
    arguments = parser.parse_args()
    suite = next(few_labels("banking", BANKING, read_intents(arguments.csv), "held-out", arguments.rows))
    rows = suite.rows
    intent: Any = Literal[suite.result.labels]

    @task(model=arguments.model, model_settings={"temperature": 0}, concurrency=arguments.concurrency)
    def classify(message: str) -> intent:
        """Classify the bank customer message by intent."""

    for size in arguments.sizes:
        started = time.perf_counter()
        with budget() as spent:
            tasks = list(classify.with_options(batch_size=size).imap(text for text, _ in rows))
        right = sum(
            t.is_successful() and t.result == label for t, (_, label) in zip(tasks, rows, strict=True)
        )
        print(
            f"batch_size={size}: {right} of {len(rows)} right, {sum(t.is_failed() for t in tasks)} failed, "
            f"{spent.usage.requests} requests, {spent.usage.total_tokens} tokens, "
            f"{time.perf_counter() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
