"""Deciding what a column is."""

import re
from collections import Counter
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cells import durations
from ..cells.amounts import Amount
from ..cells.complaints import shown
from ..cells.distinct import Cells, Notation, as_text, has_number_dtype, is_missing_mark
from ..cells.levels import MAX_LEVELS, is_identifier
from ..cells.times import ambiguity, date_formats, is_like_a_date
from ..text.words import are_sentences, have_words_in_common

_MANY = 20  # distinct values, from which a few strays or a second unit make no category of them
_MAX_STRAYS, _MAX_UNITS = 100, 3
_LIKE_A_CODE = re.compile(r"(?=.*[^\W\d])(?=.*\d)[\w./-]+|\d+(\.\d+){2,}")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d{4}")
_LIKE_A_TIME = re.compile(
    r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4}\b.*|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{2,4}\b.*"
    r"|.*\d:\d\d.*",
    re.IGNORECASE,
)


class Kind(Enum):
    NUMBER = "number"
    DURATION = "duration"
    DATE = "date"
    CATEGORY = "category"
    MANY_LEVELS = "category with counts"
    TEXT = "text"
    CONSTANT = "constant"
    EMPTY = "all missing"
    IDENTIFIER = "nearly all values differ, as in an identifier"


VALUES, LEVELS = (Kind.NUMBER, Kind.DURATION, Kind.DATE), (Kind.CATEGORY, Kind.MANY_LEVELS)


class Reading(NamedTuple):
    kind: Kind
    form: str = ""  # of text: its decimal mark, or the format of its times
    notation: Notation = Notation()
    note: str = ""  # for the report
    warning: str = ""
    refusal: str = ""  # why it has two readings

    def __str__(self) -> str:
        words = {".": "from text", ",": "decimal comma", durations.TIME_OF_DAY: "time of day"}
        form = words.get(self.form, "" if self.kind is Kind.DURATION else self.form)
        units, phrases = self.notation.units or (), self.notation.phrases or ()
        details = [form, self.note]
        if len(units) > 1:
            details.append(f"one for each of the units {', '.join(map(shown, units))}")
        if phrases:
            more = f" and {len(phrases) - 3} more" if len(phrases) > 3 else ""
            details.append(f"{', '.join(map(shown, phrases[:3]))}{more} as missing")
        said = "; ".join(filter(None, details))
        return f"{self.kind.value} ({said})" if said else self.kind.value


def has_value_dtype(column: pd.Series) -> bool:
    return has_number_dtype(column) or column.dtype.kind in "mM"


def reading_of_dtype(column: pd.Series) -> Reading:
    is_missing = column.isna().to_numpy()
    if is_missing.all():
        return Reading(Kind.EMPTY)
    if not is_missing.any() and column.min() == column.max():
        return Reading(Kind.CONSTANT)
    if column.dtype.kind == "m":
        return Reading(Kind.DURATION, durations.THREE_PARTS)
    return Reading(Kind.DATE if column.dtype.kind == "M" else Kind.NUMBER)


class Hint(Enum):
    """What the labelled rows say of a column, beside their values."""

    NONE, ALL_TEXT, CATEGORY_DTYPE, DECLARED = range(4)


def reading_of_cells(cells: Cells, hint: Hint, n_labeled: int = 0) -> Reading:
    texts, n_present = cells.texts, int((cells.positions >= 0).sum())
    if not texts:
        return Reading(Kind.EMPTY)
    if len(texts) + (n_present < len(cells.positions)) < 2:
        return Reading(Kind.EMPTY if is_missing_mark(texts[0]) else Kind.CONSTANT)
    levels = Reading(Kind.MANY_LEVELS if len(texts) > MAX_LEVELS else Kind.CATEGORY)
    if hint is Hint.DECLARED:
        return levels
    # The pool may hold the labelled rows again, which makes no category of their ids.
    if is_identifier(cells.positions) or is_identifier(cells.positions[n_labeled:]):
        levels = Reading(Kind.IDENTIFIER)
    pairs = zip(cells.values, texts, strict=True)
    present = {text.strip(): value for value, text in pairs if not is_missing_mark(text)}
    if not present:
        return levels
    if reading := _as_dates(list(present)) or _as_durations(list(present)):
        return reading
    if hint is Hint.CATEGORY_DTYPE:
        return levels
    if hint is Hint.ALL_TEXT and _are_codes(list(present), has_marks=len(present) < len(texts)):
        return levels
    return _as_numbers(present, levels) or _as_unread_times(list(present), levels)


def is_text(reading: Reading, cells: Cells, n_labeled: int) -> bool:
    """Whether its values are too many for a code each, and are made of words that recur."""
    n_present = int((cells.positions >= 0).sum())
    if reading.kind not in (*LEVELS, Kind.IDENTIFIER) or reading.note:
        return False
    if len(texts := cells.texts) <= min(MAX_LEVELS, n_present / 2):
        return False
    if len(texts) <= MAX_LEVELS and are_sentences(texts):
        return True
    of_labeled = texts[: cells.positions[:n_labeled].max(initial=-1) + 1]
    return any(len(each) >= _MANY and have_words_in_common(each) for each in (texts, of_labeled))


def _n_strays_allowed(n_values: int) -> int:
    return 0 if n_values < _MANY else min(n_values // 10, _MAX_STRAYS)


def _strays(texts: list[str], is_read: Callable[[str], bool]) -> list[str] | None:
    """Those that are not read, if they are few enough to be taken as missing."""
    strays, allowed = [], _n_strays_allowed(len(texts))
    for text in texts:
        if not is_read(text):
            strays.append(text)
            if len(strays) > allowed:
                return None
    return strays


def _as_dates(texts: list[str]) -> Reading | None:
    if (strays := _strays(texts, is_like_a_date)) is None:
        return None
    dates = [text for text in texts if text not in strays] if strays else texts
    readings = date_formats(dates)
    # Only what no format reads is a stray. In a column of two formats, many cells fit both.
    is_unread = np.all([np.isnat(times) for times in readings.values()], axis=0)
    readings = {form: x for form, x in readings.items() if (np.isnat(x) == is_unread).all()}
    if not readings or len(strays) + is_unread.sum() > _n_strays_allowed(len(texts)):
        return None
    notation = Notation(tuple(sorted(strays + [dates[n] for n in np.flatnonzero(is_unread)])))
    return Reading(Kind.DATE, next(iter(readings)), notation, refusal=ambiguity(dates, readings))


def _as_durations(texts: list[str]) -> Reading | None:
    strays = _strays(texts, lambda text: not np.isnan(durations.seconds_in(text)))
    if strays is None or not (
        form := durations.duration_form([x for x in texts if x not in strays])
    ):
        return None
    return Reading(Kind.DURATION, form, Notation(tuple(sorted(strays))))


def _are_codes(texts: list[str], has_marks: bool) -> bool:
    """Whether digits were made text on purpose: pandas would have read them as integers."""
    if (strays := _strays(texts, str.isdigit)) is None or any(
        "." in each or "," in each for each in strays
    ):
        return False
    is_clean = not strays and not has_marks and len(texts) <= MAX_LEVELS
    return is_clean or any(re.fullmatch(r"0\d+", text) for text in texts)


def _as_numbers(cells: dict[str, object], levels: Reading) -> Reading | None:
    """`levels` is how the column is read otherwise."""
    amounts: dict[str, Amount] = {}

    def is_read(text: str) -> bool:
        amounts[text] = Amount.of(cells[text])
        return amounts[text].fits(".") or amounts[text].fits(",")

    if (strays := _strays(list(cells), is_read)) is None:
        return _as_codes_among_numbers(cells, levels)
    numbers = {text: amount for text, amount in amounts.items() if text not in strays}
    n_metres = sum(amount.unit == "m" for amount in numbers.values())
    if has_magnitudes := sum(amount.magnitude != 1 for amount in numbers.values()) > n_metres / 10:
        numbers = {text: Amount.of(cells[text], True) for text in numbers}
    decimal = max(".,", key=lambda mark: sum(amount.fits(mark) for amount in numbers.values()))
    units = _units(list(numbers.values()))
    strays += [
        text
        for text, amount in numbers.items()
        if not amount.fits(decimal) or (len(units) > 1 and amount.unit not in units[:_MAX_UNITS])
    ]
    codes = list(filter(_LIKE_A_CODE.fullmatch, strays))
    are_typos = len(codes) < 3 and not any(code[0].isalpha() for code in codes)
    has_codes = not are_typos and levels.kind is not Kind.IDENTIFIER
    if has_codes or len(strays) > _n_strays_allowed(len(cells)):
        return _as_codes_among_numbers(cells, levels)
    if len(cells) < _MANY and (len(units) > 1 or any(f"{text}+" in cells for text in cells)):
        return None
    numbers = {text: amount for text, amount in numbers.items() if text not in strays}
    decimal, refusal = _decimal_mark(numbers, decimal)
    has_thousands = decimal == "." or any(amount.has(".") for amount in numbers.values())
    notation = Notation(tuple(sorted(strays)), units[:_MAX_UNITS], has_magnitudes, has_thousands)
    is_written = strays or any(isinstance(cells[text], str) for text in numbers)
    is_seldom = sum(bool(amount.unit) for amount in numbers.values()) < len(numbers) / 2
    warning = assumed_unit(notation) if is_seldom else ""
    return Reading(Kind.NUMBER, decimal if is_written else "", notation, "", warning, refusal)


def assumed_unit(notation: Notation) -> str:
    """A warning for a column in which many numbers are bare."""
    if len(units := notation.units or ()) != 1 or not units[0].isalpha():
        return ""
    return f"has the unit {units[0]!r} in only some cells. Its bare numbers are taken to be in it."


def _units(amounts: list[Amount]) -> tuple[str, ...]:
    """Commonest first. Beside one unit a bare number has it; beside several it is its own."""
    counts = Counter(amount.unit for amount in amounts)
    units = sorted(counts, key=lambda unit: (-counts[unit], unit))
    named = [unit for unit in units if unit]
    is_shared = len(named) < 2 and all(
        amount.unit or amount.takes_the_unit(unit) for unit in named for amount in amounts
    )
    return tuple(named if is_shared else units)


def _decimal_mark(numbers: dict[str, Amount], likeliest: str) -> tuple[str, str]:
    """And the reason for refusing the column, if it may be either."""
    if not all(amount.fits(".") and amount.fits(",") for amount in numbers.values()):
        return likeliest, ""
    mark = "," if any(amount.has(",") for amount in numbers.values()) else "."
    marked = {text: amount for text, amount in numbers.items() if amount.has(mark)}
    sizes = [abs(each.figure(".")) for text, each in numbers.items() if text not in marked]
    # Thousands and thousandths differ by one factor, which scaling removes, unless some numbers
    # go without the mark.
    if not marked or not (largest := max(sizes, default=0)):
        return ".", ""
    if largest >= 1000 or any(abs(amount.figure(mark)) < 1 for amount in marked.values()):
        return mark, ""  # thousands would have had their mark, and do not begin with 0
    if mark == "." and largest < 100:
        return ".", ""
    name, pattern = ("comma", ",") if mark == "," else ("point", "[.]")
    return ".", (
        f"holds {shown(next(iter(marked)))}, where the {name} may mark thousands or decimals. "
        rf"For thousands, use column.replace(r'{pattern}(\d+)', r'\g<1>.0', regex=True); for "
        rf"decimals, column.replace(r'{pattern}(\d+)', r'.\g<1>0', regex=True)."
    )


def _as_codes_among_numbers(cells: dict[str, object], levels: Reading) -> Reading | None:
    """A category, with a note if it looks like numbers; and a warning if little of it is kept."""
    sample = list(cells)[:: -(-len(cells) // 200)]
    amounts = [Amount.of(cells[text]) for text in sample]
    is_number = [amount.fits(".") or amount.fits(",") for amount in amounts]
    if len(cells) < _MANY or np.mean(is_number) < 0.5:
        return None
    usual = Counter(amount.unit for amount in amounts).most_common(1)[0][0]
    others = (
        text
        for text in cells
        if not (amount := Amount.of(cells[text])).fits(".") or amount.unit != usual
    )
    found = f"numbers, but also {shown(next(others, as_text(sample[0])))}"
    warning = (
        f"holds {found}, and nearly all its values differ, so it is left out. Write it as "
        "numbers in one notation and unit, or list it in categorical_features."
    )
    is_lost = levels.kind is Kind.IDENTIFIER and np.mean(is_number) >= 0.8
    return levels._replace(note=found, warning=warning if is_lost else "")


def _as_unread_times(texts: list[str], levels: Reading) -> Reading:
    """Text that a person would not call a category must not become one in silence."""
    sample = texts[:200]
    if (
        len(sample) < _MANY
        or np.mean([bool(_LIKE_A_TIME.fullmatch(x[:100])) for x in sample]) < 0.9
    ):
        return levels
    found = f"times like {shown(sample[0])} in a form that is not read"
    remedy = "Write it as dates like 2020-01-31 or times like 14:09"
    if all(dates := [_DAY_AND_MONTH.match(text) for text in sample]):
        leads = sum((int(x[1]) > 12) - (int(x[2]) > 12) for x in dates if x)
        remedy = f"Convert it with pandas.to_datetime(column, format='mixed', dayfirst={leads > 0})"
    warning = (
        f"holds {found}, and is read as plain text. {remedy}, or list it in categorical_features."
    )
    return levels._replace(note=found, warning=warning)
