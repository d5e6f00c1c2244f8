"""How a label field becomes columns of scores, and those scores calibrated probabilities and a choice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax, softmax

from endturn.learning.classifier import Flags, Floats

# Above zero, so that calibration never reverses the order of the labels.
_SLOPES = (0.001, 100.0)


class Calibration(NamedTuple):
    """The line that takes scores to logits."""

    slope: float
    intercept: float = 0.0


class Head(Protocol):
    """One label field. Its arrays have a row for each text and a column for each label."""

    @property
    def width(self) -> int: ...

    def calibrate(self, scores: Floats, targets: Floats) -> tuple[Calibration, float]:
        """The calibration under which the targets are likeliest, and its log loss."""

    def probabilities(self, scores: Floats, calibration: Calibration) -> Floats: ...

    def choose(self, probabilities: Floats) -> tuple[Flags, Floats]:
        """The labels of the likeliest answer, and its probability."""


class OneOf(NamedTuple):
    """A choice of one label, calibrated by temperature scaling."""

    width: int

    def calibrate(self, scores: Floats, targets: Floats) -> tuple[Calibration, float]:
        softened = _softened(targets, self.width)
        logits = _as_logits(scores)

        def loss(slope: float) -> float:
            return -float((softened * log_softmax(slope * logits, axis=1)).sum())

        best = minimize_scalar(loss, bounds=_SLOPES, options={"xatol": 0.01})
        return Calibration(float(best.x)), best.fun

    def probabilities(self, scores: Floats, calibration: Calibration) -> Floats:
        probabilities: Floats = softmax(calibration.slope * _as_logits(scores), axis=1)
        return probabilities

    def choose(self, probabilities: Floats) -> tuple[Flags, Floats]:
        chosen = probabilities.argmax(axis=1)[:, None] == np.arange(self.width)
        return chosen, probabilities.max(axis=1)


class SomeOf(NamedTuple):
    """A choice of `fewest` to `most` labels, each decided apart and calibrated by Platt scaling."""

    width: int
    fewest: int
    most: int

    def calibrate(self, scores: Floats, targets: Floats) -> tuple[Calibration, float]:
        softened = _softened(targets.ravel(), 2)

        def loss(line: Sequence[float]) -> tuple[float, list[float]]:
            logits = line[0] * scores.ravel() + line[1]
            total = -(softened @ log_expit(logits) + (1 - softened) @ log_expit(-logits))
            errors = expit(logits) - softened
            return total, [errors @ scores.ravel(), errors.sum()]

        best = minimize(loss, [4, -2], jac=True, bounds=[_SLOPES, (None, None)])
        return Calibration(*best.x.tolist()), best.fun

    def probabilities(self, scores: Floats, calibration: Calibration) -> Floats:
        probabilities: Floats = expit(calibration.slope * scores + calibration.intercept)
        return probabilities

    def choose(self, probabilities: Floats) -> tuple[Flags, Floats]:
        counts = np.clip((probabilities > 0.5).sum(axis=1), self.fewest, self.most)
        ranks = (-probabilities).argsort(axis=1).argsort(axis=1)
        chosen = ranks < counts[:, None]
        return chosen, np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)


def _as_logits(scores: Floats) -> Floats:
    """Scores are like probabilities, but may be negative. This is a logarithm that allows that."""
    logits: Floats = np.arcsinh(10 * scores)
    return logits


def _softened(targets: Floats, outcomes: int) -> Floats:
    """Targets as if one more row had been a random guess, so that a few easy rows do not teach certainty."""
    doubt = 1 / (len(targets) + 1)
    return (1 - doubt) * targets + doubt / outcomes
