"""What the predictors learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_moons

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor
from tabular_pretrain.targets.scale import QuantityScale
from tabular_pretrain.teachers import TEACHERS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_probabilities_are_near_the_true_ones(able, rng):
    X = rng.normal(size=(2000, 4))
    truth = expit(X[:, 0] - 1)
    model = PretrainedClassifier(**able | {"teachers": "auto", "cv": 3})
    model.fit(X[:500], rng.random(500) < truth[:500], X_unlabeled=X[500:])
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.06


def test_noise_gets_the_classes_shares(able, rng):
    X, y = rng.normal(size=(300, 10)), rng.random(300) < 0.3
    chances = PretrainedClassifier(**able).fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(chances - y.mean()).mean() < 0.05


def test_the_pool_shows_the_shape_of_the_classes(able):
    X, y = make_moons(1500, noise=0.05, random_state=0)
    model = PretrainedClassifier(**able | {"teachers": ["propagation"], "max_steps": 400})
    with_pool = model.fit(X[:20], y[:20], X_unlabeled=X[20:]).score(X, y)
    assert with_pool > model.fit(X[:20], y[:20]).score(X, y) + 0.05


@pytest.mark.parametrize("teacher", TEACHERS)
def test_each_teacher_follows_sample_weight(able, teacher):
    # Each row comes twice with opposite labels, so only the weights tell.
    X, y = np.repeat(np.linspace(-1, 1, 60), 2)[:, None], np.tile([0, 1], 60)
    weights = np.where(y == (X[:, 0] > 0), 20, 1)
    model = PretrainedClassifier(**able | {"teachers": [teacher], "cv": 2, "max_steps": 100})
    model.fit(X, y, sample_weight=weights, groups=np.arange(120) // 2)
    assert model.score(X, X[:, 0] > 0) > 0.9


def test_class_weight_multiplies_the_odds(brief, X, y):
    def odds(class_weight):
        model = PretrainedClassifier(**brief, class_weight=class_weight)
        chances = model.fit(X, np.array(["no", "yes"])[y]).predict_proba(X)
        return chances[:, 1] / chances[:, 0]

    np.testing.assert_allclose(odds({"yes": 3}), 3 * odds(None))
    np.testing.assert_allclose(odds("balanced"), (1 - y.mean()) / y.mean() * odds(None))
    with pytest.raises(ValueError, match=r"class_weight names \['Yes'\]"):
        odds({"Yes": 3})


def test_ten_labels_with_a_class_of_one(able, X, pool):
    y = ["rare", *X["job"][1:10]]
    model = PretrainedClassifier(**able | {"teachers": "auto"}).fit(X[:10], y, X_unlabeled=pool)
    assert "rare" in model.classes_
    assert model.score(pool, pool["job"]) > 0.6


def test_a_skewed_target_is_learned_as_a_logarithm_and_keeps_its_mean(able, rng):
    X = rng.normal(size=(3000, 2))
    y = np.exp(1.5 * X[:, 0] + 0.7 * rng.normal(size=3000))
    model = PretrainedRegressor(**able).fit(X[:500], y[:500], X_unlabeled=X[500:])
    mean = np.exp(1.5 * X[:, 0] + 0.7**2 / 2)  # the median is 22% lower
    assert np.median(model.predict(X) / mean) == pytest.approx(1, abs=0.1)


def test_a_target_of_mostly_zeros_keeps_its_mean(rng):
    x = rng.normal(size=4000)
    y = (rng.random(4000) < expit(x - 2)) * rng.lognormal(7, 1.2, 4000)
    scale = QuantityScale.candidates(y, np.ones(len(y)))[-1]
    scores = np.polyval(np.polyfit(x, scale.forward(y)[:, 0], 3), x)[:, None]
    predicted = scale.calibrated(scores, y, np.ones(4000)).inverse(scores)
    assert predicted.mean() == pytest.approx(y.mean())
    assert scale.inverse(scores - 10).min() == pytest.approx(0)


def test_the_targets_unit_does_not_matter(brief, X):
    model = PretrainedRegressor(**brief)
    expected = model.fit(X, X["age"]).predict(X)
    np.testing.assert_allclose(model.fit(X, X["age"] * 2.0**40).predict(X) / 2.0**40, expected)
    np.testing.assert_array_equal(model.fit(X, X["age"].astype(str)).predict(X), expected)


def test_a_constant_target_is_predicted(brief, X):
    model = PretrainedRegressor(**brief | {"teachers": "auto", "cv": 2}).fit(X, np.full(60, 7.0))
    np.testing.assert_allclose(model.predict(X), 7)


@pytest.mark.parametrize(
    ("y", "message"),
    [(["a", "b"], "use PretrainedClassifier"), ([1, np.inf], "infinity"), (["1", "?"], "NaN")],
)
def test_the_regressor_names_what_is_no_quantity(brief, X, y, message):
    with pytest.raises(ValueError, match=message):
        PretrainedRegressor(**brief).fit(X, pd.Series(y * 30))
