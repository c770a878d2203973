"""What the predictors learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_moons

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor


@pytest.mark.usefixtures("short_searches_once")
def test_probabilities_are_near_the_true_ones(able, rng):
    X = rng.normal(size=(2000, 4))
    truth = expit(X[:, 0] - 1)
    model = PretrainedClassifier(**able | {"teachers": "auto", "cv": 3, "max_steps": 60})
    model.fit(X[:500], rng.random(500) < truth[:500], X_unlabeled=X[500:])
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.06


def test_noise_gets_the_classes_shares(able, rng):
    X, y = rng.normal(size=(300, 10)), rng.random(300) < 0.3
    chances = PretrainedClassifier(**able).fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(chances - y.mean()).mean() < 0.05


@pytest.mark.usefixtures("short_searches_once")
def test_the_pool_shows_the_shape_of_the_classes(able):
    X, y = make_moons(1500, noise=0.05, random_state=0)
    model = PretrainedClassifier(**able | {"teachers": ["propagation"], "max_steps": 120})
    with_pool = model.fit(X[:20], y[:20], X_unlabeled=X[20:]).score(X, y)
    assert with_pool > model.fit(X[:20], y[:20]).score(X, y) + 0.05


@pytest.mark.usefixtures("short_searches_once")
def test_class_weight_multiplies_the_odds(hasty, X, y):
    def odds(class_weight):
        model = PretrainedClassifier(**hasty, class_weight=class_weight)
        chances = model.fit(X, np.array(["no", "yes"])[y]).predict_proba(X)
        return chances[:, 1] / chances[:, 0]

    np.testing.assert_allclose(odds({"yes": 3}), 3 * odds(None))
    np.testing.assert_allclose(odds("balanced"), (1 - y.mean()) / y.mean() * odds(None))
    with pytest.raises(ValueError, match=r"class_weight names \['Yes'\]"):
        odds({"Yes": 3})


@pytest.mark.usefixtures("short_searches_once")
def test_ten_labels_with_a_class_of_one(able, X, pool):
    y = ["rare", *X["job"][1:10]]
    model = PretrainedClassifier(**able | {"teachers": "auto", "max_steps": 40}).fit(
        X[:10], y, X_unlabeled=pool
    )
    assert "rare" in model.classes_
    assert model.score(pool, pool["job"]) > 0.6


@pytest.mark.usefixtures("short_searches_once")
def test_a_skewed_target_is_learned_as_a_logarithm_and_keeps_its_mean(able, rng):
    X = rng.normal(size=(3000, 2))
    y = np.exp(1.5 * X[:, 0] + 0.7 * rng.normal(size=3000))
    model = PretrainedRegressor(**able | {"max_steps": 60}).fit(
        X[:500], y[:500], X_unlabeled=X[500:]
    )
    mean = np.exp(1.5 * X[:, 0] + 0.7**2 / 2)  # the median is 22% lower
    assert np.median(model.predict(X) / mean) == pytest.approx(1, abs=0.1)


@pytest.mark.usefixtures("short_searches_once")
def test_the_targets_unit_does_not_matter(hasty, X):
    model = PretrainedRegressor(**hasty)
    expected = model.fit(X, X["age"]).predict(X)
    np.testing.assert_allclose(model.fit(X, X["age"] * 2.0**40).predict(X) / 2.0**40, expected)
    np.testing.assert_array_equal(model.fit(X, X["age"].astype(str)).predict(X), expected)


@pytest.mark.usefixtures("short_searches_once")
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
