"""The arithmetic of a list of labels, which the model writes one label at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from endturn.local.inference.option_tree import Scores, log_softmax
from endturn.local.prompting.similarity import UNRELATED


class ListStep(NamedTuple):
    """For each label, the probability that it comes next in a list: with more after it, and as the last."""

    with_more: Scores
    as_last: Scores

    @classmethod
    def of(cls, scores: Scores, remaining: list[int], count: int) -> ListStep:
        table = np.zeros((2, count))
        table[:, remaining] = np.exp(log_softmax(scores))[: 2 * len(remaining)].reshape(2, -1)
        return cls(table[0], table[1])


def cosines_in_a_list(cosines: Scores) -> Scores:
    """Each label's cosine with more to follow, which is less if no other is related, and then as the last."""
    runner_up = np.sort(cosines)[-2:][0]
    best_other = np.where(cosines == cosines.max(), runner_up, cosines.max())
    shortfall = np.maximum(np.minimum(cosines, UNRELATED) - best_other, 0)
    return np.concatenate([cosines - shortfall, cosines])


def chances_of_being_listed(steps: Sequence[ListStep], chosen: list[int], count: int) -> Scores:
    """Each label's probability of being in the list, estimated from the one order that was followed."""
    absent = np.ones(count)
    reached = 1.0
    for position, step in enumerate(steps):
        comes_next = step.with_more + step.as_last
        goes_on = 0.0
        if position < len(chosen):
            label = chosen[position]
            goes_on = step.with_more[label] / max(comes_next[label], np.finfo(float).tiny)
            # The same list could have been written with one of its later labels first.
            comes_next[label] += step.with_more[chosen[position + 1 :]].sum()
        absent *= 1 - reached * comes_next
        reached *= goes_on
    return np.clip(1 - absent, 0, 1)
