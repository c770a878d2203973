"""Reading durations and times of day as seconds."""

import re
from collections.abc import Callable
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from .complaints import Complaint
from .distinct import Cells, Notation

# "14:09" may be minutes and seconds, or hours and minutes. A column's form records what the fit
# decided. These strings are saved in files.
MIXED = "duration"
TWO_PARTS = "a:b"  # Two parts that could be either, and are small enough to be taken for minutes.
MINUTES = "mm:ss"  # Two parts, some of which cannot be a time of day.
HOURS = "h:mm"  # Two parts that could be either, and are large enough to be taken for hours.
TIME_OF_DAY = "hh:mm"  # Times of day in several spellings.
THREE_PARTS = "h:mm:ss"  # No cell has two parts.
FORMS = MIXED, TWO_PARTS, MINUTES, HOURS, TIME_OF_DAY, THREE_PARTS
# Most times of day are later than this, and most songs, laps and calls are shorter.
MORNING = 6 * 3600

_CLOCK = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(\d+(?::[0-5]\d){1,2}(?:\.\d+)?)?")
IN_TWO_PARTS = re.compile(r"\d+:[0-5]\d(\.\d+)?")
_WHOLE_MINUTE = re.compile(r"([01]\d|2[0-3]):[0-5]\d(:00)?")
HALF_DAY = re.compile(r"(0?\d|1[0-2])((?::[0-5]\d){1,2}) ?([AP])M", re.IGNORECASE)
# ISO 8601, or words such as "1h 30m". An M before the T is a month, which has no fixed length and
# is not read.
_SPELLED = re.compile(
    r"-?P(?=.*\d)(-?\d+D)?(T(\d*\.?\d+[HMS]){0,3})?"
    r"|(\d+(\.\d+)? ?(h|hours?|m|min|minutes?|s|sec|seconds?) ?)+"
)
# One number with its unit. We add these up ourselves, as pandas refuses "PT120M" and "PT1.5H".
_PART = re.compile(r"(-?\d*\.?\d+) ?([dhms])")
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def seconds_in(text: str, form: str = MIXED) -> float:
    """Return the seconds that a text stands for, or NaN if it is not a duration."""
    if found := HALF_DAY.fullmatch(text):
        hour = int(found[1]) % 12 + 12 * (found[3] in "Pp")
        return seconds_in(f"{hour}{found[2]}", TIME_OF_DAY)
    if text and (found := _CLOCK.fullmatch(text)):
        days, clock = found.groups("")
        parts = clock.split(":") if clock else []
        if form == TWO_PARTS and _WHOLE_MINUTE.fullmatch(text):  # A parser added ":00".
            parts = parts[:2]
        elif form in (HOURS, TIME_OF_DAY) and len(parts) == 2:
            parts.append("0")
        return 86_400 * int(days or 0) + sum(float(x) * 60**n for n, x in enumerate(parts[::-1]))
    if not _SPELLED.fullmatch(text):
        return np.nan
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text.lower()))
    return -seconds if text.startswith("-") else seconds


def read_seconds(
    column: pd.Series,
    form: str,
    notation: Notation,
    complaints: list[Complaint],
    seconds_in: Callable[[str, str], float] = seconds_in,
) -> np.ndarray:
    """Return a column of durations or times of day as float64 seconds, with NaN where missing."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "m" and form not in (TWO_PARTS, MINUTES):
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    cells = Cells.of(column, complaints)
    texts = [text.strip() for text in cells.texts]
    is_number = [
        isinstance(value, Real | Decimal) and not isinstance(value, bool) for value in cells.values
    ]
    pairs = zip(texts, is_number, strict=True)
    seconds = np.array(
        [float(text) if plain else seconds_in(text, form) for text, plain in pairs], float
    )
    seconds[np.isinf(seconds)] = np.nan
    advice = (
        "Convert it with pandas.to_timedelta(column, unit=...): to_json writes 'ms', and to_sql "
        "'ns'."
    )
    unread = f"is read as durations, but holds {{}}. If that is a count of some unit: {advice}"
    plain = f"is read as durations, but holds the number {{}}, which is taken as seconds. {advice}"
    complaints += cells.unread(np.isnan(seconds), notation, unread.format)
    complaints += cells.complaints(is_number, plain.format, None)
    if form in (TWO_PARTS, MINUTES, HOURS, THREE_PARTS):
        is_other = [
            not (plain or np.isnan(value)) and _is_of_another_form(text, form)
            for text, plain, value in zip(texts, is_number, seconds, strict=True)
        ]
        units = "hours and minutes" if form == HOURS else "minutes and seconds"
        other = (
            f"was written as {form} in fit, but holds {{}}. Two parts are read as {units}: if "
            "they are not, write the column as it was in fit."
        )
        complaints += cells.complaints(is_other, other.format, None)
    return cells.by_row(seconds, np.nan)


def _is_of_another_form(text: str, form: str) -> bool:
    """Return whether a text is written so unlike the fit's that it may be misread."""
    if form == THREE_PARTS:
        return bool(IN_TWO_PARTS.fullmatch(text))
    if IN_TWO_PARTS.fullmatch(text) or (form != MINUTES and _WHOLE_MINUTE.fullmatch(text)):
        return False
    return form != HOURS or not (HALF_DAY.fullmatch(text) or seconds_in(text) >= MORNING)
