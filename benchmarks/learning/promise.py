"""Whether the promise of `max_error` holds, over many seeds. It runs `distill`'s rounds on bare vectors."""

from typing import NamedTuple

import numpy as np

from endturn.learning.classifier import Floats
from endturn.learning.classifier.heads import OneOf
from endturn.learning.classifier.model import Classifier, Hints
from endturn.learning.classifier.promise import threshold
from endturn.learning.classifier.rounds import Rounds, check_size


class Trial(NamedTuple):
    """Shares of all rows: those sent to the model, and those that the classifier got wrong."""

    sent: float
    wrong: float


class World(NamedTuple):
    """Made-up rows that lie around one point for each label, and the model that labels them."""

    shares: tuple[float, ...]
    spread: float = 0.35
    erratic: float = 0.0
    """The share of rows that the model labels at random."""


WORLDS = {
    "even labels": World((0.2,) * 5),
    "overlapping labels": World((0.2,) * 5, spread=0.6),
    "erratic model": World((0.2,) * 5, erratic=0.15),
    "rare labels": World((0.88,) + (0.006,) * 20),
}

_DIMENSIONS = 24


def distil(
    features: Floats, targets: Floats, hints: Hints, max_error: float
) -> tuple[Classifier, float, list]:
    """The classifier, its threshold, and the rows that the model labelled."""
    checked = check_size(len(features), max_error)
    rounds = Rounds([OneOf(targets.shape[1])], hints, features[checked:], checked, max_error)
    while len(rounds.wanted):
        rounds.learn(rounds.wanted, targets[checked + rounds.wanted])
    guesses = rounds.classifier.guess(features[:checked])
    least = threshold(guesses.confidence, guesses.differ_from(targets[:checked]), max_error)
    return rounds.classifier, least, [*range(checked), *(checked + rounds.trained)]


def on_given_rows(features: Floats, targets: Floats, hints: Hints, max_error: float, seed: int) -> Trial:
    """Distil the rows in a random order, and then answer them all."""
    order = np.random.default_rng(seed).permutation(len(features))
    features, targets = features[order], targets[order]
    classifier, least, labelled = distil(features, targets, hints, max_error)
    guesses = classifier.guess(features)
    answered = guesses.confidence >= least
    answered[labelled] = False
    return Trial(1 - answered.mean(), (answered & guesses.differ_from(targets)).mean())


def on_new_rows(world: World, max_error: float, seed: int, rows: int = 1000, new_rows: int = 20_000) -> Trial:
    """Distil some rows of a world, and answer so many new ones that their error is the true one."""
    random = np.random.default_rng(seed)
    count, width = rows + new_rows, len(world.shares)
    centres = random.normal(size=(width, _DIMENSIONS)) / np.sqrt(_DIMENSIONS)
    labels = random.choice(width, count, p=world.shares)
    features = (centres[labels] + random.normal(0, world.spread, (count, _DIMENSIONS))).astype(np.float32)
    labels = np.where(random.random(count) < world.erratic, random.integers(width, size=count), labels)
    targets = np.eye(width, dtype=np.float32)[labels]

    classifier, least, _ = distil(
        features[:rows], targets[:rows], Hints(features[:0], targets[:0]), max_error
    )
    guesses = classifier.guess(features[rows:])
    answered = guesses.confidence >= least
    return Trial(1 - answered.mean(), (answered & guesses.differ_from(targets[rows:])).mean())
