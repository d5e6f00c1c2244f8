"""Finds how likely each of some continuations is, in as few passes of the network as it can."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Option = Sequence[int]

# Options that start alike take a pass to tell apart. Once the winner is known, a group is worth that pass
# only if it could come this close to the winner, and only so many passes are spent.
_WORTH_A_PASS = math.log(0.05)
_EXTRA_PASSES = 4


def log_softmax(scores: NDArray[np.floating]) -> Scores:
    shifted = scores.astype(np.float64) - scores.max()
    normalised: Scores = shifted - np.log(np.exp(shifted).sum())
    return normalised


def score_options(
    options: Sequence[Option],
    next_logits: Callable[[Option], NDArray[np.float32]],
    prior: Scores,
    *,
    exactly: bool = False,
) -> Scores:
    """Each option's log-probability of coming next, given that one does, plus its `prior`.

    The options form a tree of tokens, so none may start with another. It is searched best first, with a
    pass at each fork. The best score is exact; unless `exactly`, losers that start alike may share theirs.
    """
    scores = np.zeros(len(options))
    # The best score that a member could get (negated), the group's log-probability, its depth and members.
    groups = [(0.0, 0.0, 0, list(range(len(options))))]
    best: float | None = None
    passes_left = _EXTRA_PASSES
    while groups:
        negated, share, depth, members = heapq.heappop(groups)
        first = options[members[0]]
        while depth < len(first) and all(options[member][depth] == first[depth] for member in members):
            depth += 1
        is_leaf = depth == len(first)
        if best is None and is_leaf:
            best = -negated
        is_loser = best is not None and (passes_left <= 0 or -negated - best < _WORTH_A_PASS)
        if is_leaf or (is_loser and not exactly):
            scores[members] = share - math.log(len(members)) + prior[members]
            continue
        if best is not None:
            passes_left -= 1
        branches: dict[int, list[int]] = defaultdict(list)
        for member in members:
            branches[options[member][depth]].append(member)
        shares = share + log_softmax(next_logits(first[:depth])[list(branches)])
        for branch, branch_share in zip(branches.values(), shares, strict=True):
            heapq.heappush(groups, (-branch_share - prior[branch].max(), branch_share, depth + 1, branch))
    return scores
