"""Deciding what a column is."""

import re
import warnings
from enum import Enum

import numpy as np
import pandas as pd

from .cells import distinct, has_number_dtype, is_date, is_missing_mark, is_number, parse_number

MAX_LEVELS = 100  # one-hot units for one column
_MIN_ROWS_FOR_IDENTIFIER = 20
_LIKE_A_TIME = re.compile(
    r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b.*|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}\b.*"
    r"|(\d+ days?,? )?\d+:\d\d.*",
    re.IGNORECASE,
)


class Kind(Enum):
    NUMBER = "number"
    COMMA_NUMBER = "comma_number"  # text with decimal commas
    DATE = "date"
    CATEGORY = "category"
    MANY_LEVELS = "many_levels"
    UNUSED = "unused"  # constant, empty, or an identifier


def kind_of(column: pd.Series, is_declared_category: bool = False) -> Kind:
    if column.dtype == object:
        column = column.infer_objects()
    if has_number_dtype(column) and not is_declared_category:
        is_constant = column.isna().all() or (column.notna().all() and column.min() == column.max())
        return Kind.UNUSED if is_constant else Kind.NUMBER
    if column.dtype.kind == "M" and not is_declared_category:
        return Kind.DATE if column.nunique(dropna=False) > 1 else Kind.UNUSED

    positions, texts = distinct(column)
    n_missing = int((positions < 0).sum())
    if len(texts) + bool(n_missing) < 2:
        return Kind.UNUSED
    if not is_declared_category:
        present = [text for text in texts if not is_missing_mark(text)]
        if present and all(map(is_date, present)):
            return Kind.DATE
        if present and not _holds_codes(column, texts) and (kind := _number_kind(column, present)):
            return kind
        _warn_of_unread_values(column, present)
        n_present = len(column) - n_missing
        if n_present >= _MIN_ROWS_FOR_IDENTIFIER and len(texts) > 0.95 * n_present:
            return Kind.UNUSED
    return Kind.MANY_LEVELS if len(texts) > MAX_LEVELS else Kind.CATEGORY


def _warn_of_unread_values(column: pd.Series, texts: list[str]) -> None:
    """Text that a person would not call a category must not become one in silence."""
    sample = [text.strip() for text in texts[:200]]
    if len(sample) < 20 or isinstance(column.dtype, pd.CategoricalDtype):
        return
    strays = [text for text in sample if not (is_number(text, ".") or is_number(text, ","))]
    if 0 < len(strays) <= 0.1 * len(sample):
        found, remedy = f"numbers, but also {strays[:3]}", "pandas.to_numeric(errors='coerce')"
    elif sum(bool(_LIKE_A_TIME.fullmatch(text)) for text in sample) >= 0.9 * len(sample):
        found, remedy = f"times like {sample[0]!r}", "pandas.to_datetime or to_timedelta"
    else:
        return
    warnings.warn(
        f"Column {column.name!r} holds {found}, and is read as plain text. Convert it with "
        f"{remedy}, or list it in categorical_features.",
        stacklevel=2,
    )


def _holds_codes(column: pd.Series, texts: list[str]) -> bool:
    """Whether digits were made text on purpose: pandas would have read them as integers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not isinstance(column.iloc[np.argmax(column.notna().to_numpy())], str):
        return False
    return all(text.isdigit() for text in texts) and (
        len(texts) <= MAX_LEVELS or any(re.match(r"0\d", text) for text in texts)
    )


def _number_kind(column: pd.Series, texts: list[str]) -> Kind | None:
    with_point, with_comma = (all(is_number(text, mark) for text in texts) for mark in ".,")
    if with_point and with_comma and any("," in text for text in texts):
        # Thousands and thousandths differ by one factor, which scaling removes, unless some
        # numbers go without a comma.
        plain = [text for text in texts if "," not in text and parse_number(text, ".")]
        if any(abs(parse_number(text, ".")) >= 1000 for text in plain):
            return Kind.COMMA_NUMBER  # thousands would have had their comma
        if plain:
            raise ValueError(
                f"Column {column.name!r} holds {next(t for t in texts if ',' in t)!r}, where the "
                "comma may mark thousands or decimals. Read the file with thousands=',' or "
                "decimal=',' in pandas.read_csv, or list the column in categorical_features."
            )
    if with_point or with_comma:
        return Kind.NUMBER if with_point else Kind.COMMA_NUMBER
    if len(texts) > MAX_LEVELS:
        for mark in ".,":
            strays = [text for text in texts if not is_number(text, mark)]
            if len(strays) <= 0.02 * len(texts):
                raise ValueError(
                    f"Column {column.name!r} holds numbers, but also {strays[:3]}. Convert it with "
                    "pandas.to_numeric(errors='coerce'), or list it in categorical_features."
                )
    return None
