"""The promise of `max_error`: the confidence below which a classifier leaves a row to the model."""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import binom

from endturn.learning.classifier import Flags, Floats

# The chance, over the draw of the check rows, that the promise is broken.
_RISK = 0.05


def fewest_check_rows(max_error: float) -> int:
    """How many rows it takes to make the promise, if the classifier gets none of them wrong."""
    return math.ceil(math.log(_RISK) / math.log1p(-max_error))


def allowed_errors(rows: int, max_error: float) -> int:
    """The most errors among `rows` whose Clopper-Pearson upper bound is within `max_error`, or -1."""
    # That bound is within it exactly when so few errors would be unlikely at a rate of `max_error`.
    return int((binom.cdf(np.arange(rows), rows, max_error) <= _RISK).sum()) - 1


def threshold(confidence: Floats, wrong: Flags, max_error: float) -> float:
    """The lowest confidence at which a frozen classifier may answer, given its check rows. May be infinite.

    Errors only grow as the threshold falls, so trying every threshold needs no correction. It is never
    below the least sure check row: nothing is known of rows that are stranger than that.
    """
    allowed = allowed_errors(len(confidence), max_error)
    if allowed < 0:
        return math.inf
    errors = np.sort(confidence[wrong])[::-1]
    if len(errors) > allowed:
        confidence = confidence[confidence > errors[allowed]]
    return float(confidence.min(initial=math.inf))
