from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

from tabular_pretrain.learn.blending import fit_blend
from tabular_pretrain.learn.ensemble import fit_teachers, with_best_scale
from tabular_pretrain.learn.teachers import TEACHERS, make_teachers
from tabular_pretrain.learn.teachers.linear import penalty_path
from tabular_pretrain.learn.teachers.teacher import Teacher
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.quantity import Quantity
from tabular_pretrain.model.targets.scale import QuantityScale
from tabular_pretrain.support.deadline import Deadline

NEVER = Deadline(None)


def test_the_blend_finds_the_mixture_and_rejects_a_harmful_teacher(rng):
    first, second, noise = rng.normal(size=(3, 5000, 1))
    target = Quantity((0.7 * first + 0.3 * second + 0.1 * noise)[:, 0], QuantityScale(None, 0, 1))
    blend = fit_blend([first, second, -noise], target, np.ones(5000), np.zeros(1))
    np.testing.assert_allclose(blend.weights, [0.7, 0.3, 0], atol=0.01)


def test_the_blend_undoes_overconfidence(rng):
    logits = rng.normal(size=(5000, 3)) + np.array([0, 1, 2])
    target = Classes.numbered((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    blend = fit_blend([4 * logits], target, np.ones(5000), target.soft_labels.mean(axis=0))
    assert np.abs(softmax(blend([4 * logits]), axis=1) - softmax(logits, axis=1)).mean() < 0.015


def test_a_ridge_path_is_a_ridge_for_each_penalty(rng):
    X, target, weights = rng.normal(size=(30, 40)), Quantity.of(rng.normal(size=30)), rng.random(30)
    path, splits = (0.1, 3.0), [(np.arange(20), np.arange(20, 30))]
    found = dict(penalty_path(X, target, splits, weights, path))
    for C in path:
        literal = Ridge(1 / C).fit(X[:20], target.soft_labels[:20, 0], weights[:20]).predict(X[20:])
        np.testing.assert_allclose(found[C][:, 0], literal, atol=1e-6)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_no_teacher_sees_the_labels_that_judge_it(teacher, training_set, rng):
    X, y = rng.normal(size=(60, 20)), np.arange(60) % 2
    data = training_set(X, Classes.numbered(y), rng.normal(size=(60, 20)), cv=3)
    (scores,) = fit_teachers(data, [teacher]).out_of_fold
    assert (scores.argmax(axis=1) == y[data.folds.held_out]).mean() < 0.66


def test_nor_does_the_blend_that_scores_a_row(training_set, rng):
    X = rng.normal(size=(60, 2))
    data = training_set(X, Classes.numbered((X[:, 0] > 0) * 1))
    ensemble, is_own = fit_teachers(data, ["linear", "forest"]), data.folds.blend_folds == 0
    y, own = data.target.y.copy(), data.folds.held_out[is_own]
    y[own] = rng.permutation(y[own])
    other = replace(ensemble, data=replace(data, target=Classes.numbered(y)))
    is_same = (ensemble.cross_fitted_scores() == other.cross_fitted_scores()).all(axis=1)
    np.testing.assert_array_equal(is_same, is_own)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_each_teacher_follows_sample_weight(teacher, training_set):
    # Each row comes twice with opposite labels, so only the weights tell.
    angles, y = np.repeat(np.linspace(-1, 1, 60), 2), np.tile([0, 1], 60)
    weights, X = np.where(y == (angles > 0), 1.9, 0.1), np.c_[np.sin(angles), np.cos(angles)]
    data = training_set(X, Classes.numbered(y), cv=2, groups=np.arange(120) // 2, weights=weights)
    probabilities = fit_teachers(data, [teacher]).soft_labels(data.labeled, NEVER)
    assert (probabilities.argmax(axis=1) == (angles > 0)).mean() > 0.9


@pytest.mark.parametrize("teacher", ["linear", "gaussian_process", "forest"])
def test_light_junk_counts_lightly(teacher, training_set, rng):
    X, is_junk = rng.normal(size=(300, 3)), np.arange(300) < 15
    y, weights = X @ [3, 2, 1], np.where(is_junk, 1e-3, 1)
    data = training_set(X, Quantity.of(np.where(is_junk, 100, y), weights), cv=2, weights=weights)
    ensemble = fit_teachers(data, [teacher])
    predicted = ensemble.target.predictions(ensemble.soft_labels(data.labeled, NEVER))
    assert np.square(predicted - y).mean() < 0.1 * y.var()


def test_auto_takes_the_teachers_that_suit(training_set, rng):
    X, classes = rng.normal(size=(40, 2)), Classes.numbered(np.arange(40) % 2)
    assert list(make_teachers("auto", training_set(X, classes, X))) == list(TEACHERS)
    assert "propagation" not in make_teachers("auto", training_set(X, classes))
    assert list(make_teachers(["propagation", "auto"], training_set(X, classes))) == list(TEACHERS)


@pytest.mark.parametrize("beside", [[], ["linear"], ["auto"]])
def test_a_named_teacher_that_does_not_suit_is_refused(training_set, rng, beside):
    X = rng.normal(size=(40, 2))
    with pytest.raises(ValueError, match=r"'propagation' cannot learn a quantity.*can: \['linear'"):
        make_teachers([*beside, "propagation"], training_set(X, Quantity.of(X[:, 0])))


def test_only_a_skewed_quantity_is_compressed(training_set, rng):
    def knee(X, y):
        return with_best_scale(training_set(X, Quantity.of(y))).target.scale.knee

    for X in rng.normal(size=(6, 20, 3)):
        assert knee(X, X.sum(axis=1) + 0.5 * rng.normal(size=20)) is None
        assert knee(X, np.exp(X.sum(axis=1))) is not None


def test_a_teacher_that_is_not_finished_in_time_is_dropped_between_folds(training_set, rng, now):
    fits = []

    class Slow(Teacher):
        def fit_model(self, train):
            now[0] += 10
            fits.append(type(self))
            return lambda rows: np.zeros((len(rows), 1))

    class Second(Slow):
        pass

    X = rng.normal(size=(40, 2))
    data = replace(training_set(X, Quantity.of(X[:, 0])), deadline=Deadline(75))
    assert list(fit_teachers(data, [Slow, Second, "linear"]).teachers) == ["Slow"]
    assert fits == [Slow] * 6 + [Second] * 2
