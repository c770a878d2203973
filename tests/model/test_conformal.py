import numpy as np
import pytest

from tabular_pretrain import PretrainedRegressor, load
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.conformal import ConformalScores


def test_unequal_weights_keep_the_coverage(rng):
    """The heavy rows have the large errors, so a new row is likely to be heavy too."""

    def draw(shape):
        weights = np.where(rng.random(shape) < 0.1, 15.0, 1.0)
        return rng.normal(size=shape) * np.where(weights > 1, 3, 1), weights

    new, new_weights = draw(20_000)
    coverages = []
    for residuals, weights in zip(*draw((300, 150)), strict=True):
        low, high = map(ConformalScores.fit(residuals, weights).quantile, (0.05, 0.95))
        coverages.append(np.average((low <= new) & (new <= high), weights=new_weights))
    assert 0.9 <= np.mean(coverages) < 0.94


def test_a_few_heavy_rows_are_too_few_for_a_coverage():
    weights = np.r_[np.full(5, 100), np.ones(95)]
    with pytest.raises(ValueError, match=r"at least 19 .* had 100, .* worth only 7\."):
        ConformalScores.fit(np.arange(100.0), weights).check(0.9, n_sides=2)
    ConformalScores.fit(np.arange(19.0), np.full(19, 0.1)).check(0.9, n_sides=2)


def test_a_class_of_a_few_heavy_rows_is_in_every_set():
    classes = Classes.numbered(np.arange(200) // 100)
    weights, predictions = np.r_[np.full(5, 100), np.ones(195)], 0.1 + 0.8 * classes.truths
    conformal = classes.conformal_scores_by_class(predictions, weights)
    with pytest.warns(UserWarning, match=r"Every set holds the classes \[0\]"):
        sets = classes.sets_by_class(predictions[[0, -1]], np.zeros((2, 1)), conformal, 0.9)
    assert sets.tolist() == [[True, False], [True, True]]


def test_intervals_for_counts_do_not_begin_just_above_zero(able, rng, tmp_path):
    X = rng.normal(size=(1300, 2))
    y = rng.poisson(np.exp(1.2 + 0.4 * X[:, 0])) * (rng.random(1300) > 0.1)
    PretrainedRegressor(**able | {"max_steps": 60}).fit(X[:300], y[:300]).save(tmp_path / "model")
    low, high = load(tmp_path / "model").predict_interval(X[300:]).T
    assert not ((low > 0) & (low < 1)).any()
    assert 0.88 < ((low <= y[300:]) & (y[300:] <= high)).mean() < 0.98
