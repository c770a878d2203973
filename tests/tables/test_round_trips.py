"""A row that has travelled gives the same answer, or a message that names its column."""

import datetime
import io
import json
import sqlite3
import warnings
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SECONDS = st.integers(-(10**9), 2 * 10**9)


def of(*options):
    return st.sampled_from(options)


# Cells, and whether the column is declared a category.
COLUMNS = {
    "count": (st.integers(0, 5000), False),
    "share": (st.none() | st.integers(0, 1000).map(lambda n: n / 1000), False),
    "flag": (st.none() | st.booleans(), False),
    "money": (st.integers(0, 10**6).map(lambda n: Decimal(n) / 100), False),
    "price": (st.integers(0, 9999).map(lambda n: f"{n / 100:.2f} €".replace(".", ",")), False),
    "zip": (st.none() | of("01234", "00501", "98101"), False),
    "country": (of("NA", "US", "é"), False),
    "moment": (st.none() | SECONDS.map(lambda n: pd.Timestamp(n, unit="s")), False),
    "zoned": (SECONDS.map(lambda n: pd.Timestamp(n, unit="s", tz="Asia/Tokyo")), False),
    "day": (st.dates(datetime.date(1950, 1, 1), datetime.date(2040, 1, 1)), False),
    "stay": (st.none() | st.integers(-(10**5), 10**6).map(lambda n: pd.Timedelta(n, "s")), False),
    "clock": (st.times().map(lambda time: time.strftime("%H:%M")), False),
    "dose": (of(0.1, 0.2, 1 / 3), True),
    "code": (st.none() | of(10, 20, 123456789), True),
    "member": (st.booleans(), True),
}


def through_sqlite(frame):
    frame = frame.map(lambda cell: str(cell) if isinstance(cell, Decimal) else cell)
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("t", connection, index=False)
        return pd.read_sql("select * from t", connection)


def as_csv(frame):
    return io.BytesIO(frame.assign(row=1).to_csv(index=False).encode())


TRIPS = {
    "json": lambda frame: pd.read_json(io.StringIO(frame.to_json(date_format="epoch"))),
    "iso json": lambda frame: pd.read_json(io.StringIO(frame.to_json(date_format="iso"))),
    "records": lambda frame: json.loads(frame.to_json(orient="records", date_format="iso")),
    "dicts": lambda frame: frame.to_dict("records"),
    "csv": lambda frame: pd.read_csv(as_csv(frame)),
    "pyarrow csv": lambda frame: pyarrow.csv.read_csv(as_csv(frame)).to_pandas(),
    "polars csv": lambda frame: pl.read_csv(as_csv(frame), try_parse_dates=True),
    "polars": pl.from_pandas,
    "sqlite": through_sqlite,
    "text": lambda frame: frame.astype(str),
    "float32": lambda frame: frame.astype(
        dict.fromkeys(frame.select_dtypes(["bool", float, int]), "float32")
    ),
}
# These have lost what it takes to read them.
MAY_BE_TOLD = {
    *(("json", name) for name in ("moment", "zoned", "day", "stay")),
    ("sqlite", "stay"),
    ("float32", "code"),
}


@pytest.mark.parametrize("name", COLUMNS)
@settings(max_examples=3)
@given(data=st.data())
def test_the_same_or_told(fit, name, data):
    cells, is_category = COLUMNS[name]
    values = data.draw(st.lists(cells, min_size=3, max_size=12).filter(lambda x: len(set(x)) > 1))
    table = pd.DataFrame({"c": values})
    fitted = fit(pd.concat([table] * 5), categories=["c"] if is_category else None)
    for trip, travel in TRIPS.items():
        for part in (slice(None), slice(1)):
            with warnings.catch_warnings(action="ignore"):
                served = travel(table[part])
            try:
                rows, message = fitted.front_end.read(served, "it").values, ""
            except (ValueError, UserWarning) as error:
                message = str(error)
            if message:
                assert message.startswith("Column 'c'"), trip
                assert (trip, name) in MAY_BE_TOLD, (trip, message)
            else:
                np.testing.assert_allclose(
                    rows, fitted.rows[: len(table)][part], atol=1e-4, err_msg=trip
                )
