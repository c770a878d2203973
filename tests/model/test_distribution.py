"""A regressor's quantiles, given raw scores whose errors have a known distribution."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from tabular_pretrain.model.targets.common_values import find_common_values
from tabular_pretrain.model.targets.distribution import RowFacts, as_levels
from tabular_pretrain.model.targets.quantity import Quantity
from tabular_pretrain.model.targets.residual_shape import ResidualShape
from tabular_pretrain.model.targets.scores import ScoringRows
from tabular_pretrain.model.targets.statistics import constant

N_LABELS, LEVELS = 600, np.array([0.05, 0.25, 0.5, 0.75, 0.95])
X = np.random.default_rng(1).normal(size=(4000, 3))
A, B = X[:, 0], X[:, 1]


class Fitted:
    """Calibrates on the first rows of X, as if a model had predicted `guess` for them."""

    def __init__(self, y, guess, *, compresses=False, weights=None):
        weights = np.ones(N_LABELS) if weights is None else weights
        target = Quantity.of(y[:N_LABELS].astype(float), weights)
        target = target.candidate_scales(N_LABELS, weights)[int(compresses)]
        self.scale, rows = target.scale, np.arange(N_LABELS)
        self.facts = RowFacts.of(X, self.scale.forward(guess), 0 * A, 0 * A + 1)
        self.conformal, self.distribution = target.conformal_scores(
            rows, RowFacts(*(x[rows] for x in self.facts)), ScoringRows(weights, rows, rows)
        )

    def __call__(self, levels=LEVELS, **changes):
        facts = self.facts._replace(**{k: constant(0 * X[:, :1] + x) for k, x in changes.items()})
        return self.distribution.quantiles(np.array(levels), self.conformal, self.scale)(
            facts
        ).numpy()


def pinball(found, y):
    errors = y[:, None] - found
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def claims(rng):
    """Return a mostly zero amount with a long tail, its mean, and its chance of not being zero."""
    chance, median = expit(1.5 * A - 1.2), np.exp(6 + 0.4 * B)
    y = (rng.random(len(X)) < chance) * median * rng.lognormal(size=len(X))
    return y, chance * 600, chance


def test_a_mostly_zero_amount_is_nearly_as_good_as_its_true_quantiles(rng):
    y, guess, chance = claims(rng)
    found = Fitted(y, guess, compresses=True)()
    of_the_amount = (1 - (1 - LEVELS) / chance[:, None]).clip(0)
    true = np.exp(6 + 0.4 * B[:, None]) * stats.lognorm(1).ppf(of_the_amount)
    assert pinball(found, y) < 1.06 * pinball(true, y)
    assert (found[1 - chance[:, None] > LEVELS + 0.12] == 0).mean() > 0.98
    assert (found[1 - chance[:, None] < LEVELS - 0.12] > 0).mean() > 0.98


def test_zero_is_exact_between_gains_and_losses(rng):
    y = (rng.random(len(X)) < 0.4) * (A + rng.normal(size=len(X)))
    found = Fitted(y, 0.4 * A)()
    assert (found[:, 2] == 0).mean() > 0.95
    assert (found[A < -0.5, 0] < 0).all()
    assert (found[A > 0.5, -1] > 0).all()


def test_a_count_gets_whole_numbers_near_poissons_own(rng):
    mean = np.exp(0.7 + 0.7 * A)
    y = rng.poisson(mean)
    found = Fitted(y, mean)()
    assert not (found % 1).any()
    assert pinball(found, y) < 1.04 * pinball(stats.poisson(mean[:, None]).ppf(LEVELS), y)


def test_no_quantile_passes_a_cap_unless_the_row_is_novel(rng):
    fitted = Fitted(np.minimum(A + rng.normal(size=len(X)), 1.1), np.minimum(A, 1.1))
    assert fitted().max() == 1.1 < fitted(novelty=1)[:, -1].max()


def test_each_row_has_its_own_skew_and_every_level_holds(rng):
    y = A + np.sign(B) * (rng.exponential(size=len(X)) - np.log(2))
    found = Fitted(y, A)()
    above_over_below = (found[:, -1] - found[:, 2]) / (found[:, 2] - found[:, 0])
    assert np.median(above_over_below[B > 1]) > 1.5 > 1 / 1.5 > np.median(above_over_below[B < -1])
    np.testing.assert_allclose((y[:, None] <= found).mean(axis=0), LEVELS, atol=0.04)


def test_the_mixture_is_inverted_as_by_drawing_from_it(rng):
    y = np.choose(rng.integers(4, size=len(X)), [0, 1.5, A, A + B])
    fitted, levels = Fitted(y, A / 2), np.arange(1, 40) / 40
    distribution, n_draws = fitted.distribution, 200_000
    # With no slopes, every row has the chances `shares`, and the plain residuals around its score.
    common, shape = distribution.common, distribution.shape
    fitted.distribution = replace(
        distribution,
        common=replace(common, slopes=0 * common.slopes, intercepts=0 * common.intercepts),
        shape=replace(shape, slopes=0 * shape.slopes, intercepts=np.array([1, 0])),
    )
    steps = np.linspace(0, 1, len(distribution.residuals))
    residuals = np.interp(rng.random(n_draws), steps, distribution.residuals)
    others = A[0] / 2 + fitted.scale.spread * residuals
    drawn = np.choose(rng.choice(3, n_draws, p=common.shares), [0, 1.5, others])
    expected = np.quantile(drawn, [fitted.conformal.quantile(each) for each in levels])
    np.testing.assert_allclose(fitted(levels)[0], expected, atol=0.03)


@pytest.mark.parametrize("changes", [{}, {"novelty": 0.3, "widening": 2}])
def test_quantiles_never_cross_and_mirror_with_the_labels(rng, changes):
    (y, guess, _), levels = claims(rng), np.arange(1, 50) / 50
    found, mirrored = (
        Fitted(x * y, x * guess, compresses=True)(levels, **changes) for x in (1, -1)
    )
    assert (np.diff(found) >= 0).all()
    np.testing.assert_allclose(found, -mirrored[:, ::-1], rtol=1e-6)


def test_a_novel_row_has_twice_the_error_and_may_lie_anywhere(rng):
    fitted = Fitted(A + 0.1 * rng.normal(size=len(X)), A)
    usual, novel = (np.diff(fitted([0.05, 0.95], novelty=x)) for x in (0, 1))
    beyond = abs(fitted.scale.spread) * (1 + fitted.facts.scores.abs().numpy())
    np.testing.assert_allclose(novel, 2 * usual + 2 * beyond)


def test_missing_values_make_a_sure_value_doubtful():
    fitted = Fitted(1.0 * (A > 0), expit(30 * A))
    assert not np.diff(fitted()[abs(A) > 0.3]).any()
    assert (fitted(widening=30)[:, [0, -1]] == [0, 1]).all()


def test_weights_say_how_likely_zero_is(rng):
    y = (rng.random(len(X)) < 0.7) * rng.lognormal(size=len(X))
    weights = np.where(y[:N_LABELS] == 0, 6.0, 1)
    plain, weighted = (Fitted(y, 1 + A / 50, weights=x)([0.5]) for x in (None, weights))
    assert (plain == 0).mean() < 0.05 < 0.95 < (weighted == 0).mean()


def test_no_value_is_kept_from_under_five_rows_or_groups(rng):
    y, weights = np.r_[np.full(4, 7.25), np.full(5, 3.5), rng.random(20)], np.ones(29)
    assert find_common_values(y, weights, np.arange(29)).tolist() == [3.5]
    assert not len(find_common_values(y, weights, np.arange(29) // 2))


def test_a_rows_size_does_not_see_its_own_residual():
    rng = np.random.default_rng(0)
    features, residuals = rng.normal(size=(80, 60)), rng.normal(size=80)
    shape, left_out = ResidualShape.fit(features, residuals, np.ones(80))
    own = shape.lines(constant(features)).numpy()
    seen, unseen = (np.corrcoef(x[:, 0], abs(residuals))[0, 1] for x in (own, left_out))
    assert unseen < 0.1 < 0.4 < seen


@pytest.mark.parametrize(
    "bad", [[], [0.9, 0.1], [0, 0.5], [10, 90], [0.1, np.nan, 0.9], [[0.5]], "median", None]
)
def test_bad_levels_are_refused(bad):
    with pytest.raises(ValueError, match="ascending order and lie between 0 and 1"):
        as_levels(bad)
