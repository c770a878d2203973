import numpy as np
import pytest

from tabular_pretrain import PretrainedRegressor, load
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.conformal import CommonValues, ConformalScores


def test_unequal_weights_keep_the_coverage(rng):
    """The heavy rows have the large errors, so a new row is likely to be heavy too."""

    def draw(shape):
        weights = np.where(rng.random(shape) < 0.1, 15.0, 1.0)
        return rng.normal(size=shape) * np.where(weights > 1, 3, 1), weights

    new, new_weights = draw(20_000)
    coverages = []
    for residuals, weights in zip(*draw((300, 150)), strict=True):
        low, high = ConformalScores.fit(residuals, weights).bounds(0.9)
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


def common_values(y, groups=None):
    return CommonValues.fit(y, np.ones(len(y)), np.arange(len(y)) if groups is None else groups)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_end_that_just_misses_a_common_value_moves_to_it(rng, sign):
    y = np.r_[np.zeros(20), np.full(10, 40), np.full(10, 500), rng.uniform(1, 499, 160)]
    given = np.array([[5, 200], [43, 120], [380, 490], [100, 300], [5, 10], [0, 500]])
    expected = np.array([[0, 200], [40, 120], [380, 500], [100, 300], [5, 10], [0, 500]])
    found = common_values(sign * y).include_in(np.sort(sign * given))
    np.testing.assert_array_equal(found, np.sort(sign * expected))


def test_a_count_of_nearly_one_still_includes_zero_unless_the_model_is_sure():
    common = common_values(np.arange(100.0) % 10)
    found = common.include_in(np.array([[0.9, 4.5], [0.9, 1.1], [2.5, 5.5]]))
    np.testing.assert_array_equal(found, [[0, 4.5], [0.9, 1.1], [2.5, 5.5]])


def test_no_value_is_kept_from_under_five_rows_or_groups(rng):
    y = np.r_[np.full(4, 7.25), np.full(5, 3.5), rng.random(20)]
    assert common_values(y).values.tolist() == [3.5]
    assert common_values(y, groups=np.arange(29) // 2) is None


def test_intervals_for_counts_do_not_begin_just_above_zero(able, rng, tmp_path):
    X = rng.normal(size=(1300, 2))
    y = rng.poisson(np.exp(1.2 + 0.4 * X[:, 0])) * (rng.random(1300) > 0.1)
    PretrainedRegressor(**able | {"max_steps": 60}).fit(X[:300], y[:300]).save(tmp_path / "model")
    low, high = load(tmp_path / "model").predict_interval(X[300:]).T
    assert not ((low > 0) & (low < 1)).any()
    assert 0.88 < ((low <= y[300:]) & (y[300:] <= high)).mean() < 0.98
