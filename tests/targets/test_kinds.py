import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.special import softmax

from tabular_pretrain.targets.classes import Classes
from tabular_pretrain.targets.conformal import Misses
from tabular_pretrain.targets.quantity import Quantity


@pytest.fixture(params=["classes", "quantity"])
def target(request, rng):
    if request.param == "classes":
        return Classes.numbered(np.arange(30) % 3)
    return Quantity.of(rng.lognormal(size=30)).candidates(30, np.ones(30))[-1]


def test_a_blends_loss_is_the_literal_one(rng):
    weights, scores, classes = rng.random(6), rng.normal(size=(6, 3)), np.arange(6) % 3
    entropy = -weights @ np.log(softmax(scores, axis=1)[range(6), classes])
    loss = Classes.numbered(classes).blend_loss(weights, scores)
    assert loss(scores)[0] == pytest.approx(entropy)
    quantity = Quantity.of(np.array([-1.0, 1] * 3))
    huber = 1.5 * weights @ np.sqrt(1 + ((scores[:, 0] - quantity.y) / 2) ** 2)
    loss = quantity.blend_loss(weights, quantity.means + 2)
    assert loss(scores[:, :1])[0] == pytest.approx(huber)


def test_its_gradient_is_its_slope(target, rng):
    scores = rng.normal(size=target.means.shape)
    loss = target.blend_loss(rng.random(30), scores)
    slopes = approx_fprime(scores.ravel(), lambda x: loss(x.reshape(30, -1))[0])
    np.testing.assert_allclose(loss(scores)[1].ravel(), slopes, atol=1e-5)


def test_labels_come_back_through_means_scores_and_the_link(target):
    scores = target.scores_of(target.means, floor=1e-9)
    np.testing.assert_allclose(target.means_of(scores), target.means, atol=1e-6)
    expected = np.eye(3)[target.y] if target.is_categorical else target.y
    np.testing.assert_allclose(target.predictions(scores), expected, atol=1e-5)
    assert target.losses(scores).max() < 1e-6 < target.losses(scores[::-1]).mean()
    loss = target.student_loss(torch.tensor(scores), torch.tensor(target.means))
    assert float(loss) == pytest.approx(0, abs=1e-6)


def test_class_weights_multiply_the_odds():
    y = pd.Series(["no", "yes", "no", "no"])
    classes, even = Classes.read(y, pd.Series(["yes", "new"]), y, "it"), np.zeros((1, 2))
    assert classes.y.tolist() == [0, 1, 0, 0, 1, -1]
    for class_weight in ("balanced", {"yes": 3}):
        weighted = classes.weighted(class_weight, np.ones(4))
        np.testing.assert_allclose(weighted.predictions(even), [[0.25, 0.75]])


def test_a_set_holds_what_is_as_likely_as_the_truth_was_and_is_never_empty():
    misses = Misses.of(-np.linspace(0.01, 0.99, 99), np.ones(99))
    chances, classes = np.array([[0.8, 0.11, 0.09]]), Classes.numbered(np.arange(3))
    assert classes.sets(chances, np.zeros((1, 1)), misses, 0.9).tolist() == [[True, True, False]]
    assert classes.sets(chances, np.zeros((1, 1)), misses, 0.05).tolist() == [[True, False, False]]


def test_a_quantity_and_its_negative_are_learned_as_one(rng):
    y, weights = rng.lognormal(size=30), np.ones(30)
    pairs = zip(*(Quantity.of(each).candidates(30, weights) for each in (y, -y)), strict=True)
    for plain, mirrored in pairs:
        np.testing.assert_array_equal(plain.means, mirrored.means)
        np.testing.assert_array_equal(plain.strata(3), mirrored.strata(3))
