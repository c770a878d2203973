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
    X, y = rng.normal(size=(60, 2)), np.r_[-15.0:15, rng.uniform(0, 9, 30)]
    model = PretrainedRegressor(**brief).fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:])
    assert model.predict_interval(X).min() < 0


def test_a_rows_own_residual_cannot_be_looked_up_in_the_model(brief, rng):
    """The student is so brief that its own scores, which anyone can compute, are calibrated on."""
    X = rng.normal(size=(30, 2))
    model = PretrainedRegressor(**brief | {"max_steps": 1}).fit(X, y := X[:, 0] ** 2 + 9 * X[:, 1])
    np.testing.assert_allclose(model.held_out_predictions_, model.predict(X), atol=1e-4)
    fitted = model._fitted
    own = fitted.target.scale.exact(y) - fitted.predict(model._read(X)).scores[:, 0]
    extremes = fitted.evaluation.distribution.residuals[[0, -1], None]
    assert np.abs(extremes - own).min() > 1e-4
