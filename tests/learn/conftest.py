from types import SimpleNamespace

import numpy as np
import pytest

from tabular_pretrain.learn.folds import Folds
from tabular_pretrain.learn.training_set import FeatureRows, TrainingSet
from tabular_pretrain.pretrain.layers.inputs import InputEncoding
from tabular_pretrain.tables.layout import Layout


@pytest.fixture
def training_set():
    """Without a network: the columns stand in for every block of features."""

    def make(X, target, pool=None, cv=5, **settings):
        X, pool = (np.asarray(each, np.float32) for each in (X, X[:0] if pool is None else pool))
        every = np.ones(X.shape[1], bool)
        views = SimpleNamespace(
            inputs=InputEncoding(np.r_[X, pool], Layout.of_numbers(X.shape[1]), "auto"),
            features_of=np.copy,
            text_reader=None,
            is_last_layer=every,
        )
        folds = Folds.random(cv, target, seed=0, **settings)
        return TrainingSet(FeatureRows(X, views), target, folds, FeatureRows(pool, views), seed=0)

    return make
