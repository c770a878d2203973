from types import SimpleNamespace

import numpy as np
import pytest

from tabular_pretrain.modules.inputs import InputEncoding
from tabular_pretrain.preprocessing.layout import Layout
from tabular_pretrain.teachers.rows import Rows
from tabular_pretrain.teachers.training_set import TrainingSet
from tabular_pretrain.validation.folds import Folds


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
        return TrainingSet(Rows(X, views), target, folds, Rows(pool, views), seed=0)

    return make
