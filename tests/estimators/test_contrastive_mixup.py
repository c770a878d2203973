"""Contrastive Mixup's transformer, and what its classifier shares with it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from torch import nn

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    MCLTransformer,
    split_unlabeled,
)
from tabular_pretrain.pretrain.mixup import align_embedding
from tests.estimators.distinct_checks import OF_SHARED_CODE, with_distinct_checks

pytestmark = pytest.mark.usefixtures("short_searches", "small_parts")

CLASSES = [ContrastiveMixupTransformer, ContrastiveMixupClassifier]
TINY = {"max_steps": 2, "pretraining_steps": 1, "n_propagations": 1, "hidden_layer_sizes": (16, 8)}
# With folds, fit_transform differs from transform on purpose.
CROSS_FITTED = ["check_transformer_general", "check_transformer_data_not_an_array"]


@pytest.fixture(params=CLASSES)
def estimator(request, hasty_mixup):
    return request.param(**hasty_mixup)


def output(estimator):
    return getattr(estimator, "predict_proba", None) or estimator.transform


@with_distinct_checks(*[cls(**TINY, cv=2) for cls in CLASSES], left_out=CROSS_FITTED)
def test_estimator_checks(estimator, check):
    if check.func.__name__ in OF_SHARED_CODE:
        estimator = clone(estimator).set_params(cv=None)
    check(estimator)


@pytest.mark.parametrize("name", CROSS_FITTED)
def test_without_folds_fit_transform_is_fit_and_transform(name):
    check = getattr(estimator_checks, name)
    check("ContrastiveMixupTransformer", ContrastiveMixupTransformer(**TINY, cv=None))


@pytest.mark.parametrize("n_pool", [0, 1000])
def test_a_head_is_not_fooled_by_memorised_noise(n_pool):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 10)), rng.integers(2, size=2000)

    def loss(cv):
        mixup = ContrastiveMixupTransformer(
            cv=cv, passthrough=False, hidden_layer_sizes=(64, 64), mask_probability=0
        ).set_params(
            max_steps=200, learning_rate=0.01, pretraining_steps=0, batch_size=128, random_state=0
        )
        pipe = make_pipeline(mixup, LogisticRegression(C=0.1))
        pipe.fit(X[:120], y[:120], contrastivemixuptransformer__X_unlabeled=X[120 : 120 + n_pool])
        return log_loss(y[1200:], pipe.predict_proba(X[1200:]))

    assert loss(cv=2) < 0.8
    assert loss(cv=None) > 1.1


def test_fit_transform_fits_the_same_model_and_differs_only_in_the_embedding(
    X, y, pool, hasty_mixup
):
    mixup = ContrastiveMixupTransformer(**hasty_mixup).set_output(transform="pandas")
    cross_fitted = mixup.fit_transform(X, y, X_unlabeled=pool)
    plain = clone(mixup).fit(X, y, X_unlabeled=pool).transform(X)
    pd.testing.assert_frame_equal(mixup.transform(X), plain)
    assert list(plain.columns[(plain != cross_fitted).any()]) == [
        f"supervised{i}" for i in range(8)
    ]


def test_aligning_an_embedding_undoes_a_change_of_coordinates(rows):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    target = 3 * rows @ rotation + 1
    np.testing.assert_allclose(
        align_embedding(rows[:9], rows[9:], target[9:]), target[:9], atol=0.1
    )


def test_pseudo_labels_are_indexed_like_the_pool(estimator, X, pool):
    pool = pool.set_axis([f"row{i}" for i in range(600)])
    estimator.set_params(max_steps=40, hidden_layer_sizes=(32,), pretraining_steps=5, cv=None)
    estimator.set_params(n_propagations=3).fit(X, X["job"], X_unlabeled=pool)
    assert estimator.pseudo_labels_.index.equals(pool.index)
    assert estimator.pseudo_label_confidence_.index.equals(pool.index)
    assert estimator.pseudo_label_confidence_.between(0, 1).all()
    assert (estimator.pseudo_labels_ == pool["job"]).mean() > 0.9


def test_a_row_that_is_connected_to_no_label_has_no_pseudo_label(estimator, X, y, pool):
    estimator.set_params(n_neighbors=1).fit(X, y, X_unlabeled=pool)
    is_isolated = estimator.pseudo_labels_.isna()
    assert 0 < is_isolated.sum() < 600
    assert (estimator.pseudo_label_confidence_[is_isolated] == 0).all()


@pytest.mark.parametrize(
    ("cls", "every"),
    [*zip(CLASSES, [2, 10], strict=True), (MCLTransformer, 2), (MCLTransformer, 10)],
)
def test_missing_labels_give_exactly_the_model_of_the_split(cls, pool, quick, hasty_mixup, every):
    settings = quick if cls is MCLTransformer else hasty_mixup
    y = (pool["age"] > 40).where(pool.index % every == 0)
    direct = cls(**settings).fit(pool, y)
    X, labels, rest = split_unlabeled(pool, y)
    split = cls(**settings).fit(X, labels, X_unlabeled=rest)
    np.testing.assert_array_equal(output(direct)(pool), output(split)(pool))
    if cls is not MCLTransformer:
        pd.testing.assert_series_equal(direct.pseudo_labels_, split.pseudo_labels_)
        assert direct.classes_.dtype == bool


def test_fit_transform_returns_rows_without_a_label_in_their_places(X, y, pool, hasty_mixup):
    mixup, is_missing = ContrastiveMixupTransformer(**hasty_mixup), np.arange(60) % 3 == 0
    features = mixup.fit_transform(X, np.where(is_missing, np.nan, y), X_unlabeled=pool)
    np.testing.assert_allclose(features[is_missing], mixup.transform(X)[is_missing], atol=1e-6)
    assert list(mixup.pseudo_labels_.index) == [*X.index[is_missing], *pool.index]


@pytest.mark.parametrize("y", [[-1, 1], ["a"] * 9 + ["b"], [0] * 5 + [1] * 4 + [2]], ids=str)
def test_a_class_of_one_row_fits(estimator, X, pool, y):
    pipe = (
        estimator
        if hasattr(estimator, "predict")
        else make_pipeline(estimator, LogisticRegression())
    )
    assert set(pipe.fit(X[: len(y)], y).predict(pool)) <= set(y)
    assert list(estimator.classes_) == sorted(set(y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 60), "continuous.*PretrainedRegressor"),
        (np.arange(60) * 1000, "continuous.*PretrainedRegressor"),
        ([str(i / 7) for i in range(60)], "continuous"),
        (["a"] * 60, "1 class"),
        ([None] * 60, "all of y is missing"),
        (["a", 1] * 30, "mixes labels"),
    ],
)
def test_unusable_labels_are_refused(estimator, X, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


def test_a_mixup_layer_that_does_not_exist_is_refused_before_training(estimator, X, y, capsys):
    with pytest.raises(ValueError, match="mixup_layer is 3, but the encoder has 2 layers"):
        estimator.set_params(mixup_layer=3, verbose=1).fit(X, y)
    assert not capsys.readouterr().err


def test_settings_change_the_result(estimator, X, y, pool):
    pool = pool[:100]

    def result(**setting):
        changed = clone(estimator).set_params(**{"cv": None} | setting)
        if hasattr(changed, "transform"):
            return changed.fit_transform(X, y, X_unlabeled=pool)
        return changed.fit(X, y, X_unlabeled=pool).predict_proba(X)

    default = result()
    for setting in [
        {"encoder": nn.LazyLinear(4)},
        {"category_embeddings": False},
        {"pretraining_steps": 0},
        {"passthrough": True},
        {"cv": 2},
    ]:
        assert not np.array_equal(result(**setting), default), setting


def test_a_cached_search_pretrains_once_and_changes_no_score(
    X, y, pool, hasty_mixup, tmp_path, pretrainings
):
    def scores(memory):
        model = ContrastiveMixupClassifier(**hasty_mixup, memory=memory).set_params(cv=None)
        search = GridSearchCV(
            model, {"mixup_alpha": [0.1, 0.5]}, scoring="neg_log_loss", cv=2, refit=False
        )
        return search.fit(X, y, X_unlabeled=pool).cv_results_["mean_test_score"]

    cached = scores(tmp_path)
    assert len(pretrainings) == 1
    np.testing.assert_array_equal(cached, scores(None))


def test_a_frozen_pretraining_is_the_start_and_stays_as_it_was(quick, X, y, pool, pretrainings):
    mcl = MCLTransformer(**quick).fit(pool)
    label_free = mcl.transform(X)
    mixup = ContrastiveMixupTransformer(
        **quick, cv=2, n_propagations=1, pretrained=FrozenEstimator(mcl), learning_rate=1e-9
    )
    mixup.fit_transform(X, y, X_unlabeled=pool)
    rows = mcl.preprocessor_.transform(X)
    np.testing.assert_allclose(mixup.net_.transform(rows), mcl.net_.transform(rows), atol=1e-5)
    mixup.set_params(learning_rate=0.1).fit(X, y, X_unlabeled=pool)
    np.testing.assert_array_equal(mcl.transform(X), label_free)
    assert len(pretrainings) == 1
    with pytest.raises(ValueError, match="columns that 'pretrained' was fitted on"):
        mixup.fit(X[["age"]], y)
    with pytest.raises(ValueError, match="must be a FrozenEstimator"):
        mixup.set_params(pretrained=mcl).fit(X, y)
