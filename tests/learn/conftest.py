from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain.learn.folds import random_folds
from tabular_pretrain.learn.training_set import FeatureRows, TrainingSet
from tabular_pretrain.pretrain.layers.inputs import InputEncoding
from tabular_pretrain.tables.layout import Layout
from tabular_pretrain.tables.rows import Rows


@pytest.fixture
def training_set():
    """Return a function that makes a `TrainingSet` without a network, from arrays of numbers."""

    def make(X, target, pool=None, cv=5, **settings):
        X, pool = (np.asarray(each, np.float32) for each in (X, X[:0] if pool is None else pool))
        layout = Layout.of_numbers(X.shape[1])
        encoder = SimpleNamespace(
            features_of=np.copy,
            features=SimpleNamespace(kinds=["embedding"] * X.shape[1]),
            front_end=SimpleNamespace(layout=layout, text_reader=None, steps=[], drift=None),
            module=SimpleNamespace(inputs=InputEncoding(np.r_[X, pool], layout, "auto")),
        )
        labeled, pool = (
            FeatureRows.from_rows(Rows(pd.DataFrame(each), each, np.isnan(each)), encoder)
            for each in (X, pool)
        )
        return TrainingSet(labeled, pool, target, random_folds(cv, target, 0, **settings), seed=0)

    return make
