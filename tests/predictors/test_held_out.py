from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    PretrainedClassifier,
    PretrainedRegressor,
    load,
)
from tabular_pretrain.targets.conformal import Misses
from tabular_pretrain.targets.difficulty import Difficulty
from tabular_pretrain.targets.scores import score_classes, score_quantities, wilson
from tabular_pretrain.validation.copies import groups_of_copies


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"]), rng


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_scores_of_classes_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(n_classes), 20)[rng.integers(20, size=90)]  # with ties
    y, weights = rng.integers(n_classes, size=90), rng.uniform(0.5, 2, 90)
    of_positive = chances[:, 1] if n_classes == 2 else chances
    expected = [
        metrics.accuracy_score(y, chances.argmax(1), sample_weight=weights),
        metrics.log_loss(y, chances, sample_weight=weights),
        metrics.roc_auc_score(y, of_positive, multi_class="ovr", sample_weight=weights),
    ]
    scores, low, high, guess = np.array([*score_classes(chances, y, weights, None).values()]).T
    np.testing.assert_allclose(scores, expected)
    assert ((low < scores) & (scores < high)).all()
    shares = np.tile(np.bincount(y, weights) / weights.sum(), (90, 1))
    assert guess[1] == pytest.approx(metrics.log_loss(y, shares, sample_weight=weights))


def test_the_scores_of_quantities_are_too_and_groups_widen_their_intervals():
    y, guessed = np.random.default_rng(0).normal(5e3, 1e3, (2, 40)).repeat(10, axis=1)
    expected = [metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score]
    alone, grouped = (
        np.array([*score_quantities(guessed, y, np.ones(400), groups).values()])
        for groups in (None, np.arange(400) // 10)
    )
    np.testing.assert_allclose(alone[:, 0], [metric(y, guessed) for metric in expected])
    np.testing.assert_allclose(alone[:, 3], [np.abs(y - np.median(y)).mean(), y.std(), 0])
    width = 1.5 * 2 * 1.96 * np.abs(y - guessed).std() / 20
    assert alone[0, 2] - alone[0, 1] == pytest.approx(width, rel=0.15)
    assert grouped[0, 2] - grouped[0, 1] == pytest.approx(10**0.5 * width, rel=0.2)


def test_wilsons_interval_is_scipys():
    expected = binomtest(37, 40).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson(37 / 40, 40), expected, atol=1e-4)


def test_a_bound_is_the_conformal_rank():
    misses = Misses.of(np.arange(99.0, 0, -1), np.full(99, 7.0))
    assert (misses.bound(0.9), misses.bound(0.905), misses.bounds(0.9)) == (90, 91, (5, 95))
    assert Misses.of(np.arange(10.0), np.r_[50, np.ones(9)]).bound(0.7) == 0


def test_a_rows_difficulty_does_not_see_its_own_miss():
    rng = np.random.default_rng(0)
    units, scores, misses = rng.normal(size=(80, 60)), rng.normal(size=(80, 1)), rng.normal(size=80)
    difficulty, left_out = Difficulty.fit(units, scores, misses)
    seen, unseen = (
        np.corrcoef(x, abs(misses))[0, 1] for x in (difficulty(units, scores), left_out)
    )
    assert unseen < 0.1 < 0.4 < seen


def test_intervals_cover_follow_the_noise_and_keep_to_the_targets_side_of_zero(able, tmp_path):
    X, rng = table(4400, 0)
    y = np.exp(X["a"] + np.where(X["b"] > 0, 0.8, 0.2) * rng.normal(size=len(X)))
    model = PretrainedRegressor(**able).fit(X[:400], y[:400], X_unlabeled=X[400:])
    model.save(tmp_path / "model")
    low, high = load(tmp_path / "model").predict_interval(X).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.035)
    relative = (high - low) / np.exp(X["a"])
    assert relative[X["b"] > 0.5].median() > 1.8 * relative[X["b"] < -0.5].median()
    assert low.min() >= 0
    assert (high - model.predict(X)).mean() > 1.5 * (model.predict(X) - low).mean()
    mirrored = PretrainedRegressor(**able).fit(X[:400], -y[:400], X_unlabeled=X[400:])
    np.testing.assert_allclose(-mirrored.predict_interval(X)[:, ::-1], np.c_[low, high], rtol=1e-3)
    assert model.held_out_scores_.loc["mae", "score"] == pytest.approx(
        np.abs(model.held_out_predictions_ - y[:400]).mean()
    )


@pytest.mark.parametrize("is_mixup", [False, True])
def test_sets_cover_and_scores_do_not_flatter(able, quick, is_mixup):
    X, rng = table(4400, 1)
    y = np.array(["x", "y", "z"])[(1.5 * X.to_numpy() + rng.gumbel(size=X.shape)).argmax(1)]
    model = PretrainedClassifier(**able)
    if is_mixup:
        model = ContrastiveMixupClassifier(**quick | {"max_steps": 60, "max_graph_rows": 200})
    sets = model.fit(X[:400], y[:400], X_unlabeled=X[400:900]).predict_set(X[400:])
    assert sets[model.classes_ == y[400:, None]].mean() == pytest.approx(0.9, abs=0.035)
    assert model.predict_set(X, coverage=0.05).sum(axis=1).tolist() == [1] * len(X)
    _, low, high, guess = model.held_out_scores_.loc["log_loss"]
    assert low < metrics.log_loss(y[400:], model.predict_proba(X[400:])) < high < guess


def test_noise_scores_no_better_than_a_guess(brief):
    X, rng = table(60, 2)
    model = PretrainedClassifier(**brief | {"teachers": "auto"}).fit(X, rng.integers(2, size=60))
    score, _, _, guess = model.held_out_scores_.loc["log_loss"]
    assert score > guess


def test_there_is_a_row_for_each_label_and_a_gap_where_none_was_held_out(brief, X):
    y = X["age"].where(np.arange(60) >= 10)

    def is_held_out(cv="auto", **arguments):
        model = PretrainedRegressor(**brief, cv=cv).fit(X, y, **arguments)
        return np.isfinite(model.held_out_predictions_).tolist()

    assert is_held_out() == is_held_out(RepeatedKFold(n_repeats=2, random_state=0)) == [True] * 50
    assert is_held_out(TimeSeriesSplit(4)) == [False] * 10 + [True] * 40
    assert is_held_out(sample_weight=np.arange(60) != 12) == [n != 2 for n in range(50)]
    assert is_held_out(X_val=X[:5], y_val=X["age"][:5]) == [False] * 50 + [True] * 5


def test_what_cannot_be_answered_says_why(brief, X):
    with pytest.raises(NotFittedError):
        PretrainedRegressor().predict_interval(X)
    model = PretrainedRegressor(**brief).fit(X[:19], X["age"][:19])
    assert model.predict_interval(X.iloc[0].to_dict()).shape == (1, 2)
    with pytest.raises(ValueError, match="needs at least 39 held-out labels, but the fit had 19"):
        model.predict_interval(X, coverage=0.95)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, coverage=90)
    released = load(Path(__file__).parents[1] / "saving/format1/PretrainedClassifier.model")
    assert not hasattr(released, "held_out_scores_")
    with pytest.raises(ValueError, match="Fit it again"):
        released.predict_set(X)


@pytest.mark.parametrize("is_mixup", [False, True])
def test_copies_of_a_row_are_held_out_together(brief, quick, is_mixup):
    X, rng = table(40, 3)
    model = PretrainedClassifier(**brief | {"teachers": ["forest"], "max_steps": 200})
    model = ContrastiveMixupClassifier(**quick | {"max_steps": 40}) if is_mixup else model
    model.fit(pd.concat([X] * 4), np.tile(rng.integers(2, size=40), 4))
    assert model.held_out_scores_.loc["accuracy", "score"] < 0.7


def test_rows_that_repeat_by_nature_are_no_copies():
    city = pd.Series(np.random.default_rng(0).integers(30, size=900))
    X = pd.DataFrame({"city": city, "name": city.astype(str), "zip": 7 * city})
    assert groups_of_copies(X[:200], X[200:]) is groups_of_copies(X[["city"]], X[:0]) is None
    assert groups_of_copies(X[:200], X[200:] * 2).max() == 29


def test_a_student_that_has_learned_nothing_does_not_claim_its_teachers_score(brief):
    X = table(200, 4)[0]
    model = PretrainedRegressor(**brief | {"max_steps": 1, "learning_rate": 1e-6}).fit(X, X["a"])
    assert model.held_out_scores_.loc["r2", "score"] == pytest.approx(0, abs=0.01)


def test_a_few_symmetric_labels_keep_the_plain_scale(brief):
    for seed in range(6):
        X, rng = table(20, seed)
        y = X.sum(axis=1) + 0.5 * rng.normal(size=20)
        assert PretrainedRegressor(**brief).fit(X, y)._scale.knee is None
