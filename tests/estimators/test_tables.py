"""The same table in another form gives the same features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from tabular_pretrain import MCLTransformer

pytestmark = pytest.mark.usefixtures("short_searches")

FORMS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "pyarrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda frame: frame.astype({"job": "category", "city": "category"}),
    "object": lambda frame: frame.astype(object),
    "float": lambda frame: frame.astype({"age": float}),
    "array": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
    "polars": pl.from_pandas,
    "repeated index": lambda frame: frame.set_axis([7] * len(frame)),
}


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("n_pool", [200, 40])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_form_of_any_table_changes_nothing(X, pool, quick, form, n_pool):
    pool = pool[:n_pool]
    mcl = MCLTransformer(**quick | {"max_steps": 1})
    expected = mcl.fit_transform(X, X_unlabeled=pool)
    np.testing.assert_array_equal(mcl.transform(form(X)), expected)
    for labeled, unlabeled in [(form(X), form(pool)), (X, form(pool)), (form(X), pool)]:
        np.testing.assert_array_equal(mcl.fit_transform(labeled, X_unlabeled=unlabeled), expected)


@pytest.mark.parametrize("names", [list("abcd"), [3, 2, 1, 0], [("a", i) for i in range(4)]])
def test_columns_are_matched_by_name_and_extra_ones_ignored(X, pool, quick, names):
    expected = MCLTransformer(**quick).fit_transform(X, X_unlabeled=pool)
    X, pool = X.set_axis(names, axis=1), pool.set_axis(names, axis=1)
    shuffled = pd.concat([pool.iloc[:, ::-1], pd.Series(range(600), name="target")], axis=1)
    mcl = MCLTransformer(**quick).fit(X, X_unlabeled=shuffled)
    np.testing.assert_array_equal(mcl.transform(X.iloc[:, ::-1]), expected)


def test_missing_and_repeated_columns_are_named(X, pool, quick):
    mcl = MCLTransformer(**quick)
    with pytest.raises(ValueError, match=r"X_unlabeled lacks columns .*\['job'\].*label out"):
        mcl.fit(X, X_unlabeled=pool.drop(columns="job"))
    with pytest.raises(ValueError, match=r"X lacks columns .*\['age'\]"):
        mcl.fit(X).transform(X.drop(columns="age"))
    with pytest.raises(ValueError, match=r"more than one column named \['age'\]"):
        mcl.fit(X[["age", "age", "job"]])


def test_sparse_input_is_refused_by_name(quick):
    with pytest.raises(TypeError, match="Sparse data was passed for X"):
        MCLTransformer(**quick).fit(sparse.eye(5, format="csr"))


def test_unseen_levels_and_new_missing_values_give_finite_features(X, quick):
    row = pd.DataFrame({"age": [None], "job": ["poet"], "income": [1e300], "city": [np.nan]})
    assert np.isfinite(MCLTransformer(**quick).fit(X).transform(row)).all()


@pytest.mark.parametrize("column", ["age", "job"])
def test_one_column_is_enough(X, quick, column):
    assert MCLTransformer(**quick).fit_transform(X[[column]]).std(axis=0).max() > 0


def test_tables_are_not_altered(X, pool, quick):
    copies = X.copy(), pool.copy()
    MCLTransformer(**quick).fit_transform(X, X_unlabeled=pool)
    pd.testing.assert_frame_equal(X, copies[0])
    pd.testing.assert_frame_equal(pool, copies[1])
