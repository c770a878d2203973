import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from tabular_pretrain import MCLTransformer, UnlabeledRows, split_unlabeled

TABLE = pd.DataFrame({"a": [1, 2, 3, 4]}, index=[9, 7, 7, 5])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (pd.Series([1, None, -1, 1]), pd.Series([1, -1, 1])),
        (pd.Series([1, None, 0, 1], dtype="Int64"), pd.Series([1, 0, 1])),
        (pd.Series([True, None, False, True]), pd.Series([True, False, True])),
        (pd.Series([True, pd.NA, False, True], dtype="boolean"), pd.Series([True, False, True])),
        (pd.Series([1.5, np.nan, 2, 3]), pd.Series([1.5, 2, 3])),
        (pd.Series(["a", np.nan, "b", "a"]), pd.Series(["a", "b", "a"])),
        (pd.Series(["a", " ", "b", "a"]), pd.Series(["a", "b", "a"])),
        (pd.Series([3, None, 4, 3], dtype="category"), pd.Series([3, 4, 3], dtype="category")),
    ],
)
def test_unlabelled_rows_become_the_pool_and_labels_get_their_dtype_back(y, expected):
    X, labels, pool = split_unlabeled(TABLE, y.set_axis(TABLE.index))
    pd.testing.assert_series_equal(labels, expected.set_axis([9, 7, 5]))
    pd.testing.assert_frame_equal(X, TABLE.iloc[[0, 2, 3]])
    pd.testing.assert_frame_equal(pool, TABLE.iloc[[1]])


@pytest.mark.parametrize(
    "y", [[0, -1, 1, None], np.array([0, -1, 1, -1]), np.array(["0", "-1", "1", "-1"])]
)
def test_minus_one_is_missing_when_asked(y):
    X, labels, pool = split_unlabeled(TABLE.to_numpy(), y, unlabeled=-1)
    assert (X.tolist(), pool.tolist()) == ([[1], [3]], [[2], [4]])
    assert [str(label) for label in labels] == ["0", "1"]


def test_nan_in_a_list_of_strings_is_missing():
    assert split_unlabeled(TABLE, ["a", np.nan, "b", "a"])[1].tolist() == ["a", "b", "a"]


def test_whole_floats_without_missing_labels_stay_floats():
    _, y, pool = split_unlabeled(TABLE, np.array([1.0, 2, 3, 4]))
    assert (y.dtype, len(pool)) == (np.float64, 0)


def test_polars_stays_polars():
    X, y, pool = split_unlabeled(pl.from_pandas(TABLE), pl.Series([1, None, 0, 1]))
    assert (X["a"].to_list(), y.tolist(), pool["a"].to_list()) == ([1, 3, 4], [1, 0, 1], [2])


@pytest.mark.parametrize(
    ("y", "message"),
    [([None] * 4, "None of the 4 rows"), ([1, 0], "2 labels, but X has 4 rows.*NaN where")],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        split_unlabeled(TABLE, y)


@pytest.mark.parametrize(
    "step", [StandardScaler(), SimpleImputer(), make_column_transformer((StandardScaler(), [0]))]
)
@pytest.mark.parametrize("is_on_disk", [False, True])
def test_an_earlier_step_that_is_given_the_wrapper_names_the_remedy(step, is_on_disk, rows, quick):
    pool = UnlabeledRows("pool.parquet" if is_on_disk else rows)
    with config_context(enable_metadata_routing=True):
        pipe = make_pipeline(step, MCLTransformer(**quick), transform_input=["X_unlabeled"])
        with pytest.raises(ValueError, match=r"transform_input.*without UnlabeledRows"):
            pipe.fit(rows[:20], X_unlabeled=pool)


def test_a_pool_that_missed_a_logarithm_is_refused(quick, X, pool):
    pipe = make_pipeline(FunctionTransformer(np.log), MCLTransformer(**quick))
    with pytest.raises(ValueError, match=r"(?s)X is transformed.*'age'.*transform_input"):
        pipe.fit(X[["age"]], mcltransformer__X_unlabeled=pool[["age"]])


def test_a_wrapped_pool_as_long_as_x_is_not_sliced(rows):
    class Noting(LogisticRegression):
        def fit(self, X, y, X_unlabeled):
            self.pool_ = X_unlabeled
            return super().fit(X, y)

    params = {"X_unlabeled": UnlabeledRows(rows)}
    result = cross_validate(Noting(), rows, rows[:, 0] > 0, params=params, return_estimator=True)
    assert {each.pool_.rows.shape for each in result["estimator"]} == {rows.shape}
