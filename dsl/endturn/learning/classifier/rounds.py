"""Distilling: which rows the model should label, round by round, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from endturn.learning.classifier import Floats, Indices
from endturn.learning.classifier.heads import Head
from endturn.learning.classifier.model import Classifier, Guesses, Hints, fit
from endturn.learning.classifier.promise import allowed_errors, fewest_check_rows

_SMALLEST_ROUND = 30
_LARGEST_FIRST_ROUND = 300
_LARGEST_ROUND = 1500
# A round is picked from this many times its size of the least sure rows.
_SHORTLIST = 3
# With fewer unsure rows than this for each one labelled, a label spares less than its own request.
_UNSURE_PER_LABEL = 0.8
# The estimate is noisy, so one round that saves nothing is not yet the end.
_ROUNDS_OF_PATIENCE = 2


def check_size(rows: int, max_error: float) -> int:
    """How many of `rows` to check against, or 0 if there are too few.

    Each costs a request, and more of them allow a lower threshold, which saves on all the others.
    """
    fewest = fewest_check_rows(max_error)
    if rows < fewest + _SMALLEST_ROUND:
        return 0
    wanted = max(fewest, math.isqrt(rows * fewest) // 2)
    # Rows help only in steps, as they allow one more error.
    allowed = allowed_errors(wanted - 1, max_error)
    size = next(size for size in count(wanted) if allowed_errors(size, max_error) > allowed)
    return size if size <= rows // 2 else fewest


class Rounds:
    """Active learning on a pool of rows in random order. It never sees a check row.

    Have the model label the rows in `wanted`, pass its answers to `learn`, and repeat until none is wanted.
    """

    classifier: Classifier
    validation: Guesses
    """Cross-validated guesses for the first rows of `trained`."""

    def __init__(
        self, heads: Sequence[Head], hints: Hints, pool: Floats, check_rows: int, max_error: float
    ) -> None:
        self._heads = heads
        self._hints = hints
        self._pool = pool
        self._targets = hints.targets[:0]
        self._is_unasked = np.ones(len(pool), bool)
        self._costs: list[int] = []
        # The share of rows that the check will let the classifier get wrong.
        self._error_rate = (allowed_errors(check_rows, max_error) + 0.5) / check_rows if check_rows else None
        self.trained: Indices = np.arange(0)
        labels = self._targets.shape[1]
        first = np.clip(max(2 * labels, len(pool) // 50), _SMALLEST_ROUND, _LARGEST_FIRST_ROUND)
        self.wanted: Indices = np.arange(min(first, len(pool)))

    def learn(self, answered: Indices, targets: Floats) -> None:
        """Train on the model's answers for the rows in `wanted` that it answered, and plan the next round."""
        self._is_unasked[self.wanted] = False
        self.trained = np.concatenate([self.trained, answered])
        self._targets = np.vstack([self._targets, targets])
        features = self._pool[self.trained]
        self.classifier, self.validation = fit(self._heads, features, self._targets, self._hints)
        self.wanted = self._next_round()

    def _next_round(self) -> Indices:
        unasked = np.flatnonzero(self._is_unasked)
        if self._error_rate is None or not len(unasked):
            return unasked[:0]
        confidence = self.classifier.guess(self._pool[unasked]).confidence
        unsure = self._count_unsure(confidence, self._error_rate)
        self._costs.append(len(self._pool) - len(unasked) + unsure)
        rounds_since_best = len(self._costs) - 1 - int(np.argmin(self._costs))
        if unsure <= _UNSURE_PER_LABEL * len(self.trained) or rounds_since_best >= _ROUNDS_OF_PATIENCE:
            return unasked[:0]
        # Labelling some of the unsure rows makes it sure of others, so a round never takes them all.
        size = min(math.ceil(unsure / 3), max(len(self.trained) // 2, _SMALLEST_ROUND), _LARGEST_ROUND)
        shortlist = np.argsort(confidence, kind="stable")[: _SHORTLIST * size]
        points = self.classifier.ridge.projection.apply(self._pool[unasked[shortlist]])
        return unasked[shortlist[_spread_out(points, 1 - confidence[shortlist], size)]]

    def _count_unsure(self, confidence: Floats, error_rate: float) -> int:
        """An estimate of how many unasked rows would fall below the threshold, were it set now."""
        validated = len(self.validation.confidence)
        known_errors = self.validation.differ_from(self._targets[:validated])
        errors = np.concatenate([1 - confidence, known_errors * len(self.trained) / validated])
        surest_first = np.argsort(-np.concatenate([confidence, self.validation.confidence]), kind="stable")
        below = surest_first[np.cumsum(errors[surest_first]) > error_rate * len(self._pool)]
        return int((below < len(confidence)).sum())


def _spread_out(points: Floats, doubt: Floats, size: int) -> list[int]:
    """Doubtful points that are unlike each other, since near twins would teach the same thing."""
    similarity = points @ points.T
    nearest = np.zeros(len(points))
    picked: list[int] = []
    is_free = np.ones(len(points), bool)
    for _ in range(size):
        best = int(np.where(is_free, doubt * (1 - nearest), -np.inf).argmax())
        picked.append(best)
        is_free[best] = False
        nearest = np.maximum(nearest, similarity[best])
    return picked
