"""`learn`: training a classifier on labelled examples."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from endturn.learning.classifier import Floats
from endturn.learning.classifier.model import fit
from endturn.learning.classifier.promise import fewest_check_rows
from endturn.learning.predictor import with_classifier
from endturn.learning.reading import Labelled
from endturn.learning.trained import KnownRow, Trained
from endturn.learning.training import Training, set_threshold
from endturn.progress import Progress
from endturn.sync import in_thread
from endturn.text import one_line

if TYPE_CHECKING:
    from pydantic_ai import Embedder

    from endturn.functions.function import TaskFunction

_FEWEST_TO_TRAIN_ON = 10
_MOST_CHECK_ROWS = 5000


class Learning:
    """One call of `learn`. Making it reads and checks the examples, on the caller's thread."""

    def __init__(
        self,
        function: TaskFunction,
        examples: object,
        column: str | None,
        max_error: float | None,
        embedder: Literal["local"] | Embedder,
    ) -> None:
        self._training = training = Training(function, "learn", max_error, embedder)
        self._max_error = max_error
        given = training.reader.examples(examples, column, allow_attachments=False)
        self._reading = training.reading([example.row for example in given])
        targets = training.targets([example.answer for example in given])
        if (targets == targets[0]).all():
            raise training.reader.error(
                f"every example has the result {one_line(repr(given[0].answer), 100)}. "
                "A classifier needs examples of at least two labels."
            )

        groups = _repeats(given)
        self._repeated = len(given) - len(groups)
        self._examples = [given[_commonest(group, targets)] for group in groups]
        self._targets = np.array([targets[group].mean(axis=0) for group in groups])
        self._is_disputed = np.asarray(((self._targets > 0) & (self._targets < 1)).any(axis=1))

    async def run(self) -> TaskFunction:
        training = self._training
        source, share, notes = self._reading
        texts = [source.text(each.row) for each in self._examples]
        features, embeddings = await training.features(texts, share)
        hints = await training.hints(features, share)
        checked = _check_size(len(features), self._max_error)
        train = partial(fit, training.columns.heads, features[checked:], self._targets[checked:], hints)
        with Progress("Training", len(features) - checked + len(hints.features)) as progress:
            classifier, guesses = await in_thread(partial(train, progress.advance))
        if checked:
            guesses = await in_thread(lambda: classifier.guess(features[:checked]))

        least = 0.0
        warnings = list(self._warnings(checked))
        if self._max_error is not None:
            # Whatever it answers for a row that the examples disagree on, it differs from some of them.
            wrong = guesses.differ_from(self._targets[: len(guesses.chosen)])[:checked]
            wrong |= self._is_disputed[:checked]
            least, reasons = set_threshold(guesses.confidence[:checked], wrong, self._max_error)
            warnings = reasons + warnings
        rows = [
            KnownRow(example.row.data, example.answer, is_disputed=bool(is_disputed))
            for example, is_disputed in zip(self._examples, self._is_disputed, strict=True)
        ]
        trained = Trained(
            method="learn",
            purpose=training.purpose,
            source=source,
            spelling_share=share,
            classifier=classifier,
            max_error=self._max_error,
            threshold=least,
            rows=rows,
            validation=guesses.probabilities,
            embeddings=embeddings[:0].copy() if self._max_error is None else embeddings,
            warnings=warnings + notes,
        )
        arguments = [example.task.spec.arguments for example in self._examples]
        return with_classifier(training.function, trained, training.embedder, arguments)

    def _warnings(self, checked: int) -> Iterator[str]:
        if self._repeated:
            yield f"{self._repeated:,} examples repeat another's row. Each row is counted once."
        if disputed := np.flatnonzero(self._is_disputed).tolist():
            first = one_line(self._reading.source.text(self._examples[disputed[0]].row), 60)
            yield f"The examples contradict each other on {len(disputed):,} of their rows, such as {first!r}."
        yield from self._training.rare_label_warnings(self._targets[checked:])


def _repeats(examples: Sequence[Labelled]) -> list[list[int]]:
    """The positions of each row's examples. A row's chance of coming early grows with its repeats."""
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for position in random.Random(0).sample(range(len(examples)), len(examples)):
        groups[examples[position].row.loose_key].append(position)
    return list(groups.values())


def _commonest(positions: Sequence[int], targets: Floats) -> int:
    counts = Counter(targets[position].tobytes() for position in positions)
    return max(positions, key=lambda position: counts[targets[position].tobytes()])


def _check_size(rows: int, max_error: float | None) -> int:
    """How many rows to keep out of training: about a third, or none if there are too few for the promise."""
    if max_error is None or rows < fewest_check_rows(max_error) + _FEWEST_TO_TRAIN_ON:
        return 0
    return max(fewest_check_rows(max_error), min(rows // 3, _MOST_CHECK_ROWS))
