"""Deciding what a column is."""

import re
import warnings
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import distinct, has_number_dtype, is_missing_mark, is_number, parse_number, units_in
from .times import date_format, is_duration

MAX_LEVELS = 100  # one-hot units for one column
_MIN_ROWS_FOR_IDENTIFIER = 20
_LIKE_A_TIME = re.compile(
    r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b.*|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}\b.*"
    r"|.*\d:\d\d.*|\d+ ?h \d+ ?m.*",
    re.IGNORECASE,
)


class Kind(Enum):
    NUMBER = "number"
    DURATION = "duration"
    DATE = "date"
    CATEGORY = "category"
    MANY_LEVELS = "category with counts"
    CONSTANT = "constant"
    EMPTY = "all missing"
    IDENTIFIER = "nearly all values differ, as in an identifier or free text"


class Reading(NamedTuple):
    kind: Kind
    form: str = ""  # of text: its decimal mark, or its date format

    def __str__(self) -> str:
        form = {".": "from text", ",": "decimal comma"}.get(self.form, self.form)
        return f"{self.kind.value} ({form})" if form else self.kind.value


def reading_of(column: pd.Series, is_declared_category: bool = False) -> Reading:
    if column.dtype == object:
        column = column.infer_objects()
    is_missing = column.isna().to_numpy()
    if is_missing.all():
        return Reading(Kind.EMPTY)
    if (has_number_dtype(column) or column.dtype.kind == "M") and not is_declared_category:
        if not is_missing.any() and column.min() == column.max():
            return Reading(Kind.CONSTANT)
        return Reading({"M": Kind.DATE, "m": Kind.DURATION}.get(column.dtype.kind, Kind.NUMBER))

    texts = distinct(column)[1]
    if len(texts) + is_missing.any() < 2:
        return Reading(Kind.EMPTY if is_missing_mark(texts[0]) else Kind.CONSTANT)
    if not is_declared_category:
        present = [text.strip() for text in texts if not is_missing_mark(text)]
        if present and (reading := _values_in_text(column, texts, present)):
            return reading
        _warn_of_unread_values(column, present)
        n_present = len(column) - is_missing.sum()
        if n_present >= _MIN_ROWS_FOR_IDENTIFIER and len(texts) > 0.95 * n_present:
            return Reading(Kind.IDENTIFIER)
    return Reading(Kind.MANY_LEVELS if len(texts) > MAX_LEVELS else Kind.CATEGORY)


def missing_share(column: pd.Series, kind: Kind) -> float:
    """Among numbers and times, marks such as "?" count too. In a category only a blank does."""
    if column.dtype.kind == "f":
        return float(np.mean(~np.isfinite(column.to_numpy(np.float64, na_value=np.nan))))
    if column.dtype.kind in "biumM":
        return float(column.isna().mean())
    positions, texts = distinct(column)
    has_marks = kind in (Kind.NUMBER, Kind.DURATION, Kind.DATE, Kind.EMPTY)
    is_gap = [is_missing_mark(text) if has_marks else not text.strip() for text in texts]
    return float(np.array([*is_gap, True])[positions].mean())


def _values_in_text(column: pd.Series, texts: list[str], present: list[str]) -> Reading | None:
    if form := date_format(present, column.name):
        return Reading(Kind.DATE, form)
    if all(map(is_duration, present)):
        return Reading(Kind.DURATION)
    if _holds_codes(column, texts, present):
        return None
    if (decimal := _decimal_mark(column, present)) and len(units_in(present)) < 2:
        return Reading(Kind.NUMBER, decimal)
    return None


def _warn_of_unread_values(column: pd.Series, texts: list[str]) -> None:
    """Text that a person would not call a category must not become one in silence."""
    sample = [text.strip() for text in texts[:200]]
    if len(sample) < 20 or isinstance(column.dtype, pd.CategoricalDtype):
        return
    strays = [text for text in sample if not (is_number(text, ".") or is_number(text, ","))]
    if not strays and len(units := units_in(texts)) > 1:
        found, remedy = f"numbers beside {units[:3]}", "Series.str.extract"
    elif 0 < len(strays) <= 0.1 * len(sample):
        found, remedy = f"numbers, but also {strays[:3]}", "pandas.to_numeric(errors='coerce')"
    elif sum(bool(_LIKE_A_TIME.fullmatch(text)) for text in sample) >= 0.9 * len(sample):
        found, remedy = (
            f"times like {sample[0]!r} in a form that is not read",
            "pandas.to_datetime or to_timedelta",
        )
    else:
        return
    warnings.warn(
        f"Column {column.name!r} holds {found}, and is read as plain text. Convert it with "
        f"{remedy}, or list it in categorical_features.",
        stacklevel=2,
    )


def _holds_codes(column: pd.Series, texts: list[str], present: list[str]) -> bool:
    """Whether digits were made text on purpose: pandas would have read them as integers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not isinstance(column.iloc[np.argmax(column.notna().to_numpy())], str):
        return False
    if not all(text.isdigit() for text in present):
        return False
    has_no_marks = len(present) == len(texts) <= MAX_LEVELS
    return has_no_marks or any(re.match(r"0\d", text) for text in present)


def _refuse_doubtful_points(column: pd.Series, texts: list[str]) -> None:
    """As in "950" beside "1.200". A point after a 0, or a plain 1200, would settle it."""
    pointed = [text for text in texts if "." in text]
    plain = [abs(parse_number(text, ".")) for text in texts if "." not in text]
    is_decimal = any(abs(parse_number(text, ".")) < 1 for text in pointed)
    if pointed and not is_decimal and 100 <= max(plain, default=0) < 1000:
        raise ValueError(
            f"Column {column.name!r} holds {pointed[0]!r}, where the point may mark thousands or "
            "decimals. Read the file with thousands='.' in pandas.read_csv, or convert the column."
        )


def _decimal_mark(column: pd.Series, texts: list[str]) -> str | None:
    with_point, with_comma = (all(is_number(text, mark) for text in texts) for mark in ".,")
    if with_point and with_comma and any("," in text for text in texts):
        # Thousands and thousandths differ by one factor, which scaling removes, unless some
        # numbers go without a comma.
        plain = [text for text in texts if "," not in text and parse_number(text, ".")]
        if any(abs(parse_number(text, ".")) >= 1000 for text in plain):
            return ","  # thousands would have had their comma
        if plain:
            raise ValueError(
                f"Column {column.name!r} holds {next(t for t in texts if ',' in t)!r}, where the "
                "comma may mark thousands or decimals. Read the file with thousands=',' or "
                "decimal=',' in pandas.read_csv, or list the column in categorical_features."
            )
    if with_point and with_comma:
        _refuse_doubtful_points(column, texts)
    if with_point or with_comma:
        return "." if with_point else ","
    if len(texts) > MAX_LEVELS:
        for mark in ".,":
            strays = [text for text in texts if not is_number(text, mark)]
            if len(strays) <= 0.02 * len(texts):
                raise ValueError(
                    f"Column {column.name!r} holds numbers, but also {strays[:3]}. Convert it with "
                    "pandas.to_numeric(errors='coerce'), or list it in categorical_features."
                )
    return None
