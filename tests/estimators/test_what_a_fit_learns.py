"""Each stage of a fit does its job, so that breaking one shows in a predictor's answers."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

from tabular_pretrain import (
    LabelsUnlikePoolWarning,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
)


def test_the_default_fit_trusts_the_teachers_that_suit_the_table(rng):
    X = rng.normal(size=(1200, 8))
    y = X @ np.resize([1.0, -1], 8) + rng.normal(0, 0.1, 1200)
    model = PretrainedRegressor(random_state=0).fit(X[:100], y[:100], X_unlabeled=X[100:1000])
    assert model.teacher_weights_[["boosting", "forest"]].sum() < 0.1
    assert model.score(X[1000:], y[1000:]) > 0.98
    losses = model.transformer_.net_.history[:, "train_loss"]
    assert losses[-1] < losses[0]


@pytest.mark.usefixtures("short_searches_once")
def test_the_contrastive_loss_alone_finds_what_the_columns_share(rng):
    """Twenty columns repeat the class with noise, and eighty are only noise."""
    y = rng.integers(2, size=3000)
    X = rng.normal(size=(3000, 100))
    X[:, :20] += 1.5 * y[:, None]

    mcl = MCLTransformer(hidden_layer_sizes=(32, 4), max_steps=150, reconstruction_weight=0)
    mcl.set_params(numeric_encoding="standard", random_state=0)
    model = PretrainedClassifier(
        transformer=mcl, teachers=["linear"], max_steps=2, cv=2, random_state=0
    )
    pretrained = model.fit(X[:60], y[:60], X_unlabeled=X[60:]).transformer_
    is_embedding = [name.startswith("embedding") for name in pretrained.get_feature_names_out()]
    embedding = pretrained.transform(X)[:, is_embedding].astype(float)
    assert LinearRegression().fit(embedding, y).score(embedding, y) > 0.75


class Oracle(RegressorMixin, BaseEstimator):
    """A teacher that knows the shape of the rule everywhere, and learns only its scale."""

    def fit(self, X, y):
        self.line_ = np.polyfit(np.cos(2 * np.asarray(X)[:, 0]), y, 1)
        return self

    def predict(self, X):
        return np.polyval(self.line_, np.cos(2 * np.asarray(X)[:, 0]))


def test_the_student_learns_the_teachers_answers_where_only_the_pool_has_rows(able, rng):
    X, pool = rng.uniform(-1.5, 0, (60, 2)), rng.uniform(-1.5, 1.5, (1500, 2))
    model = PretrainedRegressor(**able | {"teachers": [Oracle()], "max_steps": 200})
    with pytest.warns(LabelsUnlikePoolWarning):
        model.fit(X, 3 * np.cos(2 * X[:, 0]) - 1, X_unlabeled=pool)
    assert model.score(pool, 3 * np.cos(2 * pool[:, 0]) - 1) > 0.9
