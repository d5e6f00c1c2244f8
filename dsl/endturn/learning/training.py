"""The steps that `learn` and `distill` share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from pydantic import JsonValue

from endturn.learning.classifier import Flags, Floats
from endturn.learning.classifier.features import (
    FOREIGN_SPELLING_SHARE,
    SPELLING_DIMENSIONS,
    SPELLING_SHARE,
    features_of,
)
from endturn.learning.classifier.model import Hints
from endturn.learning.classifier.promise import allowed_errors, fewest_check_rows, threshold
from endturn.learning.embedding import TextEmbedder
from endturn.learning.fields import Columns
from endturn.learning.reading import Reader
from endturn.learning.rows import Row, TextSource
from endturn.learning.scripts import LATIN, script_of
from endturn.learning.trained import Purpose
from endturn.progress import Progress
from endturn.results.labels import name_as_text
from endturn.sync import in_thread
from endturn.text import one_line

if TYPE_CHECKING:
    from pydantic_ai import Embedder

    from endturn.functions.function import TaskFunction

# Calibration takes about ten examples of each label. A little short of that is no cause to warn.
_EXAMPLES_TO_CALIBRATE = 8
_TEXTS_PER_STEP = 2048

_NOT_ENGLISH = (
    "The local embedder knows only English, so these rows are told apart mostly by spelling. "
    "A multilingual embedder= would need fewer examples."
)


class Reading(NamedTuple):
    """How a classifier is to read rows like the given ones."""

    source: TextSource
    spelling_share: float
    warnings: list[str]


class Training:
    """One call of `learn` or `distill`. Making it refuses what cannot be learned, before any work."""

    def __init__(
        self,
        function: TaskFunction,
        method: Literal["learn", "distill"],
        max_error: float | None,
        embedder: Literal["local"] | Embedder,
    ) -> None:
        self.function = function
        self.reader = Reader(function, method)
        self.result = function.definition.result_type
        if not self.result.is_only_labels:
            raise self.reader.error(
                f"a classifier gives only labels, lists of them and records of those, not {self.result}. "
                "with_examples works for any result."
            )
        is_share = isinstance(max_error, float) and 0 < max_error < 1
        if not is_share and (max_error is not None or method == "distill"):
            raise self.reader.error(f"max_error is a float between 0 and 1, such as 0.05, not {max_error!r}.")
        self.embedder = TextEmbedder(embedder)
        self.purpose = Purpose.of(function, self.embedder.name)
        self.columns = Columns(self.purpose.fields)
        for field in self.purpose.fields:
            [(name, count)] = Counter(map(name_as_text, field.names)).most_common(1)
            if count > 1:
                raise self.reader.error(f"two labels of {field.path} are both written {name}. Rename one.")

    def reading(self, rows: Sequence[Row]) -> Reading:
        source = TextSource.of(rows)
        if not source.varying:
            raise self.reader.error("every row has the same arguments, so there is nothing to learn from.")
        foreign = sum(script_of(source.text(row)) != LATIN for row in rows)
        if self.embedder.knows_only_english and foreign > len(rows) / 2:
            return Reading(source, FOREIGN_SPELLING_SHARE, [_NOT_ENGLISH])
        return Reading(source, SPELLING_SHARE, [])

    def targets(self, answers: Sequence[JsonValue]) -> Floats:
        try:
            return self.columns.targets(answers)
        except ValueError as error:
            raise self.reader.error(f"{error}.") from None

    async def features(self, texts: Sequence[str], share: float) -> tuple[Floats, Floats]:
        """The features of texts, and their embeddings."""
        embeddings = await self.embedder.embed_with_progress(texts)
        features = np.empty((len(texts), embeddings.shape[1] + SPELLING_DIMENSIONS), np.float32)
        with Progress("Reading", len(texts)) as progress:
            for start in range(0, len(texts), _TEXTS_PER_STEP):
                step = slice(start, start + _TEXTS_PER_STEP)
                features[step] = await in_thread(partial(features_of, texts[step], embeddings[step], share))
                progress.advance(len(features[step]))
        return features, embeddings

    async def hints(self, like: Floats, share: float) -> Hints:
        texts, targets = self.columns.hints(self.result)
        if not texts:
            return Hints(like[:0], targets)
        features, _ = await self.features(texts, share)
        return Hints(features, targets)

    def rare_label_warnings(self, targets: Floats) -> Iterator[str]:
        counts = (targets > 0.5).sum(axis=0)
        shown = np.array([field.shown(name) for field, name in self.columns.labels])
        if len(missing := shown[counts == 0]):
            yield f"These labels have no example, and are known by name alone: {_listed(missing)}."
        if len(rare := shown[(counts > 0) & (counts < _EXAMPLES_TO_CALIBRATE)]):
            yield (
                "Calibrated probabilities take about ten examples a label, and these have fewer than "
                f"{_EXAMPLES_TO_CALIBRATE}: {_listed(rare)}."
            )


def set_threshold(confidence: Floats, wrong: Flags, max_error: float) -> tuple[float, list[str]]:
    """The threshold that these check rows allow, and the reason if that leaves every row to the model."""
    least = threshold(confidence, wrong, max_error)
    if least < math.inf:
        return least, []
    if allowed_errors(len(confidence), max_error) < 0:
        reason = (
            f"there are too few rows. max_error={max_error:g} needs at least "
            f"{fewest_check_rows(max_error):,} different ones to check against, besides those to train on"
        )
    else:
        reason = "the classifier was wrong on too many of the check rows that it was surest of"
    return least, [f"Every row goes to the model: {reason}."]


def _listed(labels: Sequence[str] | np.ndarray) -> str:
    more = f" and {len(labels) - 8} more" if len(labels) > 8 else ""
    return ", ".join(one_line(label, 60) for label in labels[:8]) + more
