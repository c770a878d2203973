import numpy as np
import pytest
from scipy.special import expit

from tabular_pretrain.model.targets.scale import QuantityScale
from tabular_pretrain.model.targets.statistics import constant, quantiles


def test_every_scale_inverts_and_smears_as_a_literal_average(rng):
    y = np.r_[np.exp(rng.normal(size=50)), 0, -3]
    for scale in QuantityScale.candidate_scales(y, np.ones(len(y))):
        scores = scale.forward(y)
        np.testing.assert_allclose(scale.expected(scores), y, atol=1e-5)
        smeared = scale.calibrated(scores + 0.2 * rng.normal(size=scores.shape), y, np.ones(52))
        literal = scale.inverse(constant(scores + smeared.residuals)).mean(1)
        np.testing.assert_allclose(smeared.expected(scores), literal, atol=1e-5)


def mean_on_the_log_scale(X, y):
    weights = np.ones(len(y))
    scale = QuantityScale.candidate_scales(y, weights)[-1]
    scores = np.polyval(np.polyfit(X[:, 0], scale.forward(y)[:, 0], 3), X[:, :1])
    return scale.calibrated(scores, y, weights).expected(scores).mean()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("refunds", [[-1], [-1e-9], [-20, -35, -5]])
def test_refunds_among_zeros_leave_the_mean_alone(amounts, refunds, sign):
    X, y = amounts
    y[np.flatnonzero(y == 0)[: len(refunds)]] = refunds
    assert mean_on_the_log_scale(X, sign * y) == pytest.approx(sign * y.mean())


def test_one_giant_among_zeros_does_not_multiply_every_prediction(amounts):
    X, y = amounts
    before = mean_on_the_log_scale(X, y)
    y[y.argmax()] = 1e9
    assert mean_on_the_log_scale(X, y) < 1.5 * before


def test_weighted_quantiles(rng):
    values, shares = rng.normal(size=500), np.linspace(0.05, 0.95, 7)
    np.testing.assert_allclose(quantiles(values, shares, np.ones(500)), np.quantile(values, shares))
    counts = np.where(values > 0, 3, 1)
    repeated = np.quantile(values.repeat(counts), shares)
    np.testing.assert_allclose(quantiles(values, shares, counts), repeated, atol=0.02)


def test_a_target_of_mostly_zeros_keeps_its_mean(rng):
    x = rng.normal(size=4000)
    y = (rng.random(4000) < expit(x - 2)) * rng.lognormal(7, 1.2, 4000)
    scale = QuantityScale.candidate_scales(y, np.ones(len(y)))[-1]
    scores = np.polyval(np.polyfit(x, scale.forward(y)[:, 0], 3), x)[:, None]
    predicted = scale.calibrated(scores, y, np.ones(4000)).expected(scores)
    assert predicted.mean() == pytest.approx(y.mean())
    assert scale.expected(scores - 10).min() == pytest.approx(0)
