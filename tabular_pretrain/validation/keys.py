"""Hashes by which cells and rows are known again, even after a trip through a CSV file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.util import hash_array

_WORDS = {"true": "1", "false": "0", "": "nan"}
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no cell's hash is lost


def _number_keys(values: np.ndarray) -> np.ndarray:
    """Text may change a fraction's last digit, so only whole numbers are taken exactly."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(values % 1 == 0, values, values.astype(np.float32))
    return hash_array(np.where(np.isnan(rounded), np.nan, rounded + 0.0), categorize=False)


def _time_keys(times: pd.Series) -> np.ndarray:
    times = times.dt.tz_convert(None) if times.dt.tz else times
    return _number_keys((times.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _text_keys(texts: list[str]) -> np.ndarray:
    cells = pd.Series([_WORDS.get(text.lower(), text) for text in texts], dtype=object)
    encoded = np.array([text.encode(errors="replace") for text in cells], object)
    keys = hash_array(encoded, categorize=False)
    cells = cells.where(cells.map(str.isascii), "?")
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
    is_number = ~np.isnan(numbers) | (cells == "nan").to_numpy()
    keys[is_number] = _number_keys(numbers[is_number])
    dated = cells[cells.str.match(r"\d{4}-\d\d-\d\d")]
    times = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True).dropna()
    keys[times.index] = _time_keys(times)
    return keys


def cell_keys(cells: pd.Series) -> np.ndarray:
    """The same for 1, 1.0, "1" and True, for a date and its ISO text, and for all gaps."""
    if cells.dtype.kind in "biuf":
        return _number_keys(cells.to_numpy(np.float64, na_value=np.nan))
    if isinstance(cells.dtype, pd.DatetimeTZDtype | np.dtypes.DateTime64DType):
        return _time_keys(cells)
    try:
        codes, levels = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists and the like
        codes, levels = pd.factorize(cells.astype(object).map(str, na_action="ignore"))
    return _text_keys([*map(str, levels), "nan"])[codes]


def level_keys(column: str, cells: pd.Series) -> np.ndarray:
    """Of cells together with their column's name."""
    name = np.array([column.encode(errors="replace")], object)
    return hash_array(name) * _MIXER + cell_keys(cells)


def row_keys(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    keys = np.zeros(len(frame), np.uint64)
    for name in columns:
        keys = keys * _MIXER + cell_keys(frame[name])
    return keys


def gap_shares(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """For each row, the share of these cells that are missing."""
    return frame.isna()[list(columns)].to_numpy().mean(axis=1)
