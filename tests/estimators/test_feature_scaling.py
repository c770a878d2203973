"""The features suit `LogisticRegression()` as people type it."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

import tabular_pretrain as tp

X = np.random.default_rng(0).normal(size=(3000, 8))
NOISE = np.random.default_rng(1).integers(2, size=3000)
SHORT = {"hidden_layer_sizes": (32, 32), "max_steps": 10, "random_state": 0}


@pytest.mark.parametrize(
    "cls", [tp.MCLTransformer, tp.DAETransformer, tp.ContrastiveMixupTransformer]
)
def test_on_noise_it_does_as_well_as_the_class_shares(cls):
    pipe = make_pipeline(cls(**SHORT), LogisticRegression()).fit(X[:300], NOISE[:300])
    shares = np.full(2700, NOISE[:300].mean())
    loss = log_loss(NOISE[300:], pipe.predict_proba(X[300:]))
    assert loss < 1.003 * log_loss(NOISE[300:], shares)


def test_labels_change_label_free_features_by_one_factor_at_most():
    plain, clear, noisy = (
        tp.MCLTransformer(**SHORT).fit(X[:300], y) for y in (None, X[:300, 0] > 0, NOISE[:300])
    )
    features, shrunk = plain.transform(X), noisy.transform(X)
    np.testing.assert_array_equal(clear.transform(X), features)
    factor = shrunk.std() / features.std()
    assert factor < 0.3
    np.testing.assert_allclose(shrunk, factor * features, atol=1e-6)
    settings = {"teachers": ["linear"], "max_steps": 3, "cv": 2, "random_state": 0}
    first, second = (
        tp.PretrainedRegressor(transformer=FrozenEstimator(each), **settings).fit(X[:50], X[:50, 0])
        for each in (plain, noisy)
    )
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_on_a_linear_table_mixup_keeps_up_with_the_plain_columns():
    y, mixup = X.sum(axis=1) > 0, tp.ContrastiveMixupTransformer(**SHORT)
    ours, plain = (
        (head.fit(X[:300], y[:300]).predict(X[300:]) != y[300:]).mean()
        for head in (make_pipeline(mixup, LogisticRegression()), LogisticRegression())
    )
    assert ours < 1.1 * plain
    after_fit = tp.ContrastiveMixupTransformer(**SHORT).fit(X[:300], y[:300])
    np.testing.assert_array_equal(after_fit.transform(X), mixup.transform(X))


@pytest.mark.parametrize("rows", [np.arange(25), np.arange(300) // 2], ids=["few", "copies"])
def test_neither_few_labels_nor_copies_hide_the_noise(rows):
    pipe = make_pipeline(tp.MCLTransformer(**SHORT), LogisticRegression())
    pipe.fit(X[rows], NOISE[rows], mcltransformer__X_unlabeled=X[300:])
    assert log_loss(NOISE[300:], pipe.predict_proba(X[300:])) < 0.75


@pytest.mark.parametrize("y", [[{"tag": 1}] * 40, np.zeros(40, [("event", "?"), ("time", "f8")])])
def test_labels_of_any_other_kind_are_ignored(y):
    expected = tp.MCLTransformer(**SHORT).fit_transform(X[:40])
    np.testing.assert_array_equal(tp.MCLTransformer(**SHORT).fit_transform(X[:40], y), expected)
