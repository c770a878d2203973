"""Recognising columns of durations and times of day, which are encoded as seconds."""

import re
from itertools import filterfalse

import numpy as np
import pandas as pd

from ..cells import durations
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation
from .numbers import NumberScaler
from .reading import WEAK_SHARE, ColumnProfile, Parsed, Reading, read_as_missing

# A cell such as "5 m" may be a length, so such cells alone do not make a column of durations.
_NUMBER_AND_UNIT = re.compile(r"[\d.]+ ?(?!days?$)[a-z]+")
_LIKE_A_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d(\.\d+)?)?")


class Duration(Reading):
    """A column of durations or times of day."""

    name, steps = "duration", (NumberScaler,)

    @classmethod
    def from_dtype(cls, column: pd.Series) -> Reading | None:
        return cls(durations.THREE_PARTS) if column.dtype.kind == "m" else None

    @classmethod
    def from_cells(cls, column: ColumnProfile) -> Reading | None:
        strays = column.strays(lambda text: not np.isnan(durations.seconds_in(text)))
        if strays is None:
            return None
        texts = [text for text in column.cells if text not in strays]
        if column.are_few(filterfalse(_NUMBER_AND_UNIT.fullmatch, texts)):
            return None
        form, own_warning = _form(texts, column)
        warning = own_warning or read_as_missing(strays, "durations")
        return cls(form, Notation(tuple(sorted(strays))), warning=warning)

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        if self.form in (durations.TWO_PARTS, durations.MINUTES, durations.HOURS):
            return None  # a timedelta would claim to know their unit
        seconds = durations.read_seconds(column, self.form, self.notation, complaints)
        return pd.to_timedelta(seconds, "s").array

    def details(self) -> list[str]:
        return ["time of day"] if self.form in (durations.HOURS, durations.TIME_OF_DAY) else []


def _form(texts: list[str], column: ColumnProfile) -> tuple[str, str]:
    """Decide whether "14:09" is hours or minutes. Return the form, and a warning or "".

    It is hours if nearly all cells can be times of day, and either half of them are after dawn or
    some say AM or PM. The warning names a cell that speaks for the other reading.
    """
    short = list(filter(durations.IN_TWO_PARTS.fullmatch, texts))
    others = list(filterfalse(durations.IN_TWO_PARTS.fullmatch, texts))
    with_half = set(filter(durations.HALF_DAY.fullmatch, others))
    no_times = set(filterfalse(_LIKE_A_TIME_OF_DAY.fullmatch, texts)) - with_half
    hours = {text: durations.seconds_in(text, durations.TIME_OF_DAY) for text in texts}
    late = [text for text in texts if hours[text] >= durations.MORNING]
    is_late = column.n_rows(late) >= column.n_rows(texts) / 2
    if column.are_few(no_times) and (is_late or not column.are_few(with_half)):
        earliest = min([durations.MORNING, *(hours[text] for text in short)])
        form, unit = durations.TIME_OF_DAY if others else durations.HOURS, "hours and minutes"
        conflicting = no_times | {x for x in others if hours[x] < earliest} - with_half
    else:
        form, unit = durations.MIXED if short else durations.THREE_PARTS, "minutes and seconds"
        conflicting = (
            set(others) if column.are_few(no_times & set(short), WEAK_SHARE) else with_half
        )
        if not others:
            form = durations.MINUTES if no_times else durations.TWO_PARTS
    if not (short and others and conflicting):
        return form, ""
    return form, (
        f"holds {shown(min(conflicting))} beside {shown(short[0])}, which is read as {unit}. "
        "If that is wrong, write every cell as h:mm:ss."
    )
