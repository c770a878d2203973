"""What holds for any table."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabular_pretrain import MCLTransformer
from tabular_pretrain import io as saving

pytestmark = pytest.mark.usefixtures("short_searches")

CELLS = [
    ("float64", st.floats(allow_infinity=False)),
    ("int64", st.integers(-(2**63), 2**63 - 1)),
    ("bool", st.booleans()),
    ("object", st.none() | st.sampled_from(["red", "Red ", "é", "", "?", "x$"])),
    ("object", st.text("abcxyz é", max_size=8)),
    (
        "datetime64[ns]",
        st.none() | st.dates(pd.Timestamp(1900, 1, 1).date(), pd.Timestamp(2100, 1, 1).date()),
    ),
]
EQUIVALENT = {"float64": "Float64", "int64": "Int64", "bool": "boolean", "object": "category"}


@st.composite
def tables(draw):
    n_rows = draw(st.integers(4, 25))
    columns = {"position": pd.Series(range(n_rows))}  # so that there is something to learn from
    for number, (dtype, cells) in enumerate(draw(st.lists(st.sampled_from(CELLS), max_size=4))):
        values = draw(st.lists(cells, min_size=n_rows, max_size=n_rows))
        columns[f"c{number}"] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns)


@settings(max_examples=4)
@given(table=tables(), random=st.randoms(use_true_random=False))
def test_any_table(reader, table, random):
    y, original = np.arange(len(table)) % 2, table.copy(deep=True)
    retyped = table.astype({name: EQUIVALENT.get(str(table[name].dtype), object) for name in table})
    retyped.index = [random.randrange(5) for _ in y]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The embedding has collapsed")
        estimator = reader.make().fit(table, y)
        output = reader.output(estimator, table)
        np.testing.assert_array_equal(reader.fit_output(retyped, y), output)

    width = (2,) if hasattr(estimator, "predict_proba") else ()
    if hasattr(estimator, "transform"):
        width = estimator.get_feature_names_out().shape
    assert output.shape == (len(table), *width)
    assert np.isfinite(output).all()

    file = io.BytesIO()
    saving.write(estimator, file)
    loaded = saving.read(io.BytesIO(file.getvalue()), [], "it")
    reordered = retyped[random.sample(list(table), table.shape[1])]
    np.testing.assert_array_equal(reader.output(loaded, reordered), output)
    pd.testing.assert_frame_equal(table, original)


@pytest.mark.parametrize("others", [np.zeros(29), np.arange(29.0), np.linspace(1e307, 1.7e308, 29)])
def test_the_largest_floats_do_not_overflow(others, quick):
    table = pd.DataFrame({"height": np.r_[-np.finfo(float).max, others], "n": range(30)})
    assert np.isfinite(MCLTransformer(**quick).fit_transform(table)).all()
