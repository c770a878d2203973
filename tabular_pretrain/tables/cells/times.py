"""Reading dates that are written as text."""

import re
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .complaints import Complaint, shown
from .distinct import LAST_YEAR_OF_STRPTIME, Cells, Notation

ISO = "ISO8601"
# No date is longer than this, and the patterns are slow on prose.
_MAX_CHARACTERS = 100
# Years of two digits are placed near this one. It is fixed, so that no fit depends on the day.
_PRESENT_YEAR = 2025
_NAT = np.datetime64("NaT", "us")

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d[\d:.]*( ?(Z|[+-][\d:]+))?)?|\d{8}T\d{6}.*")
_NUMERIC_DATES = [
    order.replace("/", mark)
    for mark in "/-."
    for order in ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%Y/%m", "%m/%Y")
]
_DATES_WITH_A_NAME = [
    order.replace("%b", month)
    for month in ("%b", "%B")
    for order in (
        "%d %b %Y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%b %d, %Y",
        "%b %d %Y",
        "%a, %d %b %Y",
        "%A, %b %d, %Y",
        "%b. %d, %Y",
        "%d %b %y",
        "%d%b%Y",
        "%b %Y",
        "%b-%y",
    )
]
_LIKE_A_DATE = re.compile(
    r"\d\d?/\d\d?/\d\d\b|\d\d[.-]\d\d[.-]\d\d\b"  # but not a version such as 1.2.10
    r"|\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}[/.-]\d\d?[/.-]\d"
    r"|(19|20)\d\d[/-]\d\d$|\d\d?[/.-](19|20)\d\d$"
    r"|\d\d[a-z]{3}\d{4}|.*[a-z]{3}\.?[ -](\d\d?,? )?\d\d",
    re.IGNORECASE,
)
# The time of day at the end of a date.
_CLOCK = re.compile(
    r"(?P<separator>,? |T)\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?"
    r"((?P<space> ?)(?P<half>[AP]M))?(?P<offset> ?[+-][\d:]+| ?Z)?(?P<zone> [A-Z]{3})?$",
    re.IGNORECASE,
)
_HAS_OFFSET = re.compile(r"\d[ T]\d[\d:.,]* ?(Z|[+-]\d)")
_CLOCK_IN_A_FORMAT = re.compile(r"(,? |T)%[HI]:%M[^Yyd]*$")


def _to_times(dates: list[str] | pd.Series, form: str) -> np.ndarray:
    times = pd.DatetimeIndex(pd.to_datetime(dates, format=form, utc=True, errors="coerce"))
    return times.tz_localize(None).to_numpy("datetime64[us]").copy()


def parse_dates(texts: list[str], form: str, last_year: int = LAST_YEAR_OF_STRPTIME) -> np.ndarray:
    """Return the texts as times in UTC, with NaT for those that cannot be read.

    A text may be in the format `form`, with any time of day or none, or in ISO 8601. A year of
    two digits lies in the hundred years that end with `last_year`.
    """
    times = np.full(len(texts), _NAT) if form == ISO or not texts else _to_times(texts, form)
    for each in dict.fromkeys([form, ISO]):
        date, groups = _CLOCK_IN_A_FORMAT.sub("", each), defaultdict(list)
        for position in np.flatnonzero(np.isnat(times)):
            text = texts[position]
            own = ISO if each == ISO else date + _clock_format(text)
            # Apart, or pandas gives a time without an offset that of its neighbour.
            groups[own, bool(_HAS_OFFSET.search(text))].append(position)
        for (own, _), positions in groups.items():
            times[positions] = _to_times([texts[position] for position in positions], own)
        if "%y" in each:
            times = _in_century(times, last_year)
    times[[text in ("now", "today") for text in texts]] = _NAT  # pandas reads them in any format
    return times


def _in_century(times: np.ndarray, last_year: int) -> np.ndarray:
    """Move each time by whole centuries into the hundred years that end with `last_year`."""
    months = times.astype("datetime64[M]")
    years = np.where(np.isnat(times), last_year, months.astype(np.int64) // 12 + 1970)
    return months + (last_year - years) // 100 * np.timedelta64(1200, "M") + (times - months)


def last_year_for(times: np.ndarray) -> int:
    """Choose the century for dates whose years had two digits, and return its last year.

    The years should lie close together, and end near the present. The future counts twice as much
    as the past, so "55" and "84" are 1955 and 1984, whereas "20" to "55" are 2020 to 2055. The
    years that are left over are shared between both ends, for later cells.
    """
    digits = np.unique(pd.DatetimeIndex(times).dropna().year % 100)
    if not len(digits):
        return LAST_YEAR_OF_STRPTIME
    # Any of the years may be the first, and then the one before it is the last.
    spans = np.tile((np.roll(digits, 1) - digits) % 100, 2)
    firsts = np.r_[1900 + digits, 2000 + digits]
    ahead = firsts + spans - _PRESENT_YEAR
    wait = np.maximum(firsts - _PRESENT_YEAR, 0)  # Few columns lie wholly in the future.
    best = np.argmin(spans + np.maximum(ahead, -ahead / 2) + 2 * wait)
    return int(firsts[best] + spans[best] + (100 - spans[best]) // 2)


def as_days(times: np.ndarray) -> np.ndarray:
    """Return the days since 1970, with NaN for missing times."""
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _clock_format(text: str) -> str:
    """Return the strptime format of the time of day that ends a text, or "" if it has none."""
    if not (clock := _CLOCK.search(text)):
        return ""
    parts = clock.groupdict("")
    form = parts["separator"] + ("%I:%M" if parts["half"] else "%H:%M")
    form += ":%S" * bool(parts["seconds"]) + ".%f" * bool(parts["fraction"])
    form += f"{parts['space']}%p" * bool(parts["half"])
    form += " " * parts["offset"].startswith(" ") + "%z" * bool(parts["offset"])
    return form + " %Z" * bool(parts["zone"])


def is_like_a_date(text: str) -> bool:
    """Return whether a text has the shape of a date. This is much quicker than parsing it."""
    return len(text) < _MAX_CHARACTERS and bool(
        ISO_DATE.fullmatch(text) or _LIKE_A_DATE.match(text)
    )


def _candidates(text: str) -> list[str]:
    """Return the formats that are worth trying on a text."""
    listed = [date + _clock_format(text) for date in _NUMERIC_DATES + _DATES_WITH_A_NAME]
    with warnings.catch_warnings(action="ignore"):  # of the order of day and month
        guess = guess_datetime_format(text) or ""
    # pandas' guess cannot tell day from month, so it counts only where the month has a name.
    return listed + [guess] * ("%b" in guess.lower() and "%y" in guess.lower())


def date_formats(examples: list[str]) -> list[str]:
    """Return every format that reads at least one of these texts."""
    candidates = dict.fromkeys(form for text in examples for form in _candidates(text))
    return [form for form in candidates if not np.isnat(_to_times(examples, form)).all()]


def ambiguity(texts: list[str], readings: dict[str, np.ndarray]) -> str:
    """Return why these dates have two readings, with a remedy, or "" if they have one.

    `readings` holds the times that each format makes of `texts`, with the best format first.
    """
    (first, times), *others = readings.items()
    for other, other_times in others:
        if (differs := (other_times < times) | (other_times > times)).any():
            return (
                f"holds dates such as {shown(texts[differs.argmax()])}, which may be {first} or "
                f"{other}. Convert it with pandas.to_datetime(column, format='mixed', "
                "errors='coerce', dayfirst=True), or with dayfirst=False."
            )
    dates = pd.DatetimeIndex(times).dropna()
    # Years that run through a month's 28 to 31 days, beside few days, are likelier the reverse.
    are_days = dates.year.nunique() >= 28 and 2001 <= dates.year.min() <= dates.year.max() <= 2031
    if first.startswith("%d") and first[6:8] == "%y" and are_days and dates.day.nunique() < 20:
        return (
            f"holds dates such as {shown(texts[0])}, which may begin with the day or the year. "
            f"Convert it with pandas.to_datetime(column, format='%y{first[2:6]}%d{first[8:]}'), or "
            f"with format={first!r}."
        )
    return ""


def read_times(
    column: pd.Series, form: str, notation: Notation, complaints: list[Complaint]
) -> np.ndarray:
    """Return a column of dates in UTC, with NaT for what is missing."""
    if column.dtype.kind == "M":
        return _to_times(column, ISO)
    cells = Cells.of(column, complaints)
    times = parse_dates([text.strip() for text in cells.texts], form, notation.last_year)
    cause = (
        f"is read as dates in the format {form}, but holds {{}}. If that stands for 'never', make "
        "it missing. Convert numbers with pandas.to_datetime(column, unit=...): to_json writes "
        "'ms', and Excel 'D' with origin='1899-12-30'. For other text, give format=."
    )
    complaints += cells.unread(np.isnat(times), notation, cause.format)
    return cells.by_row(times, _NAT)
