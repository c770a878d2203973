"""Reading the cells of one column as numbers, times or levels, whatever its dtype."""

import datetime
import re
import unicodedata
import warnings
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_MISSING_MARK = re.compile(
    r"|[?-]|n/?a|nan|nat|<na>|none|null|unknown|missing|0000-00-00.*|#(n/a|div/0!|value!|ref!|num!)"
)
_UNITS = re.compile(r"^[A-Z]{3} | [A-Z]{3}$|[\s%$£¥\u20a0-\u20c0]")  # the range: currency signs
_NEGATIVE = re.compile(r"\((.+)\)|\u2212(.+)|(.+)-")
_NUMBER_STYLES = {
    ".": re.compile(r"[+-]?((\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"),
    ",": re.compile(r"[+-]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?"),
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?|\d{8}T\d{6}.*")
_SCALARS = (str, bytes, Number, np.generic, datetime.date, datetime.time, datetime.timedelta)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's position in the column's distinct values as text; -1 where missing."""
    try:
        positions, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        cell = next(cell for cell in column.dropna() if not isinstance(cell, _SCALARS))
        raise TypeError(
            f"Column {column.name!r} holds {cell!r}, but each cell of a table argument must be "
            "a string, a date or a number."
        ) from None
    return positions, [_as_text(value) for value in values.tolist()]


def _as_text(value: Any) -> str:
    # A missing value turns a column of codes into floats: 10.0 must stay the level 10.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def is_missing_mark(text: str) -> bool:
    return _MISSING_MARK.fullmatch(text.strip().lower()) is not None


def has_number_dtype(column: pd.Series) -> bool:
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: column {column.name!r} is {column.dtype}.")
    return types.is_numeric_dtype(column) or column.dtype.kind == "m"


def _bare(text: str) -> str:
    bare = _UNITS.sub("", unicodedata.normalize("NFKC", text).strip()).lower()
    if negative := _NEGATIVE.fullmatch(bare):
        return "-" + "".join(negative.groups(""))
    return {"true": "1", "false": "0"}.get(bare, bare)


def is_number(text: str, decimal: str) -> bool:
    return _NUMBER_STYLES[decimal].fullmatch(_bare(text)) is not None


def parse_number(text: str, decimal: str) -> float:
    thousands = "," if decimal == "." else "."
    return float(_bare(text).replace(thousands, "").replace(decimal, "."))


def is_date(text: str) -> bool:
    """Whether this is an ISO 8601 date, the one spelling that cannot swap day and month."""
    return _ISO_DATE.fullmatch(text.strip()) is not None


def _read_text(column: pd.Series, parse: Callable[[list[str]], Any]) -> np.ndarray:
    positions, texts = distinct(column)
    present = [position for position, text in enumerate(texts) if not is_missing_mark(text)]
    values = np.full(len(texts) + 1, np.nan)  # the last is for position -1
    values[present] = parse([texts[position] for position in present])
    return values[positions]


def read_numbers(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """Return the column as float64, with NaN for what is missing or infinite."""

    def parse(texts: list[str]) -> list[float]:
        for text in texts:
            if not is_number(text, decimal):
                raise ValueError(
                    f"Column {column.name!r} was read as numbers in fit, but holds {text!r}."
                )
        return [parse_number(text, decimal) for text in texts]

    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if has_number_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _read_text(column, parse)
    if np.isinf(values).any():
        warnings.warn(f"Column {column.name!r} holds infinity, read as missing.", stacklevel=2)
        values = np.where(np.isinf(values), np.nan, values)
    return values


def read_days(column: pd.Series) -> np.ndarray:
    """Return a column of dates as days since 1970 in UTC, with NaN for what is missing."""

    def parse(dates: Any) -> np.ndarray:
        times = pd.to_datetime(pd.Series(dates), format="ISO8601", utc=True, errors="coerce")
        if (unread := times.isna() & pd.notna(dates)).any():
            raise ValueError(
                f"Column {column.name!r} is read as dates, but holds "
                f"{pd.Series(dates)[unread].iloc[0]!r}. Convert it with pandas.to_datetime."
            )
        return (times.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(
            1, "D"
        )

    if column.dtype.kind == "M":
        return parse(column)
    return _read_text(column, lambda texts: parse([text.strip() for text in texts]))
