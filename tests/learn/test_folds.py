import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from tabular_pretrain import PretrainedClassifier
from tabular_pretrain.learn.folds import Folds, random_folds
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.quantity import Quantity
from tabular_pretrain.tables.copies import find_copies


def by(splitter, n_rows=60):
    y = np.arange(float(n_rows))
    return Folds(list(splitter.split(y)), Quantity.of(y), np.ones(n_rows), n_rows, are_given=True)


def leaks(folds, groups):
    return any(np.isin(groups[test], groups[train]).any() for train, test in folds.drawn)


def test_folds_divide_the_rows_and_each_class_evenly():
    classes = np.repeat([0, 1, 2], [9, 6, 1])
    folds = random_folds(3, Classes.numbered(classes), seed=0)
    assert not leaks(folds, np.arange(16))
    assert [np.bincount(classes[test]).tolist() for _, test in folds.splits] == [[3, 2]] * 3
    assert sorted(folds.held_out) == list(range(15))
    assert [test.tolist() for _, test in folds.unlearnable] == [[15]]


def test_each_fold_spans_a_quantity(rng):
    y = rng.permutation(100) * 1.0
    for _, test in random_folds(5, Quantity.of(y), seed=0).splits:
        assert np.bincount(y[test].astype(int) // 10).tolist() == [2] * 10


@pytest.mark.parametrize(("n_rows", "n_folds"), [(1000, 5), (2000, 3), (6000, 1)])
def test_auto_takes_as_many_as_hold_out_enough(n_rows, n_folds):
    assert len(random_folds("auto", Classes.numbered(np.arange(n_rows) % 2), 0).splits) == n_folds


@pytest.mark.parametrize(("cv", "n_rows"), [(4, 60), ("auto", 6000)])
def test_a_group_stays_in_one_fold_of_the_teachers_and_of_the_blend(cv, n_rows):
    groups = np.arange(n_rows) // 3
    folds = random_folds(cv, Classes.numbered(np.arange(n_rows) % 2), 0, groups)
    assert not leaks(folds, groups)
    pairs = np.unique(np.c_[groups[folds.held_out], folds.blend_folds], axis=0)
    assert len(pairs) == len(folds.held_out) / 3
    assert len(set(folds.blend_folds)) > 3


def test_copies_become_groups_unless_the_user_chose_the_folds(brief, rng, ensembles):
    originals = np.arange(60) % 20
    X, y = rng.normal(size=(20, 3))[originals], originals % 2
    model = PretrainedClassifier(**brief, cv=3).fit(X, y).fit(X, y, groups=np.arange(60) // 2)
    model.set_params(cv=KFold(3)).fit(X, y)
    assert [leaks(each.data.folds, originals) for each in ensembles] == [False, True, True]


def test_rows_that_repeat_by_nature_are_no_copies(rng):
    rows = pd.DataFrame(rng.integers(30, size=(900, 1)) * [1.0, 7, 2], columns=list("abc"))
    assert find_copies(rows[:200], rows[200:]) is None
    assert find_copies(rows[["a"]], rows[:0]) is None
    assert find_copies(rows[:200], rows[200:] + 0.5).max() == 29


def test_a_row_that_is_held_out_again_stays_in_its_fold_of_the_blend():
    folds = by(RepeatedKFold(n_splits=3, n_repeats=2, random_state=0))
    assert len(np.unique(np.c_[folds.held_out, folds.blend_folds], axis=0)) == 60


def test_only_folds_that_mostly_train_on_every_row_are_bagged():
    assert by(KFold(3)).can_be_bagged
    for splitter in (
        KFold(2),
        TimeSeriesSplit(10),
        ShuffleSplit(3, train_size=0.3, random_state=0),
    ):
        assert not by(splitter).can_be_bagged


def test_other_folds_must_keep_the_users_blocks():
    np.testing.assert_array_equal(by(KFold(6)).inner_groups, np.arange(60) // 10)
    assert random_folds(5, Classes.numbered(np.arange(60) % 2), seed=0).inner_groups is None
