"""Kernel ridge regression on landmarks (the Nyström method), with leave-one-out scores.

scikit-learn's `KernelRidge` is cubic in the rows, and `RidgeCV` needs all their kernel values in memory.
This reads the rows in blocks, so time is linear in them and memory does not grow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from endturn.learning.classifier import Floats, Indices
from endturn.learning.classifier.features import Projection

# Saved classifiers depend on this. Changing it needs a new format version.
_KERNEL_SHARPNESS = 2

# Clean labels want the first, and noisy ones the second.
_PENALTIES = (0.1, 1.0)
# Keeps the system solvable when two landmarks are nearly the same.
_JITTER = 1e-3
_ROWS_PER_BLOCK = 2048


class Ridge(NamedTuple):
    """A fitted regression from features to one score for each column of the targets."""

    projection: Projection
    landmarks: Floats
    weights: Floats

    def scores(self, features: Floats) -> Floats:
        return np.vstack([self.kernel(features[block]) @ self.weights for block in _blocks(len(features))])

    def kernel(self, features: Floats) -> Floats:
        return _kernel(self.projection.apply(features), self.landmarks)


def fit_ridges(
    features: Floats, targets: Floats, landmarks: Indices, validated: int, advance: Callable[[int], object]
) -> Iterator[tuple[Ridge, Floats]]:
    """A regression for each penalty, with the scores that it gives the first `validated` rows.

    Each of those scores is that of the regression fitted without the row.
    """
    projection = Projection.fit(features[landmarks])
    points = projection.apply(features[landmarks])
    gram = np.zeros((len(points), len(points)))
    moments = np.zeros((len(points), targets.shape[1]))
    first_rows = []
    for block in _blocks(len(features)):
        kernel = _kernel(projection.apply(features[block]), points).astype(np.float64)
        gram += kernel.T @ kernel
        moments += kernel.T @ targets[block]
        if block.start < validated:
            first_rows.append(kernel[: validated - block.start])
        advance(len(kernel))

    kernel = np.vstack(first_rows)
    roughness = _kernel(points, points) + _JITTER * np.eye(len(points))
    for penalty in _PENALTIES:
        factor = cholesky(gram + penalty * roughness, lower=True)
        weights = cho_solve((factor, True), moments)
        leverage = np.square(solve_triangular(factor, kernel.T, lower=True)).sum(axis=0)
        residuals = (targets[:validated] - kernel @ weights) / (1 - leverage[:, None])
        yield Ridge(projection, points, weights.astype(np.float32)), targets[:validated] - residuals


def _kernel(rows: Floats, landmarks: Floats) -> Floats:
    """The Gaussian kernel, which for unit vectors needs only their dot products."""
    kernel: Floats = np.exp(_KERNEL_SHARPNESS * (rows @ landmarks.T - 1))
    return kernel


def _blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_PER_BLOCK) for start in range(0, rows, _ROWS_PER_BLOCK))
