"""Recognising and encoding columns of dates, with or without a time of day."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, filterfalse

import numpy as np
import pandas as pd

from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation
from ..cells.times import (
    ISO,
    ISO_DATE,
    ambiguity,
    as_days,
    date_formats,
    is_like_a_date,
    last_year_for,
    parse_dates,
    read_times,
)
from .reading import WEAK_SHARE, ColumnProfile, Parsed, Reading, read_as_missing
from .scaling import Measure, Scaler
from .steps import Slot

DAYS_PER_YEAR = 365.2425
# Every format is tried on this many cells. Most fail there, which saves parsing the rest.
_N_EXAMPLES = 5
# A cell with more characters than this is prose that mentions a time.
_LONGEST_TIME = 40
_LIKE_A_TIME = re.compile(
    r"\d{1,4}[/.-]([0-2]?\d|3[01])[/.-]\d{2,4}\b.*"
    r"|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}\b.*"
    r"|.*(?<![\d:])\d+(:[0-5]\d){1,2}(?![\d:]).*",
    re.IGNORECASE,
)


class DateScaler(Scaler, kind="dates_step"):
    """The step that encodes a date as a point in time and its place in the year, week and day."""

    label = "dates"

    def measures_of(
        self, name: str, column: pd.Series, notation: Notation, complaints: list[Complaint]
    ) -> Iterator[Measure]:
        days = as_days(read_times(column, self.forms[name] or ISO, notation, complaints))
        yield Measure(Slot(name, name), days)
        weekday = (np.floor(days) + 3) % 7  # 1970 began on a Thursday
        parts = {"day_of_year": days % DAYS_PER_YEAR, "weekday": weekday, "time_of_day": days % 1}
        for part, values in parts.items():
            yield Measure(Slot(name, f"{name}_{part}"), values, is_main=False)


class Date(Reading):
    """A column of dates."""

    name, steps, moves_on = "date", (DateScaler,), True

    @classmethod
    def from_dtype(cls, column: pd.Series) -> Reading | None:
        return cls() if column.dtype.kind == "M" else None

    @classmethod
    def from_cells(cls, column: ColumnProfile) -> Reading | None:
        if (strays := column.strays(is_like_a_date)) is None:
            return None
        dates = [text for text in column.cells if text not in strays]
        written = list(filterfalse(ISO_DATE.fullmatch, dates))
        examples = [] if column.are_few(written) else column.examples(written, _N_EXAMPLES)
        return _in_one_of(date_formats(examples) or [ISO], dates, column)

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        return read_times(column, self.form or ISO, self.notation, complaints)


def _in_one_of(forms: list[str], dates: list[str], column: ColumnProfile) -> Reading | None:
    """Return the reading in the format that fits the most rows, or None if none fits enough."""
    times = {form: parse_dates(dates, form) for form in forms}
    unread = {form: set(compress(dates, np.isnat(times[form]))) for form in forms}
    form, *_ = forms = sorted(forms, key=lambda each: column.n_rows(unread[each]))
    strays = (column.cells.keys() - dates) | unread[form]
    # In a column of two formats, many cells fit both.
    of_other_forms = unread[form] - set.intersection(*unread.values())
    if not column.are_few(of_other_forms) or not column.can_be_missing(strays):
        return None
    if "%y" in form and "%d" not in form and _may_be_days(dates, times[form], column):
        warning = (
            f"holds dates such as {shown(dates[0])}, whose number may be a day or a year, and is "
            "read as plain text. Write the year in full, or list it in categorical_features."
        )
        return replace(column.fallback, note="dates without a clear year", warning=warning)
    tied = [x for x in forms if column.n_rows(unread[x]) == column.n_rows(unread[form])]
    close = [x for x in forms if column.are_few(unread[x] - unread[form], WEAK_SHARE)]
    refusal, warning = (ambiguity(dates, {x: times[x] for x in each}) for each in (tied, close))
    if warning:
        warning = f"is read as {form} for the sake of a few cells. But for those, it {warning}"
    warning = warning or read_as_missing(strays, "dates")
    notation = Notation(tuple(sorted(strays)))
    if "%y" in form:
        notation = replace(notation, last_year=last_year_for(times[form]))
    return Date(form, notation, warning=warning, refusal=refusal)


def _may_be_days(texts: list[str], times: np.ndarray, column: ColumnProfile) -> bool:
    """Return whether the numbers in cells such as "Mar-15" may be days instead of years."""
    months = pd.DatetimeIndex(times)
    numbers = months.year % 100
    is_day = np.asarray((numbers >= 1) & (numbers <= 31))
    if not is_day.any() or not column.are_few(compress(texts, ~is_day & ~np.isnat(times))):
        return False
    month, number = np.asarray(months.month)[is_day], np.asarray(numbers)[is_day]
    # A single number, or numbers with holes between them, may be the same days of each month.
    if not 1 < len(set(number)) == np.ptp(number) + 1:
        return True
    # Compare their span as years, in months, with half their span as days. In doubt they are days.
    return bool(np.ptp(12 * number + month) >= np.ptp(31 * month + number) / 2)


def as_unread_times(column: ColumnProfile) -> Reading:
    """Return the fallback reading, with a warning if the cells look like dates or times."""
    share = column.share_of(lambda x: len(x) <= _LONGEST_TIME and _LIKE_A_TIME.fullmatch(x))
    if share < 1 - WEAK_SHARE:  # nearly all, since codes may look like times too
        return column.fallback
    found = f"times like {shown(next(iter(column.cells)))} in a form that is not read"
    warning = (
        f"holds {found}, and is read as plain text. Write it as dates like 2020-01-31 or times "
        "like 14:09, or list it in categorical_features. Dates in several forms may need "
        "pandas.to_datetime(column, format='mixed', dayfirst=True), or dayfirst=False."
    )
    return replace(column.fallback, note="times in a form that is not read", warning=warning)
