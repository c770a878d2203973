"""The predictors as scikit-learn estimators."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, TimeSeriesSplit
from threadpoolctl import threadpool_info

from tabular_pretrain import (
    AMCLTransformer,
    ContrastiveMixupTransformer,
    DAETransformer,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    VIMETransformer,
)
from tabular_pretrain.learn import training_set
from tabular_pretrain.support.parameters import HELD_OUT_RULES
from tests.estimators.distinct_checks import with_distinct_checks

pytestmark = pytest.mark.usefixtures("short_searches", "small_parts")

CLASSES = [PretrainedClassifier, PretrainedRegressor]
SMALL = MCLTransformer(max_steps=1, hidden_layer_sizes=(8, 8))
HASTY = {"max_steps": 40, "learning_rate": 0.05, "random_state": 0}
CHECKS_OF_ACCURACY = ("check_classifiers_", "check_regressors_train", "check_class_weight")


@pytest.fixture(params=CLASSES)
def model(request, hasty):
    return request.param(**hasty)


@pytest.fixture
def classifier(hasty):
    """For what the kind of target has no say in."""
    return PretrainedClassifier(**hasty)


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@with_distinct_checks(
    *[cls(transformer=SMALL, teachers=["linear"], cv=2, **HASTY) for cls in CLASSES],
    left_out=["check_sample_weight_equivalence_on_dense_data"],  # folds and batches are random
)
def test_estimator_checks(estimator, check):
    if not check.func.__name__.startswith(CHECKS_OF_ACCURACY):
        estimator = clone(estimator).set_params(max_steps=1)
    check(estimator)


def test_a_fit_with_every_teacher_repeats_and_leaves_global_state_alone(model, X, y, pool):
    def state():
        seeds = np.random.get_state(), random.getstate(), torch.get_rng_state().numpy()  # noqa: NPY002
        threads = [each["num_threads"] for each in threadpool_info()], torch.get_num_threads()
        return pickle.dumps((seeds, threads, X, pool))

    expected = output(model.set_params(teachers="auto", cv=2).fit(X, y, X_unlabeled=pool), X)
    before = state()
    np.testing.assert_array_equal(output(clone(model).fit(X, y, X_unlabeled=pool), X), expected)
    assert state() == before
    assert model.teacher_weights_.sum() == pytest.approx(1)


def test_missing_labels_are_a_pool(model, X, y, pool):
    pool = pool[:200]
    expected = output(model.fit(X, y, X_unlabeled=pool), X)
    table, target = pd.concat([X, pool]), np.r_[y, np.full(len(pool), np.nan)]
    np.testing.assert_array_equal(output(model.fit(table, target), X), expected)
    assert model.score(table, target) == model.score(X, y)


def test_a_row_of_weight_zero_is_as_good_as_absent(model, X, y):
    expected = output(model.fit(X[:40], y[:40]), X)
    model.fit(X, np.r_[y[:40], 1 - y[40:]], sample_weight=np.arange(60) < 40)
    np.testing.assert_array_equal(output(model, X), expected)


def test_a_search_hands_on_the_pool_and_shares_one_pretraining(
    classifier, X, y, pool, tmp_path, pretrainings
):
    search = GridSearchCV(classifier.set_params(memory=str(tmp_path)), {"max_steps": [5, 6]}, cv=2)
    with config_context(enable_metadata_routing=True):
        search.fit(X, y, X_unlabeled=pool)
    assert search.best_estimator_.transformer_.n_pretraining_rows_ == len(pool)
    assert len(pretrainings) == 1


@pytest.mark.parametrize(
    "cls", [AMCLTransformer, DAETransformer, VIMETransformer, ContrastiveMixupTransformer]
)
def test_any_transformer_is_cloned_and_used(cls, brief, quick, X, y, pool):
    given = cls(**quick, passthrough=False)
    model = PretrainedClassifier(
        **brief | {"transformer": given, "max_steps": 40, "cv": 2, "learning_rate": 0.02}
    ).fit(X, y, X_unlabeled=pool[:200])
    assert type(model.transformer_) is cls
    assert not hasattr(given, "net_")
    assert model.score(X, y) > 0.9


def test_a_frozen_transformer_is_reused_and_never_altered(
    classifier, quick, X, y, pool, pretrainings
):
    fitted = MCLTransformer(**quick, passthrough=False).fit(pool)
    before = fitted.transform(X), fitted.get_params()
    classifier.set_params(transformer=FrozenEstimator(fitted), max_time=1000)
    clone(classifier).fit(X[X.columns[::-1]], y, X_unlabeled=pool).predict(X)
    np.testing.assert_array_equal(fitted.transform(X), before[0])
    assert fitted.get_params() == before[1]
    assert len(pretrainings) == 1


def test_a_frozen_transformer_that_saw_labels_warns(classifier, quick, X, y):
    classifier.set_params(
        transformer=FrozenEstimator(ContrastiveMixupTransformer(**quick).fit(X, y))
    )
    with pytest.warns(UserWarning, match="has seen labels"):
        classifier.fit(X, y)


def test_groups_are_held_out_whole(classifier, X, y, ensembles):
    groups = np.array(list("abcdefghij") * 6)
    classifier.set_params(cv="auto").fit(X, y, groups=groups)
    splits = ensembles[0].data.folds.splits
    assert len(splits) == 5
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


@pytest.mark.parametrize(("cv", "groups"), [("auto", np.arange(60) // 10), (KFold(6), None)])
def test_an_encoder_that_uses_labels_holds_out_the_same_blocks(
    hasty, hasty_mixup, X, y, cv, groups, monkeypatch
):
    folds, cross_fit = [], training_set.cross_fit

    def recorded(*args):
        folds.extend(np.bincount(test // 10, minlength=6) for test in args[4])
        return cross_fit(*args)

    monkeypatch.setattr(training_set, "cross_fit", recorded)
    model = PretrainedClassifier(
        **hasty | {"transformer": ContrastiveMixupTransformer(**hasty_mixup | {"cv": 3})}
    )
    model.set_params(cv=cv).fit(X, y, groups=groups)
    assert [set(fold) for fold in folds] == [{0, 10}] * 3


@pytest.mark.parametrize(
    ("cls", "message"), list(zip(CLASSES, ["memorises", "needs classes"], strict=True))
)
def test_mixup_is_refused_where_it_would_mislead(cls, message, X, y):
    with pytest.raises(ValueError, match=message):
        cls(transformer=ContrastiveMixupTransformer(cv=None)).fit(X, y)


def test_a_splitter_sees_labelled_rows_and_a_list_counts_all_rows(classifier, X, y, ensembles):
    target = np.where(np.arange(60) < 10, np.nan, y)
    classifier.set_params(cv=TimeSeriesSplit(2)).fit(X, target)
    classifier.set_params(cv=[(np.arange(40), np.arange(40, 60))]).fit(X, target)
    classifier.set_params(cv=PredefinedSplit([-1] * 40 + [0] * 20)).fit(X, target)
    by_splitter, by_list, predefined = (each.data.folds.splits[-1] for each in ensembles)
    np.testing.assert_array_equal(predefined[1], by_list[1])
    np.testing.assert_array_equal(by_splitter[1], np.arange(34, 50))
    np.testing.assert_array_equal(by_list[0], np.arange(30))
    np.testing.assert_array_equal(by_list[1], np.arange(30, 50))


def test_validation_rows_judge_but_do_not_train(able, X, y, pool, ensembles):
    truth = (pool["job"] == "pilot").to_numpy().astype(int)
    model = PretrainedClassifier(**able | {"max_steps": 60})
    trusting = model.fit(X, y, X_val=pool, y_val=truth).predict_proba(X).max(axis=1).mean()
    noise = np.random.default_rng(0).permutation(truth)
    doubting = model.fit(X, y, X_val=pool, y_val=noise).predict_proba(X).max(axis=1).mean()
    assert trusting > 0.95
    assert doubting < 0.75
    assert ensembles[0].data.folds.n_train == model.transformer_.n_pretraining_rows_ == len(X)


def test_max_time_is_shared_between_the_stages(classifier, X, y, pool, now):
    classifier.set_params(
        cv="auto", transformer__max_steps=10**6, max_steps=10**6, teachers="auto", max_time=10
    )
    classifier.fit(X, y, X_unlabeled=pool)
    assert 9 < now[0] <= 10
    assert min(classifier.n_steps_, classifier.transformer_.n_steps_) > 20


def test_a_hopeless_max_time_still_gives_the_linear_model(model, X, y):
    with pytest.warns(ConvergenceWarning, match="only 1 steps"):
        model.set_params(teachers="auto", max_steps=20, cv="auto", max_time=1e-6).fit(X, y)
    assert list(model.teacher_weights_.index) == ["linear"]
    assert model.score(X, y) > 0.9


def test_only_the_network_is_kept(model, X, y, pool):
    model.set_params(max_steps=20, transformer__max_steps=5)  # fewer steps would read fewer rows
    pool = pd.concat([pool] * 4)
    small = len(pickle.dumps(model.set_params(teachers="auto", cv=2).fit(X, y, X_unlabeled=pool)))
    model.fit(pd.concat([X] * 5), np.tile(y, 5), X_unlabeled=pd.concat([pool] * 3))
    assert len(pickle.dumps(model)) < 1.02 * small + 240 * 12 * 8  # and the held-out record


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"transformer": "mcl"}, {}, "one of this library's transformers"),
        ({"teachers": ["svm"]}, {}, "'teachers' parameter"),
        ({"cv": [([0], [99])]}, {}, "a row that X does not have"),
        ({}, {"sample_weight": -np.ones(60)}, "at least 0"),
        ({}, {"groups": [1, 2]}, "groups has the shape"),
        ({}, {"groups": np.ones(60)}, "groups has one value"),
        ({}, {"y_val": [1]}, "go together"),
        ({}, {"y": np.full(60, np.nan)}, "all of y is missing"),
    ],
)
def test_bad_input_is_named(model, X, y, parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, **{"y": y} | arguments)


@pytest.mark.parametrize("cls", CLASSES)
def test_every_parameter_is_checked_and_documented(cls):
    for name in cls().get_params():
        assert name in HELD_OUT_RULES | cls.own_rules or name == "transformer"
        assert f"\n{name} : " in cls.__doc__
