"""No one label or weight moves everything, and the form of y does not matter."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import ContrastiveMixupClassifier, PretrainedClassifier, PretrainedRegressor

pytestmark = pytest.mark.usefixtures("short_searches", "small_parts")


@pytest.fixture
def line(rng):
    X = rng.normal(size=(300, 3))
    return X, X @ [3, 2, 1] + 0.1 * rng.normal(size=300)


def test_one_refund_barely_moves_the_predictions(able, amounts):
    able |= {"max_steps": 50}
    X, y = amounts
    before = PretrainedRegressor(**able).fit(X, y).predict(X).mean()
    y[y.argmin()] = -1
    after = PretrainedRegressor(**able).fit(X, y).predict(X).mean()
    assert after == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("data", ["amounts", "line"])
def test_the_targets_unit_and_sign_carry_over(hasty, data, request):
    X, y = request.getfixturevalue(data)
    plain = PretrainedRegressor(**hasty).fit(X, y)
    for unit in -1, 2.0**-700, -(2.0**400):
        scaled = PretrainedRegressor(**hasty).fit(X, unit * y)
        np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), atol=1e-9)
        assert scaled.score(X, unit * y) == pytest.approx(plain.score(X, y))


@pytest.mark.parametrize(("weight", "n_junk"), [(1e-12, 15), (1e-6, 15), (1e-6, 250)])
def test_junk_of_negligible_weight_is_as_good_as_absent(hasty, line, weight, n_junk):
    X, y = line
    is_junk, model = np.arange(300) < n_junk, PretrainedRegressor(**hasty)
    expected = model.fit(X[n_junk:], y[n_junk:]).predict(X)
    model.fit(X, np.where(is_junk, 9999, y), sample_weight=np.where(is_junk, weight, 1))
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("giant", [1e6, 1e308])
def test_one_giant_weight_does_not_silence_the_other_rows(able, line, giant):
    X, y = line
    model = PretrainedRegressor(**able | {"max_steps": 40}).fit(
        X, y, sample_weight=np.r_[giant, np.ones(299)]
    )
    assert model.score(X, y) > 0.95


def test_a_whole_class_of_tiny_weight_is_still_a_class(brief, X, y):
    model = PretrainedClassifier(**brief).fit(X, y, sample_weight=np.where(y, 1e-9, 1))
    assert model.predict_proba(X)[:, 1].mean() < 0.01


FORMS = [
    lambda y: pd.cut(y, 2),
    lambda y: [Decimal(int(each)) / 2 for each in y],
    lambda y: pd.to_datetime(y, unit="D"),
    lambda y: pd.Series(y, dtype="boolean"),
]


def test_a_classifier_scores_what_it_fits(hasty, hasty_mixup, X, y):
    for model in (
        PretrainedClassifier(**hasty),
        ContrastiveMixupClassifier(**hasty_mixup | {"cv": None}),
    ):
        weights = np.arange(60)
        expected = model.fit(X, y).score(X, y, weights)
        assert expected == pytest.approx(np.average(model.predict(X) == y, weights=weights))
        for form in FORMS:
            assert model.fit(X, form(y)).score(X, form(y), weights) == expected


def test_a_regressor_scores_what_it_fits(hasty, X):
    model = PretrainedRegressor(**hasty).fit(X, X["age"])
    for form in Decimal, str, "${:,}".format, lambda age: f"{age / 1000}k":
        assert model.score(X, X["age"].map(form)) == model.score(X, X["age"])


def test_score_counts_a_new_class_as_wrong_and_refuses_another_type(hasty, X, y):
    model = PretrainedClassifier(**hasty).fit(X, y)
    assert model.score(X, np.full(60, 7)) == 0
    with pytest.raises(ValueError, match="but the classes are such as 0"):
        model.score(X, y.astype(str))
