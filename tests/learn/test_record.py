import numpy as np
import pytest

from tabular_pretrain.learn.folds import Folds
from tabular_pretrain.model.evaluation import FoldScores, HeldOut
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.quantity import Quantity


def record(folds, scores=None, weights=None):
    """By default, of models that are right wherever they can be."""
    target, rows = folds.target, folds.held_out
    scores = target.to_scores(target.soft_labels[rows]) if scores is None else scores
    found = FoldScores(scores, np.ones(len(rows)) if weights is None else weights)
    n_rows = len(target)
    return HeldOut.of(found, target, folds, np.zeros((n_rows, 1)), np.ones(n_rows, bool))


@pytest.mark.parametrize(
    ("classes", "accuracy"),
    [(np.r_[np.arange(80) % 4, 4:24], 0.8), (np.arange(100) // 99, 0.99), (np.arange(30), 0)],
    ids=["a fifth alone", "one positive", "all alone"],
)
def test_a_class_that_its_fold_lacks_is_a_miss(classes, accuracy):
    found = record(Folds.random(5, Classes.numbered(classes), seed=0))
    assert found.table.loc["accuracy", "score"] == pytest.approx(accuracy)
    np.testing.assert_allclose(found.predictions.sum(axis=1), 1)
    assert (found.misses.sizes == 0).mean() == pytest.approx(1 - accuracy)


def test_so_is_a_class_that_only_the_validation_rows_have():
    target = Classes(np.array([0, 1, 0, 1, 1, -1]), np.array(["a", "b"]))
    folds = Folds([(np.arange(2), np.arange(2, 6))], target, np.ones(6), n_train=2)
    assert record(folds).table.loc["accuracy", "score"] == 0.75


def test_the_one_label_that_is_not_zero_is_missed_in_full():
    folds = Folds.random(5, Quantity.of(np.r_[np.zeros(49), 100]), seed=0)
    assert record(folds).table.loc["mae", "score"] == pytest.approx(2, abs=1e-5)


def test_folds_with_other_priors_do_not_sink_the_area():
    folds = Folds.random(5, Classes.numbered(np.arange(100) // 98), seed=0)
    means = folds.target.soft_labels
    priors = np.vstack([np.tile(means[train].mean(0), (20, 1)) for train, _ in folds.splits])
    score, low, high, _ = record(folds, np.log(priors)).table.loc["roc_auc"]
    assert score == pytest.approx(0.5)
    assert low < 0.25 < 0.75 < high


def test_limits_come_from_every_label():
    target = Quantity.of(np.r_[1.0:21, np.zeros(20)])
    folds = Folds([(np.arange(20), np.arange(20, 40))], target, np.ones(40), n_train=20)
    assert record(folds).limits == (0, np.inf)


def test_rows_count_by_what_they_stand_for():
    folds = Folds.random(2, Quantity.of(np.array([-1.0, 1] * 10)), seed=0)
    is_missed = np.arange(20) < 5
    scores = folds.target.soft_labels[folds.held_out] + is_missed[:, None]
    found = record(folds, scores, np.where(is_missed, 3.0, 1))
    assert found.table.loc["mae", "score"] == pytest.approx(0.5)
    assert (found.misses.bound(0.4), found.misses.bound(0.6)) == (-1, 0)
