from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    PretrainedClassifier,
    PretrainedRegressor,
    load,
)

pytestmark = pytest.mark.usefixtures("short_searches")


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"]), rng


def test_intervals_cover_follow_the_noise_and_keep_to_the_targets_side_of_zero(able, tmp_path):
    able |= {"max_steps": 70}
    X, rng = table(4400, 0)
    y = np.exp(X["a"] + np.where(X["b"] > 0, 0.8, 0.2) * rng.normal(size=len(X)))
    model = PretrainedRegressor(**able).fit(X[:400], y[:400], X_unlabeled=X[400:])
    model.save(tmp_path / "model")
    low, high = load(tmp_path / "model").predict_interval(X).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.035)
    relative = (high - low) / np.exp(X["a"])
    assert relative[X["b"] > 0.5].median() > 1.8 * relative[X["b"] < -0.5].median()
    assert low.min() >= 0
    np.testing.assert_allclose(model.predict_quantiles(X, [0.05, 0.95]), np.c_[low, high])
    assert (high - model.predict(X)).mean() > 1.5 * (model.predict(X) - low).mean()
    mirrored = PretrainedRegressor(**able).fit(X[:400], -y[:400], X_unlabeled=X[400:])
    np.testing.assert_allclose(-mirrored.predict_interval(X)[:, ::-1], np.c_[low, high], rtol=1e-3)
    assert model.held_out_scores_.loc["mae", "score"] == pytest.approx(
        np.abs(model.held_out_predictions_ - y[:400]).mean()
    )


@pytest.mark.parametrize("is_mixup", [False, True])
def test_sets_cover_and_scores_do_not_flatter(able, quick_mixup, is_mixup):
    X, rng = table(4400, 1)
    y = np.array(["x", "y", "z"])[(1.5 * X.to_numpy() + rng.gumbel(size=X.shape)).argmax(1)]
    model = PretrainedClassifier(**able | {"max_steps": 60})
    if is_mixup:
        model = ContrastiveMixupClassifier(**quick_mixup | {"max_steps": 30, "max_graph_rows": 200})
    sets = model.fit(X[:400], y[:400], X_unlabeled=X[400:900]).predict_set(X[400:])
    assert sets[model.classes_ == y[400:, None]].mean() == pytest.approx(0.9, abs=0.035)
    assert model.predict_set(X, coverage=0.05).sum(axis=1).tolist() == [1] * len(X)
    _, low, high, guess = model.held_out_scores_.loc["log_loss"]
    assert low < metrics.log_loss(y[400:], model.predict_proba(X[400:])) < high < guess


@pytest.mark.parametrize("is_mixup", [False, True])
def test_noise_scores_no_better_than_a_guess(able, quick_mixup, is_mixup):
    """The student can learn these labels by heart, so only held-out rows can tell."""
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(80, 30)), rng.integers(2, size=80)
    model = PretrainedClassifier(**able | {"teachers": ["forest", "linear"], "max_steps": 100})
    model = ContrastiveMixupClassifier(**quick_mixup | {"max_steps": 60}) if is_mixup else model
    scores = model.fit(X, y).held_out_scores_
    assert scores.loc["accuracy", "score"] < 0.65
    assert scores.loc["log_loss", "score"] > 0.95 * scores.loc["log_loss", "constant_guess"]


def test_there_is_a_row_for_each_label_and_nan_where_none_was_held_out(hasty, X):
    y = X["age"].where(np.arange(60) >= 10)

    def is_held_out(cv="auto", **arguments):
        model = PretrainedRegressor(**hasty | {"cv": cv}).fit(X, y, **arguments)
        return np.isfinite(model.held_out_predictions_).tolist()

    assert is_held_out() == is_held_out(RepeatedKFold(n_repeats=2, random_state=0)) == [True] * 50
    assert is_held_out(TimeSeriesSplit(4)) == [False] * 10 + [True] * 40
    assert is_held_out(sample_weight=np.arange(60) != 12) == [n != 2 for n in range(50)]
    assert is_held_out(X_val=X[:5], y_val=X["age"][:5]) == [False] * 50 + [True] * 5


def test_what_cannot_be_answered_says_why(hasty, X):
    with pytest.raises(NotFittedError):
        PretrainedRegressor().predict_interval(X)
    model = PretrainedRegressor(**hasty).fit(X[:19], X["age"][:19])
    assert model.predict_interval(X.iloc[0].to_dict()).shape == (1, 2)
    with pytest.raises(ValueError, match="needs at least 39 held-out labels, but the fit had 19"):
        model.predict_interval(X, coverage=0.95)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, coverage=90)
    assert model.predict_quantiles(X[:2], [0.05, 0.5, 0.95]).shape == (2, 3)
    with pytest.raises(ValueError, match=r"quantile 0\.01 needs at least 99 held-out labels"):
        model.predict_quantiles(X, [0.01, 0.5])
    folder = Path(__file__).parents[1] / "saving/format1"
    released = load(folder / "PretrainedClassifier.model")
    assert not hasattr(released, "held_out_scores_")
    with pytest.raises(ValueError, match="Fit it again"):
        released.predict_set(pd.read_csv(folder / "rows.csv"))


@pytest.mark.parametrize("is_mixup", [False, True])
@pytest.mark.parametrize("are_named", [False, True])
def test_copies_and_groups_are_held_out_together_and_count_once(
    brief, quick_mixup, is_mixup, are_named
):
    X, rng = table(60, 3)
    X, y = pd.concat([X] * 3), np.tile(rng.integers(2, size=60), 3)
    model = PretrainedClassifier(**brief | {"teachers": ["forest"], "max_steps": 100})
    model = ContrastiveMixupClassifier(**quick_mixup | {"max_steps": 40}) if is_mixup else model
    if are_named:
        model.fit(X + 1e-3 * rng.normal(size=X.shape), y, groups=X.index)
    else:
        model.fit(X.assign(key=[f"k{n}" for n in range(180)]), y)
    score, low, high, _ = model.held_out_scores_.loc["accuracy"]
    assert score < 0.7
    assert high - low > 0.28  # 180 independent rows would give 0.22


@pytest.mark.parametrize("is_mixup", [False, True])
def test_a_class_with_one_label_counts_as_an_error(brief, quick_mixup, is_mixup):
    X, y = make_blobs(1000, 6, centers=60, random_state=0)
    model = (
        ContrastiveMixupClassifier(**quick_mixup)
        if is_mixup
        else PretrainedClassifier(**brief | {"max_steps": 5})
    )
    model.fit(X[:100], np.char.add("c", y[:100].astype(str)))
    alone = (np.bincount(y[:100]) == 1).mean() * 60 / 100
    assert model.held_out_scores_.loc["accuracy", "score"] <= 1 - alone < 0.9
    assert np.isfinite(model.held_out_predictions_).all()
    with pytest.warns(UserWarning, match=f"{alone:.0%} of the held-out labels were of a class"):
        assert model.predict_set(X).all()


def test_trees_that_are_judged_in_time_order_still_learn_the_last_rows(able):
    X = np.arange(220.0)[:, None]
    model = PretrainedRegressor(**able | {"teachers": ["forest"]}, cv=TimeSeriesSplit(10))
    assert model.fit(X, X[:, 0]).predict([[210]]) == pytest.approx(210, rel=0.1)


def test_a_student_that_has_learned_nothing_does_not_claim_its_teachers_score(brief):
    X = table(200, 4)[0]
    model = PretrainedRegressor(**brief | {"max_steps": 1, "learning_rate": 1e-6}).fit(X, X["a"])
    assert model.held_out_scores_.loc["r2", "score"] == pytest.approx(0, abs=0.01)
