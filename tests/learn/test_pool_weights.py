"""Held-out rows are weighted to stand for the pool."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from tabular_pretrain import LabelsUnlikePoolWarning, PretrainedClassifier, PretrainedRegressor
from tabular_pretrain.learn import ensemble
from tabular_pretrain.learn.blending import fit_blend, fit_blend_for_pool
from tabular_pretrain.learn.pool_weights import held_out_weights, rake
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.quantity import Quantity


def test_weights_are_the_ratio_of_the_densities(rng):
    ours = rng.beta(1.5, 1, 20_000)
    weights, is_inner = rake([(ours, rng.random(20_000))]), ours > 0.15
    np.testing.assert_allclose(weights[is_inner], 1 / (1.5 * ours[is_inner] ** 0.5), rtol=0.15)


def test_two_variables_are_matched_at_once(rng):
    ours, theirs = rng.normal(0.6, 1, (2, 3000)), rng.normal(size=(2, 3000))
    weights = rake(list(zip(ours, theirs, strict=True)))
    np.testing.assert_allclose(np.average(ours, axis=1, weights=weights), 0, atol=0.12)


@pytest.mark.parametrize("n_rows", [20, 100, 1000])
def test_a_random_sample_is_left_as_it_is(training_set, rng, n_rows):
    for X in rng.normal(size=(10, n_rows + 1000, 2)):
        data = training_set(X[:n_rows], Quantity.of(X[:n_rows, 0]), X[n_rows:])
        scores = X[data.folds.held_out, :1]
        assert (held_out_weights(data, scores, lambda rows: rows.values[:, :1]) == 1).all()


@pytest.mark.parametrize("kind", [Classes.numbered, Quantity.of])
def test_only_a_biased_sample_of_no_named_population_is_weighted(kind, training_set, rng):
    X = rng.normal(size=(1200, 3))
    close, target = np.abs(X[:, 0]).argsort()[:600:3], kind(np.arange(200) % 2)

    def model(rows):
        return rows.values[:, :1] * np.arange(1, target.width + 1)

    def are_kept(rows, **settings):
        data = training_set(X[rows], target, X, **settings)
        held_out = data.folds.held_out
        weights = held_out_weights(data, model(data.labeled[held_out]), model)
        return np.array_equal(weights, data.weights[held_out])

    assert are_kept(np.arange(200))
    assert are_kept(close, weights=rng.uniform(0.5, 1.5, 200))
    assert not are_kept(close)


def test_the_blend_is_as_confident_as_the_weighted_rows_bear_out():
    """Every row has one score. It is right for 19 in 20 heavy rows, and half of the light ones."""
    is_right, weights = np.r_[np.arange(2000) % 20 > 0, np.arange(2000) % 2 > 0], [1.8, 0.2]
    predicted, prior = np.arange(4000) // 20 % 2, np.full(2, 0.5)
    scores, targets = [np.eye(2)[predicted]], Classes.numbered(predicted ^ ~is_right)
    confidence = [
        softmax(blend(scores), axis=1).max(axis=1)
        for blend in (
            fit_blend_for_pool(scores, targets, np.repeat(weights, 2000), prior),
            fit_blend(scores, targets, np.ones(4000), prior),
        )
    ]
    np.testing.assert_allclose(confidence[0], 0.9 * 0.95 + 0.1 * 0.5, atol=0.005)
    np.testing.assert_allclose(confidence[1], (0.95 + 0.5) / 2, atol=0.005)


def with_and_without(monkeypatch, measure):
    weighted = measure()
    monkeypatch.setattr(
        ensemble, "held_out_weights", lambda data, *_: data.weights[data.folds.held_out]
    )
    return weighted, measure()


def test_hard_rows_do_not_make_the_classifier_timid(able, rng, monkeypatch):
    X = rng.normal(size=(2500, 2))
    is_hard = np.abs(X[:, 0]) < 0.25
    y = np.where(is_hard, rng.random(2500) < 0.5, X[:, 0] > 0)
    known = rng.random(2500) < np.where(is_hard, 0.5, 0.04)

    def uncertainty_on_easy_rows():
        model = PretrainedClassifier(**able | {"cv": 2, "max_steps": 100})
        with pytest.warns(LabelsUnlikePoolWarning):
            model.fit(X, np.where(known, y, np.nan))
        return model.predict_proba(X[~is_hard]).min(1).mean()

    weighted, plain = with_and_without(monkeypatch, uncertainty_on_easy_rows)
    assert weighted < 0.75 * plain


def test_the_mean_of_mostly_zeros_is_the_pools(able, rng):
    X = rng.normal(size=(4000, 2))
    y = (rng.random(4000) < expit(2 * X[:, 0] - 2)) * rng.lognormal(X[:, 0], 0.5)
    known = rng.random(4000) < np.where(X[:, 0] > 1, 0.6, 0.05)
    model = PretrainedRegressor(**able | {"cv": 2, "max_steps": 100})
    with pytest.warns(LabelsUnlikePoolWarning):
        model.fit(X, np.where(known, y, np.nan))
    assert y[known].mean() > 3 * y.mean()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.15)
    mae = np.abs(model.predict(X) - y).mean()
    assert np.abs(model.held_out_predictions_ - y[known]).mean() > 2 * mae
    assert model.held_out_scores_.loc["mae", "score"] == pytest.approx(mae, rel=0.3)
