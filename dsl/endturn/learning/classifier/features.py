"""The vectors that a classifier reads: a text's embedding, beside its spelling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.extmath import randomized_svd

from endturn.learning.classifier import Floats
from endturn.learning.embedding import unit_rows

# How much spelling counts beside the embedding, where the embedder knows the language and where it does not.
SPELLING_SHARE = 0.15
FOREIGN_SPELLING_SHARE = 0.85

_PRINCIPAL_AXES = 128

# Saved classifiers depend on these two. Changing either needs a new format version.
SPELLING_DIMENSIONS = 512
_spelling = HashingVectorizer(
    analyzer="char_wb", ngram_range=(2, 4), n_features=SPELLING_DIMENSIONS, dtype=np.float32
)


def features_of(texts: Sequence[str], embeddings: Floats, share: float = SPELLING_SHARE) -> Floats:
    """A row for each text. Spelling tells apart the codes and languages that an embedder does not know."""
    spelling = _spelling.transform(texts).toarray()
    return np.hstack([embeddings * math.sqrt(1 - share), spelling * math.sqrt(share)])


class Projection(NamedTuple):
    """Centres features, and stretches them along the axes on which the examples differ most.

    One kernel width then suits every embedder and subject. It is fitted without the labels, which
    so cannot leak into cross-validation.
    """

    mean: Floats
    axes: Floats

    @classmethod
    def fit(cls, features: Floats) -> Projection:
        mean = features.mean(axis=0)
        count = min(_PRINCIPAL_AXES, *features.shape)
        _, spreads, axes = randomized_svd(unit_rows(features - mean), count, n_iter=2, random_state=0)
        return cls(mean, axes * (spreads / (spreads[0] or 1))[:, None])

    def apply(self, features: Floats) -> Floats:
        centred = features - self.mean
        return unit_rows(centred + (centred @ self.axes.T) @ self.axes)
