import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.special import softmax

from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.conformal import ConformalScores
from tabular_pretrain.model.targets.quantity import Quantity


@pytest.fixture(params=["classes", "quantity"])
def target(request, rng):
    if request.param == "classes":
        return Classes.numbered(np.arange(30) % 3)
    return Quantity.of(rng.lognormal(size=30)).candidate_scales(30, np.ones(30))[-1]


def test_a_blends_loss_is_the_literal_one(rng):
    weights, scores, classes = rng.random(6), rng.normal(size=(6, 3)), np.arange(6) % 3
    entropy = -weights @ np.log(softmax(scores, axis=1)[range(6), classes])
    loss = Classes.numbered(classes).blend_loss(weights, scores)
    assert loss(scores)[0] == pytest.approx(entropy)
    quantity = Quantity.of(np.array([-1.0, 1] * 3))
    huber = 1.5 * weights @ np.sqrt(1 + ((scores[:, 0] - quantity.y) / 2) ** 2)
    loss = quantity.blend_loss(weights, quantity.soft_labels + 2)
    assert loss(scores[:, :1])[0] == pytest.approx(huber)


def test_its_gradient_is_its_slope(target, rng):
    scores = rng.normal(size=target.soft_labels.shape)
    loss = target.blend_loss(rng.random(30), scores)
    slopes = approx_fprime(scores.ravel(), lambda x: loss(x.reshape(30, -1))[0])
    np.testing.assert_allclose(loss(scores)[1].ravel(), slopes, atol=1e-5)


def test_labels_come_back_through_soft_labels_scores_and_the_link(target):
    scores = target.to_scores(target.soft_labels, floor=1e-18)  # the temperature takes its root
    np.testing.assert_allclose(target.to_soft_labels(scores), target.soft_labels, atol=1e-6)
    expected = np.eye(3)[target.y] if target.is_categorical else target.y
    np.testing.assert_allclose(target.predictions(scores), expected, atol=1e-5)
    assert target.losses(scores).max() < 1e-6 < target.losses(scores[::-1]).mean()
    loss = target.student_loss(torch.tensor(scores), torch.tensor(target.soft_labels))
    assert float(loss) == pytest.approx(0, abs=1e-6)


def test_class_weights_multiply_the_odds():
    y = pd.Series(["no", "yes", "no", "no"])
    classes, even = Classes.read(y, pd.Series(["yes", "new"]), y, "it"), np.zeros((1, 2))
    assert classes.y.tolist() == [0, 1, 0, 0, 1, -1]
    for class_weight in ("balanced", {"yes": 3}):
        weighted = classes.weighted(class_weight, np.ones(4))
        np.testing.assert_allclose(weighted.predictions(even), [[0.25, 0.75]])


def test_a_set_holds_what_is_as_likely_as_the_truth_was_and_is_never_empty():
    conformal = ConformalScores.fit(-np.linspace(0.01, 0.99, 99), np.ones(99))
    chances, classes = np.array([[0.8, 0.11, 0.09]]), Classes.numbered(np.arange(3))
    assert classes.sets(chances, np.zeros((1, 1)), conformal, 0.9).tolist() == [[True, True, False]]
    assert classes.sets(chances, np.zeros((1, 1)), conformal, 0.05).tolist() == [
        [True, False, False]
    ]


def test_novelty_forgets_biased_shares_and_moves_towards_even_odds():
    classes, bias = Classes.numbered(np.arange(2)), np.array([0.9, 0.1])
    scores = torch.tensor(np.log([[0.9, 0.1], [0.9, 0.1], [1e-9, 1]]))
    novelty = torch.tensor([[0.0], [1], [1]])
    chances = classes.link(classes.soften(scores, novelty, bias))
    np.testing.assert_allclose(chances, [[0.9, 0.1], [0.5, 0.5], [0.075, 0.925]], atol=1e-6)
    assert 0.5 < classes.link(classes.soften(scores, novelty, None))[1, 0] < 0.85


def test_shares_that_class_weight_undoes_are_not_undone_twice():
    y = np.r_[np.zeros(9, int), 1]
    classes, bias = Classes.numbered(y).weighted("balanced", np.ones(10)), np.array([0.9, 0.1])
    scores = classes.soften(torch.tensor(np.log(bias))[None], torch.ones(1, 1).double(), bias)
    np.testing.assert_allclose(classes.link(scores), [[0.5, 0.5]])


def test_novelty_widens_sets():
    novelty = np.array([[0.0], [1]])
    conformal, chances = (
        ConformalScores.fit(np.full(99, -0.8), np.ones(99)),
        np.array([[0.95, 0.05]] * 2),
    )
    sets = Classes.numbered(np.arange(2)).sets(chances, novelty, conformal, 0.9)
    assert sets.tolist() == [[True, False], [True, True]]


def test_intervals_allow_for_what_the_student_loses():
    metrics = {"accuracy": np.array([0.9, 0.85, 0.95, 0.5]), "log_loss": np.array([3, 2, 4, 7.0])}
    soft_labels, scores = np.tile([0.6, 0.4], (9, 1)), np.log(np.tile([0.4, 0.6], (9, 1)))
    found = Classes.numbered(np.arange(2)).widen_for_student(metrics, soft_labels, scores)
    np.testing.assert_allclose(found["accuracy"], [0.9, 0.65, 0.95, 0.5])
    np.testing.assert_allclose(found["log_loss"], [3, 2, 4 + 0.2 * np.log(1.5), 7])
    metrics = dict.fromkeys(["mae", "rmse", "r2"], np.array([2, 1, 3, 8.0]))
    found = Quantity.of(np.array([-1.0, 1])).widen_for_student(
        metrics, np.zeros((9, 1)), np.full((9, 1), 4)
    )
    np.testing.assert_allclose([*found.values()], [[2, 1, 5, 8], [2, 1, 5, 8], [2, 0.75, 3, 8]])


def test_a_quantity_and_its_negative_are_learned_as_one(rng):
    y, weights = rng.lognormal(size=30), np.ones(30)
    pairs = zip(*(Quantity.of(each).candidate_scales(30, weights) for each in (y, -y)), strict=True)
    for plain, mirrored in pairs:
        np.testing.assert_array_equal(plain.soft_labels, mirrored.soft_labels)
        np.testing.assert_array_equal(plain.strata(3), mirrored.strata(3))
