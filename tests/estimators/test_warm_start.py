import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    load,
)

pytestmark = pytest.mark.usefixtures("short_searches", "small_parts")


@pytest.mark.parametrize("cls", [PretrainedClassifier, PretrainedRegressor])
def test_a_refit_keeps_the_encoder_and_nothing_else(cls, hasty, X, y, pool, pretrainings, tmp_path):
    pool = pool[:200]
    model = cls(**hasty, warm_start=True).fit(X[:30], 1 - y[:30], X_unlabeled=pool)
    frozen = cls(**hasty | {"transformer": FrozenEstimator(model.transformer_)})
    expected = frozen.fit(X, y, X_unlabeled=pool).predict(pool)
    model.save(tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        each.fit(X[X.columns[::-1]], y, X_unlabeled=pool)
        np.testing.assert_array_equal(each.predict(pool), expected)
    assert len(pretrainings) == 1
    clone(model).fit(X, y)
    model.set_params(warm_start=False).fit(X, y)
    assert len(pretrainings) == 3


def test_a_refit_takes_fewer_automatic_steps_and_new_classes(brief, X, y):
    model = PretrainedClassifier(**brief, warm_start=True).fit(X, y)
    model.set_params(max_steps="auto", batch_size=8).fit(X[:12], X["job"][:12])
    assert model.n_steps_ == 10  # a sixth of the usual 60
    assert model.classes_.tolist() == ["cook", "nurse", "pilot"]


@pytest.mark.parametrize("is_inside", [False, True])
def test_contrastive_mixup_keeps_only_its_pretraining(
    hasty, hasty_mixup, X, y, pool, pretrainings, is_inside
):
    model, pool = ContrastiveMixupClassifier(**hasty_mixup), pool[:200]
    if is_inside:
        model = PretrainedClassifier(
            **hasty | {"transformer": ContrastiveMixupTransformer(**hasty_mixup)}
        )
    expected = model.fit(X, y, X_unlabeled=pool).predict_proba(pool)
    model.fit(X, X["job"], X_unlabeled=pool).set_params(warm_start=True)
    np.testing.assert_array_equal(model.fit(X, y, X_unlabeled=pool).predict_proba(pool), expected)
    assert len(pretrainings) == 2


def table(n_rows, rng):
    return pd.DataFrame({"a": rng.normal(size=n_rows), "shop": rng.choice(list("pq"), n_rows)})


@pytest.mark.parametrize("is_mixup", [False, True])
@pytest.mark.parametrize("first", [{"a": np.nan}, {"shop": "p"}])
def test_an_encoder_that_would_lose_a_column_is_pretrained_again(
    hasty, hasty_mixup, rng, is_mixup, first
):
    X = table(80, rng)
    y = X["a"] > 0
    model = ContrastiveMixupClassifier(**hasty_mixup) if is_mixup else PretrainedClassifier(**hasty)
    cold = clone(model).fit(X, y).predict_proba(X)
    model.set_params(warm_start=True).fit(X.assign(**first), y)
    with pytest.warns(UserWarning, match=f"{next(iter(first))}'] now hold.*pretrains again"):
        np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), cold)


def test_a_frozen_encoder_that_loses_a_column_draws_a_warning(hasty, quick, rng):
    X = table(80, rng)
    frozen = FrozenEstimator(MCLTransformer(**quick).fit(X.assign(a=1)))
    with pytest.warns(UserWarning, match="'a'] hold values in X that the frozen"):
        PretrainedClassifier(**hasty | {"transformer": frozen}).fit(X, X["a"] > 0)


def test_what_the_kept_encoder_cannot_serve_is_refused(hasty, quick, X, y):
    model = PretrainedClassifier(**hasty, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=r"never seen the columns \['height'\]"):
        model.fit(X.assign(height=X["age"]), y)
    with pytest.raises(ValueError, match="lacks columns"):
        model.fit(X.drop(columns="age"), y)
    mixup = ContrastiveMixupClassifier(**quick, cv=None, passthrough=False, warm_start=True)
    with pytest.raises(ValueError, match="passthrough='auto'"):
        mixup.fit(X, y).fit(X, y)
