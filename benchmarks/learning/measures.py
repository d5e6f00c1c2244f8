"""The measurements. Each yields the lines of a Markdown table."""

import json
import resource
import subprocess
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from statistics import fmean

import numpy as np
from pydantic_ai import Embedder

from benchmarks.learning import promise
from benchmarks.learning.data import Rows, draw, intent_function, shuffled, split
from endturn.embeddings.encoder import sentence_encoder
from endturn.learning.classifier.features import features_of
from endturn.learning.classifier.model import Hints
from endturn.learning.fields import Columns, label_fields

MAX_ERROR = 0.05
DRAWS = 5


def line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"{line(*cells)}\n{'|---' * len(cells)}|"


def timed(work, *arguments):
    """What `work` returns, and the CPU seconds that it took in all threads."""
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def learning(sets: dict[str, Rows], embedder_name: str) -> Iterator[str]:
    """`learn` on the held-out half: ten examples of each label, tested on all its other rows."""
    embedder = "local" if embedder_name == "local" else Embedder(embedder_name)
    yield header("Data", "Accuracy", "Lowest, highest", "Mean recall", "Calibration error")
    for name, rows in sets.items():
        reports = []
        for seed in range(DRAWS):
            examples, others = draw(split(rows)[1], 10, seed)
            reports.append(intent_function(rows).learn(examples, embedder=embedder).evaluate(others))
        accuracies = [report.accuracy for report in reports]
        yield line(
            name,
            f"{fmean(accuracies):.1%}",
            f"{min(accuracies):.1%}, {max(accuracies):.1%}",
            f"{fmean(fmean(report.recall.values()) for report in reports):.1%}",
            f"{fmean(report.calibration_error for report in reports):.3f}",
        )


def speed(rows: Rows) -> Iterator[str]:
    """A map by the classifier and by the embedded model, each once it is warm."""
    examples, others = draw(split(rows)[1], 10)
    texts = [text for text, _ in others]
    function = intent_function(rows).with_options(model="local")
    yield header("Answered by", "Rows", "Rows per CPU second")
    for name, each, count in (
        ("classifier", function.learn(examples), 2000),
        ("embedded model", function, 10),
    ):
        each(texts[-1])
        _, seconds = timed(each.map, texts[:count])
        yield line(name, count, f"{count / seconds:.3g}")


def setfit(rows: Rows, python: Path) -> Iterator[str]:
    """SetFit and `learn` on the same first draw."""
    examples, others = draw(split(rows)[1], 10)
    job = json.dumps({"examples": examples, "texts": [text for text, _ in others]})
    script = Path(__file__).with_name("setfit_peer.py")
    found = json.loads(subprocess.check_output([python, script], input=job, text=True))
    accuracy = fmean(got == label for got, (_, label) in zip(found["labels"], others, strict=True))
    learned, seconds = timed(intent_function(rows).learn, examples)
    yield header("Library", "Accuracy", "CPU s to learn")
    yield line("SetFit", f"{accuracy:.1%}", f"{found['seconds']:.0f}")
    yield line("endturn", f"{learned.evaluate(others).accuracy:.1%}", f"{seconds:.0f}")


def summary(name: str, trials: list[promise.Trial]) -> str:
    sent = [trial.sent for trial in trials]
    return line(
        name,
        f"{fmean(sent):.1%} ({min(sent):.0%} to {max(sent):.0%})",
        f"{fmean(trial.wrong for trial in trials):.1%}",
        f"{sum(trial.wrong > MAX_ERROR for trial in trials)} of {len(trials)}",
    )


def distilling(sets: dict[str, Rows], seeds: int) -> Iterator[str]:
    """`distill` on all the rows, with their labels in the model's place."""
    yield header("Data", "Sent to the model", "Wrong", "Promises broken")
    for name, rows in sets.items():
        result = intent_function(rows).definition.result_type
        columns = Columns(label_fields(result))
        names, hinted = columns.hints(result)
        texts, labels = zip(*rows, strict=True)
        features = features_of(texts, sentence_encoder().encode(texts))
        hints = Hints(features_of(names, sentence_encoder().encode(names)), hinted)
        targets = columns.targets(labels)
        yield summary(
            name, [promise.on_given_rows(features, targets, hints, MAX_ERROR, s) for s in range(seeds)]
        )


def simulation(seeds: int) -> Iterator[str]:
    yield header("Made-up rows", "Sent to the model", "Wrong", "Promises broken")
    for name, world in promise.WORLDS.items():
        yield summary(name, [promise.on_new_rows(world, MAX_ERROR, seed) for seed in range(seeds)])


def teacher(rows: Rows, cache: Path, labels: int = 6, count: int = 450) -> Iterator[str]:
    """`distill` with the embedded model as its teacher, which then labels every row for comparison."""
    held_out = split(rows)[1]
    chosen = set(islice(dict.fromkeys(label for _, label in held_out), labels))
    rows = shuffled([row for row in rows if row[1] in chosen], seed=0)[:count]
    texts = [text for text, _ in rows]
    function = intent_function(rows).with_options(model="local", cache=cache)
    tasks = list(function.distill(texts, MAX_ERROR).imap(texts))
    results = [task.result for task in tasks]
    own = function.map(texts)
    truth = [label for _, label in rows]
    yield header("Rows", "Sent to the model", "Differ from the model", "Accuracy", "The model's accuracy")
    yield line(
        len(rows),
        sum(task.source != "classifier" for task in tasks),
        int(np.not_equal(results, own).sum()),
        f"{np.equal(results, truth).mean():.1%}",
        f"{np.equal(own, truth).mean():.1%}",
    )


def scaling(rows: Rows) -> Iterator[str]:
    """`learn` on many examples, made by putting a few words after each row."""
    endings = (
        "",
        " Thanks.",
        " Please help.",
        " Any idea?",
        " Let me know.",
        " Regards, Sam",
        " Sorry to ask.",
    )
    many = [
        (f"{start}{text}{end}", label) for start, end, (text, label) in product(("", "Hi. "), endings, rows)
    ]
    yield header("Examples", "CPU s", "Peak MB of the process")
    for count in (1000, 10_000, 100_000):
        _, seconds = timed(intent_function(rows).learn, shuffled(many, seed=0)[:count])
        yield line(f"{count:,}", f"{seconds:.0f}", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
