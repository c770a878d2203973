"""Held-out rows that no model could get right still count in the scores."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor

pytestmark = pytest.mark.usefixtures("short_searches")


def test_a_class_that_its_fold_lacks_is_a_miss(able, rng):
    classes = np.r_[np.arange(80) % 2, 2:12]
    X = classes[:, None].clip(max=2) + rng.normal(0, 0.01, (90, 2))
    model = PretrainedClassifier(**able).fit(X, classes)
    assert model.held_out_scores_.loc["accuracy", "score"] == pytest.approx(80 / 90)
    np.testing.assert_allclose(model.held_out_predictions_.sum(axis=1), 1)


def test_so_is_a_class_that_only_the_validation_rows_have(able, rng):
    classes = np.r_[np.arange(70) % 2, [2] * 10]
    X = classes[:, None] + rng.normal(0, 0.01, (80, 2))
    model = PretrainedClassifier(**able).fit(X[:40], classes[:40], X_val=X[40:], y_val=classes[40:])
    assert model.held_out_scores_.loc["accuracy", "score"] == pytest.approx(0.75)


def test_the_one_label_that_is_not_zero_is_missed_in_full(brief, rng):
    model = PretrainedRegressor(**brief).fit(rng.normal(size=(50, 2)), np.r_[np.zeros(49), 100])
    assert model.held_out_scores_.loc["mae", "score"] > 1.99


def test_folds_with_other_priors_do_not_sink_the_area(brief, rng):
    model = PretrainedClassifier(**brief | {"teachers": [DummyClassifier()]})
    model.fit(rng.normal(size=(100, 2)), np.arange(100) // 98)
    _, low, high, _ = model.held_out_scores_.loc["roc_auc"]
    assert low < 0.5 < high


def test_limits_come_from_every_label(brief, rng):
    X, y = rng.normal(size=(60, 2)), np.r_[1.0:31, np.zeros(30)]
    model = PretrainedRegressor(**brief).fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:])
    lows, highs = model.predict_interval(X).T
    assert lows.min() == 0 < highs.max()
