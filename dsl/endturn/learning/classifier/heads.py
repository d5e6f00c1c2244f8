"""How a label field becomes columns of scores, and those scores calibrated probabilities and a choice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from endturn.learning.classifier import Flags, Floats

# Above zero, so that calibration never reverses the order of the labels.
_SLOPES = (0.001, 100.0)
# A weak prior on the slope. Without one, a few easy rows would make it as steep as it can be.
_PULL = 0.1


class Calibration(NamedTuple):
    """The line that takes scores to logits, and the share of labels that seem to be given at random."""

    slope: float
    intercept: float = 0.0
    noise: float = 0.0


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
    """A choice of one label, calibrated by temperature scaling that allows for wrong labels."""

    width: int

    def calibrate(self, scores: Floats, targets: Floats) -> tuple[Calibration, float]:
        logits = _as_logits(scores)
        rows, columns = np.nonzero(targets)
        shares = targets[rows, columns]

        def loss(settings: Sequence[float]) -> tuple[float, list[float]]:
            slope, noise = settings
            clean = softmax(slope * logits, axis=1)
            right = clean[rows, columns]
            likelihood = (1 - noise) * right + noise / self.width
            by_slope = (1 - noise) * right * (logits[rows, columns] - (clean * logits).sum(axis=1)[rows])
            by_noise = 1 / self.width - right
            gradient = [-(shares / likelihood) @ by_slope + _PULL * slope, -(shares / likelihood) @ by_noise]
            return -shares @ np.log(likelihood) + _PULL * slope**2 / 2, gradient

        # At least as much noise as if one more row had been a random guess.
        noises = (1 / (len(targets) + 2), 0.9)
        best = minimize(loss, [3, 0.05], jac=True, bounds=[_SLOPES, noises], options={"ftol": 1e-6})
        return Calibration(float(best.x[0]), noise=float(best.x[1])), best.fun

    def probabilities(self, scores: Floats, calibration: Calibration) -> Floats:
        clean: Floats = softmax(calibration.slope * _as_logits(scores), axis=1)
        return (1 - calibration.noise) * clean + calibration.noise / self.width

    def choose(self, probabilities: Floats) -> tuple[Flags, Floats]:
        chosen = probabilities.argmax(axis=1)[:, None] == np.arange(self.width)
        return chosen, probabilities.max(axis=1)


class SomeOf(NamedTuple):
    """A choice of `fewest` to `most` labels, each decided apart and calibrated by Platt scaling."""

    width: int
    fewest: int
    most: int

    def calibrate(self, scores: Floats, targets: Floats) -> tuple[Calibration, float]:
        # As if one more row had been a random guess, so that a few easy rows do not teach certainty.
        softened = (targets.size * targets.ravel() + 0.5) / (targets.size + 1)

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
