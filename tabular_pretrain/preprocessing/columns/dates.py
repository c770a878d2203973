"""Dates, with or without a time."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation
from ..cells.times import ISO, ambiguity, as_days, date_formats, is_like_a_date, read_times
from .reading import MANY, Evidence, Parsed, Reading
from .scaling import Measure, Scaler
from .steps import Slot

DAYS_PER_YEAR = 365.2425
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d{4}")
_LIKE_A_TIME = re.compile(
    r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b.*|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}\b.*"
    r"|.*\d:\d\d.*",
    re.IGNORECASE,
)


class DateScaler(Scaler, kind="dates_step"):
    """A date as a point in time, and as its place in the year, the week and the day."""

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
    name, steps, moves_on = "date", (DateScaler,), True

    @classmethod
    def of_dtype(cls, column: pd.Series) -> Reading | None:
        return cls() if column.dtype.kind == "M" else None

    @classmethod
    def of_cells(cls, column: Evidence) -> Reading | None:
        if (strays := column.strays(is_like_a_date)) is None:
            return None
        dates = [text for text in column.cells if text not in strays]
        readings = date_formats(dates)
        # Only what no format reads is a stray. In a column of two formats, many cells fit both.
        is_unread = np.all([np.isnat(times) for times in readings.values()], axis=0)
        readings = {form: x for form, x in readings.items() if (np.isnat(x) == is_unread).all()}
        if not readings or len(strays) + is_unread.sum() > column.n_strays_allowed:
            return None
        notation = Notation(tuple(sorted(strays + [dates[n] for n in np.flatnonzero(is_unread)])))
        return cls(next(iter(readings)), notation, refusal=ambiguity(dates, readings))

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        return read_times(column, self.form or ISO, self.notation, complaints)


def as_unread_times(column: Evidence) -> Reading:
    """Text that a person would not call a category must not become one in silence."""
    sample, levels = list(column.cells)[:200], column.as_levels
    if len(sample) < MANY or np.mean([bool(_LIKE_A_TIME.fullmatch(x[:100])) for x in sample]) < 0.9:
        return levels
    found = f"times like {shown(sample[0])} in a form that is not read"
    remedy = "Write it as dates like 2020-01-31 or times like 14:09"
    if all(dates := [_DAY_AND_MONTH.match(text) for text in sample]):
        leads = sum((int(x[1]) > 12) - (int(x[2]) > 12) for x in dates if x)
        remedy = f"Convert it with pandas.to_datetime(column, format='mixed', dayfirst={leads > 0})"
    warning = (
        f"holds {found}, and is read as plain text. {remedy}, or list it in categorical_features."
    )
    return replace(levels, note=found, warning=warning)
