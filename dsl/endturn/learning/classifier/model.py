"""`Classifier`: calibrated answers for every label field of a result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from endturn.learning.classifier import Flags, Floats, Indices
from endturn.learning.classifier.heads import Calibration, Head
from endturn.learning.classifier.ridge import Ridge, fit_ridges

# Up to this many rows the regression is exact. Time grows with its square.
_MOST_LANDMARKS = 2048
_MOST_VALIDATED = 5000


class Guesses(NamedTuple):
    """A classifier's answers, with a row for each text and the columns of all heads side by side."""

    probabilities: Floats
    chosen: Flags
    confidence: Floats
    """The probability that the whole answer is right."""

    def differ_from(self, targets: Floats) -> Flags:
        """For each row, whether the answer is not the one that the targets give."""
        return np.asarray((self.chosen != (targets > 0.5)).any(axis=1))


class Hints(NamedTuple):
    """The labels' own names and descriptions as examples. A target is NaN in another field's columns."""

    features: Floats
    targets: Floats


class Classifier(NamedTuple):
    """A regression, and the heads that read its scores."""

    ridge: Ridge
    heads: Sequence[Head]
    calibrations: Sequence[Calibration]

    def guess(self, features: Floats) -> Guesses:
        return self.read(self.ridge.scores(features))

    def read(self, scores: Floats) -> Guesses:
        parts = [
            head.probabilities(scores[:, span].astype(np.float64), calibration)
            for head, calibration, span in zip(self.heads, self.calibrations, spans(self.heads), strict=True)
        ]
        return self.choose(np.hstack(parts))

    def choose(self, probabilities: Floats) -> Guesses:
        parts = [
            head.choose(probabilities[:, span])
            for head, span in zip(self.heads, spans(self.heads), strict=True)
        ]
        chosen, confidences = zip(*parts, strict=True)
        return Guesses(probabilities, np.hstack(chosen), np.prod(confidences, axis=0))


def fit(
    heads: Sequence[Head],
    features: Floats,
    targets: Floats,
    hints: Hints,
    advance: Callable[[int], object] = lambda rows: None,
) -> tuple[Classifier, Guesses]:
    """A classifier, and its cross-validated guesses for the first rows. No row may be there twice."""
    validated = min(len(features), _MOST_VALIDATED)
    # A hint says nothing of the other fields, which get their average.
    hinted = np.where(np.isnan(hints.targets), targets.mean(axis=0), hints.targets)
    features = np.vstack([features, hints.features])
    targets = np.vstack([targets, hinted])

    candidates = []
    for ridge, scores in fit_ridges(features, targets, _landmarks(targets), validated, advance):
        calibrated = [
            head.calibrate(scores[:, span], targets[:validated, span])
            for head, span in zip(heads, spans(heads), strict=True)
        ]
        calibrations, losses = zip(*calibrated, strict=True)
        candidates.append((sum(losses), Classifier(ridge, heads, calibrations), scores))
    _, classifier, scores = min(candidates, key=lambda candidate: candidate[0])
    return classifier, classifier.read(scores)


def spans(heads: Sequence[Head]) -> list[slice]:
    """The columns of each head."""
    ends = accumulate((head.width for head in heads), initial=0)
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _landmarks(targets: Floats) -> Indices:
    """Rows of each answer in turn, so that a rare label has landmarks too."""
    counts: Counter[bytes] = Counter()
    turns = []
    for answer in map(bytes, targets > 0.5):
        turns.append(counts[answer])
        counts[answer] += 1
    return np.argsort(turns, kind="stable")[:_MOST_LANDMARKS]
