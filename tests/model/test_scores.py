from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, t
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

from tabular_pretrain import PretrainedRegressor
from tabular_pretrain.model.targets.conformal import ConformalScores
from tabular_pretrain.model.targets.scores import (
    ScoringRows,
    area_under_roc,
    newcombe,
    score_classes,
    score_quantities,
    wilson,
)


def independent(weights):
    return ScoringRows(weights, np.arange(len(weights)), np.zeros(len(weights), int))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_scores_of_classes_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(n_classes), 20)[rng.integers(20, size=90)]  # with ties
    y, weights = rng.integers(n_classes, size=90), rng.uniform(0.5, 2, 90)
    of_positive = chances[:, 1] if n_classes == 2 else chances
    scored = np.bincount(y, weights).argmin() if n_classes == 2 else slice(None)
    is_member = np.eye(n_classes)[y][:, scored]
    expected = [
        metrics.accuracy_score(y, chances.argmax(1), sample_weight=weights),
        metrics.log_loss(y, chances, sample_weight=weights),
        metrics.roc_auc_score(y, of_positive, multi_class="ovr", sample_weight=weights),
        metrics.average_precision_score(is_member, chances[:, scored], sample_weight=weights),
    ]
    scores, low, high, guess = np.array(
        [*score_classes(chances, y, independent(weights)).values()]
    ).T
    np.testing.assert_allclose(scores, expected)
    assert ((low < scores) & (scores < high)).all()
    shares = np.tile(np.bincount(y, weights) / weights.sum(), (90, 1))
    assert guess[1] == pytest.approx(metrics.log_loss(y, shares, sample_weight=weights))
    assert guess[3] == pytest.approx(shares[0, scored].mean())


def test_the_scores_of_quantities_are_too_and_groups_widen_their_intervals():
    y, predicted = np.random.default_rng(0).normal(5e3, 1e3, (2, 40)).repeat(10, axis=1)
    expected = [metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score]
    alone, grouped = (
        np.array(
            [
                *score_quantities(
                    predicted, y, independent(np.ones(400))._replace(groups=groups)
                ).values()
            ]
        )
        for groups in (np.arange(400), np.arange(400) // 10)
    )
    np.testing.assert_allclose(alone[:, 0], [metric(y, predicted) for metric in expected])
    np.testing.assert_allclose(alone[:, 3], [np.abs(y - np.median(y)).mean(), y.std(), 0])
    width = 1.5 * 2 * 1.96 * np.abs(y - predicted).std() / 20
    assert alone[0, 2] - alone[0, 1] == pytest.approx(width, rel=0.15)
    assert grouped[0, 2] - grouped[0, 1] == pytest.approx(10**0.5 * width, rel=0.2)


def test_rows_that_are_all_right_leave_room_for_errors():
    classes = np.arange(100) % 2
    scores = score_classes(np.eye(2)[classes], classes, independent(np.ones(100)))
    assert scores["accuracy"][1] == pytest.approx(0.963, abs=1e-3)
    assert scores["log_loss"][:3].tolist() == [0, 0, 0.12]
    assert scores["average_precision"][:2] == pytest.approx([1, wilson(1, 50)[0]])


def test_wilsons_interval_is_scipys():
    expected = binomtest(37, 40).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson(37 / 40, 40), expected, atol=1e-4)


def test_a_bound_is_the_conformal_rank():
    residuals = ConformalScores.fit(np.arange(99.0, 0, -1), np.full(99, 7.0))
    assert (residuals.bound(0.9), residuals.bound(0.905)) == (90, 91)
    assert [residuals.quantile(x) for x in (0.045, 0.05, 0.5, 0.95, 0.955)] == [4, 5, 50, 95, 96]


def test_an_area_compares_the_pairs_of_each_model(rng):
    scores, is_positive, models = rng.integers([6, 2, 3], size=(40, 3)).T
    weights, is_positive = rng.random(40), is_positive > 0
    pairs = [
        (weights[a] * weights[b], (1 + np.sign(scores[a] - scores[b])) / 2)
        for a, b in product(np.flatnonzero(is_positive), np.flatnonzero(~is_positive))
        if models[a] == models[b]
    ]
    shares, wins = np.transpose(pairs)
    area = area_under_roc(scores, is_positive, models)(weights[None])
    assert area == pytest.approx(np.average(wins, weights=shares))


@pytest.mark.parametrize("shift", [0, 1.5])
def test_newcombes_interval_holds_the_true_area_with_three_positives(rng, shift):
    truth = (rng.normal(shift, 2**0.5, 100_000) > 0).mean()
    areas = (rng.normal(shift, 1, (300, 3, 1)) > rng.normal(size=(300, 1, 40))).mean(axis=(1, 2))
    low, high = np.array([newcombe(area, np.array([[3, 40]])) for area in areas]).T
    assert 0.93 < ((low <= truth) & (truth <= high)).mean() < 0.995


def in_folds(n_rows, n_folds):
    folds = np.arange(n_rows) * n_folds // n_rows
    return independent(np.ones(n_rows))._replace(folds=folds)


def test_folds_that_differ_give_students_interval_for_one_more_fold(rng):
    rows, truth = in_folds(500, 5), rng.normal(size=500)
    errors = rng.uniform(0.5, 1.5, 500) * np.array([10, 14, 11, 17, 13])[rows.folds]
    by_fold = errors.reshape(5, 100).mean(axis=1)
    expected = t(4, by_fold.mean(), by_fold.std(ddof=1) * 1.2**0.5).interval(0.95)
    np.testing.assert_allclose(score_quantities(truth + errors, truth, rows)["mae"][1:3], expected)


def test_folds_that_differ_widen_the_scores_of_classes(rng):
    rows, classes = in_folds(1000, 5), np.arange(1000) % 2
    is_wrong = rng.random(1000) < np.array([0.02, 0.05, 0.1, 0.2, 0.3])[rows.folds]
    chances = 0.1 + 0.8 * np.eye(2)[classes ^ is_wrong]
    alike, differing = (
        score_classes(chances, classes, x) for x in (rows._replace(folds=None), rows)
    )
    assert differing["accuracy"][1] < 0.7 < 0.8 < alike["accuracy"][1]
    assert differing["roc_auc"][1] < 0.7 < 0.8 < alike["roc_auc"][1]


@pytest.mark.parametrize(("n_folds", "group_size"), [(1, 1), (5, 1), (100, 1), (5, 10), (5, 20)])
def test_random_folds_widen_nothing(rng, n_folds, group_size):
    groups, n_widened = np.arange(100) // group_size, 0
    rows = in_folds(100, n_folds)._replace(groups=groups)
    for _ in range(10):
        truth, predicted = rng.lognormal(size=(2, 100))[:, groups]
        given, drawn = (
            score_quantities(predicted, truth, x) for x in (rows, rows._replace(folds=None))
        )
        n_widened += (given["mae"] != drawn["mae"]).any()
    assert n_widened <= 1


def test_a_fit_by_time_allows_for_its_worst_period(brief, rng):
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + rng.normal(size=300) * np.repeat([1, 1, 3, 1, 6, 1], 50)
    model = PretrainedRegressor(**brief, cv=TimeSeriesSplit()).fit(X, y)
    assert model.held_out_scores_.loc["mae", "high"] > 6 * (2 / np.pi) ** 0.5
