"""A table that does not match the fit's gets an error that names the cause."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tabular_pretrain import MCLTransformer, PretrainedRegressor, split_unlabeled, take_rows

TABLE = pd.DataFrame({"age": np.arange(30) + 0.5, "net income": np.arange(30.0), "height": 1.5})


@pytest.mark.parametrize(
    ("mark", "decimal", "read_with"),
    [(";", ",", ","), (";", ".", ","), ("\t", ".", ","), ("|", ".", ";"), (",", ".", ";")],
)
def test_a_later_table_read_with_the_wrong_separator(fit, mark, decimal, read_with):
    text = TABLE.to_csv(sep=mark, decimal=decimal, index=False)
    wrong, advice = pd.read_csv(io.StringIO(text), sep=read_with), re.escape(f"sep={mark!r}")
    with pytest.raises(ValueError, match=f"rows of X_unlabeled are not split.*{advice}"):
        fit(TABLE, wrong)
    with pytest.raises(ValueError, match=f"rows of X are not split.*{advice}"):
        fit(TABLE)(wrong[:1])


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("age", "Age "),
        ("age", "\ufeffage"),
        ("net income", "net_income"),
        ("net income", "net incom"),
    ],
)
def test_a_column_that_is_nearly_there(fit, name, given):
    wrong, advice = TABLE.rename(columns={name: given}), re.escape(str({given: name}))
    with pytest.raises(ValueError, match=rf"X_unlabeled lacks .*rename\(columns={advice}\).$"):
        fit(TABLE, wrong)
    with pytest.raises(ValueError, match=f"X lacks .*{advice}"):
        fit(TABLE)(wrong)


@pytest.mark.parametrize("line", ["Report,,", "Report", "sep=,"])
def test_a_later_table_with_a_line_above_its_header(fit, line):
    wrong = pd.read_csv(io.StringIO(f"{line}\n{TABLE.to_csv(index=False)}"))
    with pytest.raises(ValueError, match=r"columns of X_unlabeled have no name.*skiprows="):
        fit(TABLE, wrong)
    with pytest.raises(ValueError, match=r"columns of X have no name.*skiprows="):
        fit(TABLE)(wrong)


def test_an_unrelated_column_is_not_suggested(fit):
    with pytest.raises(ValueError, match=r"at fit: \['age'\].$"):
        fit(TABLE)(TABLE.rename(columns={"age": "city"}))


def test_a_lazy_frame_is_to_be_collected(quick):
    lazy, model = pl.from_pandas(TABLE).lazy(), MCLTransformer(**quick).fit(TABLE)
    for call in (
        model.transform,
        model.fit,
        lambda pool: model.fit(TABLE, X_unlabeled=pool),
        lambda X: split_unlabeled(X, TABLE["age"]),
        lambda X: take_rows(X, [0]),
        lambda y: PretrainedRegressor().fit(TABLE, y.select("age")),
    ):
        with pytest.raises(TypeError, match=r"LazyFrame.*\.collect\(\)"):
            call(lazy)
