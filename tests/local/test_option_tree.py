import itertools

import numpy as np
import pytest

from endturn.local.inference.option_tree import log_softmax, score_options

OPTIONS = list(itertools.product(range(3), repeat=3))


def network(seed):
    """Fixed random logits after each start, and a list of the passes made."""
    passes = []

    def next_logits(start):
        passes.append(start)
        return 3 * np.random.default_rng([seed, len(start), *start]).normal(size=3)

    return next_logits, passes


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_the_best_score_in_fewer_passes_than_there_are_forks(seed):
    next_logits, passes = network(seed)
    prior = 2 * np.random.default_rng(seed).normal(size=len(OPTIONS))
    found = score_options(OPTIONS, next_logits, prior)
    assert len(passes) < 13

    true = prior + [sum(log_softmax(next_logits(o[:n]))[o[n]] for n in range(3)) for o in OPTIONS]
    assert found.argmax() == true.argmax()
    assert found.max() == pytest.approx(true.max())
    assert score_options(OPTIONS, next_logits, prior, exactly=True) == pytest.approx(true)
