"""The front end as a ColumnTransformer, and the way of a row through a fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer

from tabular_pretrain import MCLTransformer, load
from tabular_pretrain.tables.cells.amounts import Amount

pytestmark = pytest.mark.usefixtures("short_searches")

FORMS = {
    "frame": lambda frame: frame,
    "array": lambda frame: frame.to_numpy(),
    "numbered": lambda frame: frame.set_axis(range(9, 9 + frame.shape[1]), axis=1),
    "polars": pl.from_pandas,
}


@pytest.fixture
def table(pool):
    days = pd.date_range("2020-01-13", periods=600).strftime("%d.%m.%Y")
    codes = [f"c{n % 150}" for n in range(600)]
    return pool.assign(fee=[f"{n},5 €" for n in range(600)], day=days, code=codes, one=1)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_preprocessor_is_a_column_transformer_that_gives_what_the_net_sees(
    form, table, quick, tmp_path
):
    X, few = form(table), form(table[:50])
    is_unknown = isinstance(X, pl.DataFrame) and not hasattr(X, "__dataframe__")
    if is_unknown and sklearn.__version__.startswith("1.6"):
        pytest.skip("this scikit-learn cannot select the columns of this polars")
    fitted = MCLTransformer(**quick).fit(X)
    fitted.save(tmp_path / "model")
    seen = fitted._front_end.read(X, "it").values
    for each in (fitted, load(tmp_path / "model")):
        assert type(each.preprocessor_) is ColumnTransformer
        np.testing.assert_array_equal(each.preprocessor_.transform(X), seen, strict=True)
        np.testing.assert_array_equal(clone(each.preprocessor_).fit(X).transform(X), seen)
        ages = clone(each.preprocessor_).fit_transform(few)[:, 0]
        assert np.quantile(ages, 0.5, method="lower") == 0
        assert not np.array_equal(ages, seen[:50, 0])


class Counting(TransformerMixin, BaseEstimator):
    seen = None

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        self.seen.extend(X.index)
        return X[["age"]] / 50


@pytest.mark.parametrize("n_pool", [600, 40])
def test_a_fit_encodes_each_row_once(kind, X, y, pool, n_pool, monkeypatch):
    monkeypatch.setattr(Counting, "seen", [])
    estimator = kind.make(preprocessor=Counting())
    estimator.fit(X, y, X_unlabeled=pool[:n_pool].set_axis(range(60, 60 + n_pool)))
    assert sorted(Counting.seen) == list(range(60 + n_pool))


def test_a_fit_parses_each_text_once(kind, X, y, monkeypatch):
    parsed, parse = [], Amount.figure
    monkeypatch.setattr(Amount, "figure", lambda *args: parsed.append(args) or parse(*args))
    kind.make().fit(X.assign(fee=[f"{n},5" for n in range(60)]), y)
    assert len(parsed) == 60


def test_fit_transform_goes_through_the_fit_of_a_subclass(X, quick):
    class Ages(MCLTransformer):
        def fit(self, X, y=None, X_unlabeled=None):
            return super().fit(X[["age"]])

    ages = Ages(**quick)
    ages.fit_transform(X)
    assert ages.n_features_in_ == 1
