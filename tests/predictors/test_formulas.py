import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from tabular_pretrain.targets.scale import QuantityScale, one_hot
from tabular_pretrain.teachers.blending import cross_entropy, fit_blend, pseudo_huber


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_losses_and_their_gradients(rng):
    weights, scores, classes = rng.random(6), rng.normal(size=(6, 3)), rng.integers(3, size=6)
    entropy = -sum(
        w * np.log(softmax(s)[c]) for w, s, c in zip(weights, scores, classes, strict=True)
    )
    huber = 1.5 * sum(
        w * np.sqrt(1 + ((s - 1) / 2) ** 2) for w, s in zip(weights, scores[:, 0], strict=True)
    )
    for loss, point, expected in [
        (cross_entropy(one_hot(classes, 3), weights), scores, entropy),
        (pseudo_huber(np.ones((6, 1)), weights, scale=2), scores[:, :1], huber),
    ]:
        value, gradient = loss(point)
        slopes = approx_fprime(point.ravel(), lambda x, loss=loss: loss(x.reshape(6, -1))[0])
        assert value == pytest.approx(expected)
        np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-5)


def test_the_blend_finds_the_mixture_and_rejects_a_harmful_teacher(rng):
    first, second, noise = rng.normal(size=(3, 5000, 1))
    targets = 0.7 * first + 0.3 * second + 0.1 * noise
    blend = fit_blend([first, second, -noise], targets, np.ones(5000), np.zeros(1))
    np.testing.assert_allclose(blend.weights, [0.7, 0.3, 0], atol=0.01)


def test_the_blend_undoes_overconfidence(rng):
    logits = rng.normal(size=(5000, 3)) + np.array([0, 1, 2])
    targets = one_hot((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    blend = fit_blend([4 * logits], targets, np.ones(5000), targets.mean(axis=0))
    assert np.abs(softmax(blend([4 * logits]), axis=1) - softmax(logits, axis=1)).mean() < 0.015


def test_every_scale_inverts_and_smears_as_a_literal_average(rng):
    y = np.r_[np.exp(rng.normal(size=50)), 0, -3]
    for scale in QuantityScale.candidates(y, np.ones(len(y))):
        scores = scale.forward(y)
        np.testing.assert_allclose(scale.inverse(scores), y, atol=1e-5)
        smeared = scale.calibrated(scores + 0.2 * rng.normal(size=scores.shape), y, np.ones(52))
        literal = np.mean([scale.inverse(scores + shift) for shift in smeared.residuals], axis=0)
        np.testing.assert_allclose(smeared.inverse(scores), literal, atol=1e-5)
