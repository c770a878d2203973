"""Hashes by which cells, rows and whole tables are recognised."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import joblib
import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

# A CSV file turns bools and missing values into these words.
_WORDS = {"true": 1.0, "false": 0.0, "": np.nan, "nan": np.nan}
_LEADS_A_NUMBER = re.compile(r"[-+]?(\.?\d|inf)")
_EPOCH = datetime.fromtimestamp(0, UTC)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no cell's hash is lost


def _number_hashes(values: np.ndarray) -> np.ndarray:
    """Hash whole numbers exactly, and fractions as float32, since text may alter a last digit."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(values % 1 == 0, values, values.astype(np.float32))
    return hash_array(np.where(np.isnan(rounded), np.nan, rounded + 0.0), categorize=False)


def _time_hashes(times: pd.Series) -> np.ndarray:
    times = times.dt.tz_convert(None) if times.dt.tz else times
    since = times.to_numpy().astype("datetime64[us]") - np.datetime64(0, "us")
    return _number_hashes(since / np.timedelta64(1, "us"))


def _as_number(text: str) -> float | None:
    """Return the number that a text spells, or None. A time is its microseconds since 1970."""
    if not _LEADS_A_NUMBER.match(text):
        return _WORDS.get(text.lower())
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        time = datetime.fromisoformat(text)
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) / timedelta(microseconds=1)
    return None


def _text_hashes(texts: list[str]) -> np.ndarray:
    encoded = np.array([text.encode(errors="replace") for text in texts], object)
    numbers = [_as_number(text) for text in texts]
    is_text = [number is None for number in numbers]
    as_numbers = _number_hashes(np.array(numbers, np.float64))
    return np.where(is_text, hash_array(encoded, categorize=False), as_numbers)


def cell_hashes(cells: pd.Series) -> np.ndarray:
    """Return a uint64 for each cell, which does not depend on how its value is typed.

    It is the same for 1, 1.0, "1" and True, for a date and its ISO text, and for all missing
    values. Saved files hold these hashes, so they must never change.
    """
    if cells.dtype.kind in "biuf":
        return _number_hashes(cells.to_numpy(np.float64, na_value=np.nan))
    if isinstance(cells.dtype, pd.DatetimeTZDtype | np.dtypes.DateTime64DType):
        return _time_hashes(cells)
    try:
        codes, levels = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists and the like
        codes, levels = pd.factorize(cells.astype(object).map(str, na_action="ignore"))
    return _text_hashes([*map(str, levels), "nan"])[codes]


def level_hashes(column: str, cells: pd.Series) -> np.ndarray:
    """Return a uint64 for each cell, which also depends on the name of its column."""
    name = np.array([column.encode(errors="replace")], object)
    return hash_array(name) * _MIXER + cell_hashes(cells)


def row_hashes(rows: pd.DataFrame | np.ndarray) -> np.ndarray:
    """Return a uint64 for each row, which is the same for rows whose cells are the same.

    A row keeps its hash after a trip through a CSV file. `rows` may also be encoded ones.
    """
    hashes = np.zeros(len(rows), np.uint64)
    for _, cells in pd.DataFrame(rows).items():
        hashes = hashes * _MIXER + cell_hashes(cells)
    return hashes


def table_digest(*tables: pd.DataFrame | pd.Series) -> str:
    """Return a digest that changes with any cell, dtype or column name, but not with the index."""
    frames = map(pd.DataFrame, tables)
    return joblib.hash(
        [(repr([*x.dtypes.items()]), hash_pandas_object(x, index=False).to_numpy()) for x in frames]
    )
