import math

import numpy as np
import pytest
from scipy.stats import beta

from benchmarks.learning.promise import WORLDS, on_new_rows
from endturn.learning.classifier import model, ridge
from endturn.learning.classifier.heads import OneOf
from endturn.learning.classifier.promise import allowed_errors, fewest_check_rows, threshold


@pytest.mark.parametrize("max_error", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("rows", [299, 400, 3000])
def test_the_errors_allowed_are_those_of_clopper_and_pearson(rows, max_error):
    errors = allowed_errors(rows, max_error)
    assert beta.ppf(0.95, errors + 1, rows - errors) <= max_error
    assert beta.ppf(0.95, errors + 2, rows - errors - 1) > max_error


@pytest.mark.parametrize(("max_error", "rows"), [(0.05, 59), (0.02, 149), (0.01, 299)])
def test_the_fewest_check_rows(max_error, rows):
    assert fewest_check_rows(max_error) == rows
    assert threshold(np.ones(rows), np.zeros(rows, bool), max_error) == 1
    assert threshold(np.ones(rows - 1), np.zeros(rows - 1, bool), max_error) == math.inf


def test_rows_that_tie_with_one_error_too_many_are_left_out():
    confidence = np.array([0.9] * 30 + [0.8] * 30)
    assert threshold(confidence, np.arange(60) == 59, 0.05) == 0.9


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.slow
def test_the_promise_holds_on_new_rows(world):
    trials = [on_new_rows(WORLDS[world], 0.05, seed, rows=400, new_rows=4000) for seed in range(30)]
    assert sum(trial.wrong > 0.05 for trial in trials) <= 4
    assert np.mean([trial.sent for trial in trials]) < 0.97  # it is not kept by answering nothing


def test_a_validation_score_is_that_of_a_regression_without_the_row():
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(40, 6)), np.eye(3)[random.integers(3, size=40)]
    landmarks = np.arange(5, 25)
    _, scores = next(ridge.fit_ridges(features, targets, landmarks, 1, lambda _: None))
    without, _ = next(ridge.fit_ridges(features[1:], targets[1:], landmarks - 1, 1, lambda _: None))
    assert scores == pytest.approx(without.scores(features[:1]), abs=1e-4)


def test_past_the_landmarks_the_model_stops_growing_and_keeps_a_rare_label(monkeypatch):
    monkeypatch.setattr(model, "_MOST_LANDMARKS", 30)
    labels = np.array([0, 1] * 2500 + [2] * 8)
    targets = np.eye(3, dtype=np.float32)[labels]
    features = targets + np.random.default_rng(0).normal(0, 0.1, targets.shape).astype(np.float32)
    classifier, _ = model.fit([OneOf(3)], features, targets, model.Hints(features[:0], targets[:0]))
    assert len(classifier.ridge.landmarks) == 30
    assert not classifier.guess(features).differ_from(targets).any()
