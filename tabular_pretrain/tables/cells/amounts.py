"""Numbers as people write them: with separators, a sign, a magnitude and a unit."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from .complaints import Complaint, shown
from .distinct import Cells, Notation, as_text, has_number_dtype

# These are units too, and parts of codes, so they count only beside a currency or by the column.
MAGNITUDE_LETTERS = {
    "k": 1e3,
    "K": 1e3,
    "m": 1e6,
    "M": 1e6,
    "b": 1e9,
    "B": 1e9,
    "G": 1e9,
    "T": 1e12,
}
_MAGNITUDE_WORDS = {
    "thousand": 1e3,
    "mn": 1e6,
    "million": 1e6,
    "bn": 1e9,
    "billion": 1e9,
    "trillion": 1e12,
}
LIMIT_SIGN = re.compile(r"^([<>]=?|[≤≥])")
_PLAIN = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?")
_SYMBOL = re.compile(  # the range: currency signs
    r"^[A-Z]{3}(?= )|(?<!\d)(?!(?<=\d )[KMB]\W)[A-Z]{1,2}[$£¥\u20a0-\u20c0]|[%$£¥\u20a0-\u20c0]"
)
_SUFFIX = re.compile(r"(?<=\d)\+? ?(°?[^\W\d_]{1,12}(?:/[^\W\d_]+|(?<=[mt])[23])?)?\+?$")
_GROUPING = re.compile(r"(?<!\d)[\s'\u2019]|[\s'\u2019](?!\d)|[\s'\u2019](?=\d{3}(?!\d))")
_CASED_UNIT = re.compile(r"[mM](\w|[A-Z][a-z])|[KMBGT]")
_NEGATIVE = re.compile(r"\((.+)\)|\u2212(.+)|(.+)-")
_STYLES = {
    ".": re.compile(
        r"[+-]?((\d{1,3}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"
    ),
    ",": re.compile(r"[+-]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?"),
}
_MAX_CHARACTERS = 1000  # no number is longer, and the patterns are slow on prose


def taken_apart(cell: object) -> tuple[str | float, str, str]:
    """Its digits, its symbols such as "$" or "%", and the word that follows."""
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell), "", ""
    if len(text := as_text(cell)) > _MAX_CHARACTERS:
        return "", "", ""
    if _PLAIN.fullmatch(text):
        return text, "", ""
    text = unicodedata.normalize("NFKC", text).strip()
    symbols, text, word = "".join(_SYMBOL.findall(text)), _SYMBOL.sub("", text).strip(), ""
    if suffix := _SUFFIX.search(text):
        text, word = text[: suffix.start()], suffix[1] or ""
    digits = _GROUPING.sub("", text).lower()
    if negative := _NEGATIVE.fullmatch(digits):
        digits = "-" + "".join(negative.groups(""))
    return {"true": "1", "false": "0"}.get(digits, digits), symbols, word


def as_unit(word: str) -> str:
    """So that "KG" is "kg" and "years" is "year"; but "MW" is not "mW", and "ms" is not "m"."""
    word = word if _CASED_UNIT.fullmatch(word) else word.lower()
    return word.removesuffix("s") if len(word) > 2 else word


class Amount(NamedTuple):
    """What a cell says, before its column has settled the decimal mark."""

    digits: str | float  # a float if it came as a number, which no notation may reread
    magnitude: float = 1.0
    unit: str = ""

    @classmethod
    def of(cls, cell: object, has_magnitudes: bool = False) -> "Amount":
        digits, symbols, word = taken_apart(cell)
        if isinstance(digits, str):
            digits = LIMIT_SIGN.sub("", digits)
        letters = MAGNITUDE_LETTERS if has_magnitudes or symbols else {}
        if magnitude := _MAGNITUDE_WORDS.get(word.lower()) or letters.get(word):
            return cls(digits, magnitude, symbols)
        return cls(digits, 1.0, symbols + as_unit(word))

    def fits(self, decimal: str) -> bool:
        return isinstance(self.digits, float) or bool(_STYLES[decimal].fullmatch(self.digits))

    @property
    def is_number(self) -> bool:
        return self.fits(".") or self.fits(",")

    def has(self, mark: str) -> bool:
        return isinstance(self.digits, str) and mark in self.digits

    def figure(self, decimal: str) -> float:
        """Without its magnitude; NaN if it is no number."""
        if isinstance(self.digits, float):
            return self.digits
        if not self.fits(decimal):
            return np.nan
        return float(self.digits.replace("," if decimal == "." else ".", "").replace(decimal, "."))

    def place(self, units: tuple[str, ...] | None) -> int:
        """Among the units of the fit; -1 if it has another. Beside one, a bare number has it."""
        if not units:  # another unit is dropped, but "50k" is no 50
            return -1 if self.unit in tuple("kKMBGT") else 0
        if self.unit in units:
            return units.index(self.unit)
        is_bare = not self.unit and (self.magnitude == 1 or not units[0].isalpha())
        return 0 if is_bare and len(units) == 1 else -1


_GAP = Amount(np.nan)


def is_number(text: str, decimal: str) -> bool:
    return Amount.of(text).fits(decimal)


def read_amounts(
    column: pd.Series,
    decimal: str,
    notation: Notation,
    complaints: list[Complaint],
    amount_of: Callable[[object, bool], Amount] = Amount.of,
) -> list[np.ndarray]:
    """One float64 array, or one for each of several units. NaN is for the missing and infinite."""
    units = notation.units or ("",)
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "m":
        cause = "was read as numbers in fit, but holds durations, which are read as seconds."
        complaints.append(Complaint(column.name, cause, None, column.notna().to_numpy()))
        column = column.dt.total_seconds()
    if has_number_dtype(column) and len(units) == 1 and units != ("%",):
        values = column.array.to_numpy(np.float64, na_value=np.nan)
        return [_without_infinity(values, column.name, complaints)]

    cells = Cells.of(column, complaints)
    amounts = [amount_of(value, notation.has_magnitudes) for value in cells.values]
    figures = np.array([amount.figure(decimal) for amount in amounts], np.float64)
    if phrases := set(notation.phrases or ()):
        figures[[text.strip() in phrases for text in cells.texts]] = np.nan
    cause = "was read as numbers in fit, but holds {}. Correct it, or make it missing."
    complaints += cells.unread(np.isnan(figures), notation, cause.format)
    pairs = zip(amounts, np.isnan(figures), strict=True)
    amounts = [_GAP if is_gap else amount for amount, is_gap in pairs]
    places = np.array([0 if x is _GAP else x.place(notation.units) for x in amounts], int)
    if notation.phrases is not None:
        complaints += _doubts(cells, amounts, places, decimal, notation)
    figures *= [amount.magnitude for amount in amounts]
    values = _without_infinity(cells.by_row(figures, np.nan), column.name, complaints)
    places = cells.by_row(places, 0)
    return [np.where(places == place, values, np.nan) for place in range(len(units))]


def _without_infinity(values: np.ndarray, name: object, complaints: list[Complaint]) -> np.ndarray:
    if not (is_infinite := np.isinf(values)).any():
        return values
    complaints.append(Complaint(name, "holds infinity, read as missing.", None, is_infinite))
    return np.where(is_infinite, np.nan, values)


def _doubts(
    cells: Cells, amounts: list[Amount], places: np.ndarray, decimal: str, notation: Notation
) -> list[Complaint]:
    """What the fit's notation leaves open."""
    known = " or ".join(map(repr, notation.units or ())) or "plain numbers"
    cause = "was in {1} in fit, but holds {0}. Convert it to that unit."
    doubts = cells.complaints(places < 0, lambda cell: cause.format(cell, known), ValueError)
    if not notation.units and not doubts:
        found = sorted({amount.unit for amount in amounts} - {""})
        with_unit = [bool(amount.unit) for amount in amounts]
        if len(found) > 1:
            mixed = f"is read as numbers, but mixes {', '.join(map(shown, found[:5]))}."
            doubts += cells.complaints(with_unit, lambda _: mixed, ValueError)
        elif found and notation.units is not None and (found[0][-1].isalnum() or found == ["%"]):
            dropped = "had no unit in fit, so that of {} is dropped. Check that it is the fit's."
            doubts += cells.complaints(with_unit, dropped.format, None)
    if notation.units == ("%",):
        shares = [not each.unit and 0 < abs(each.figure(decimal)) <= 1 for each in amounts]
        small = "was in '%' in fit, and so is {}. If that is a share, multiply the column by 100."
        doubts += cells.complaints(shares, small.format, None)
    if not notation.expects_points:
        pointed = [each.has(".") and each.fits(".") and each.fits(",") for each in amounts]
        point = (
            "had decimal commas in fit, so the point in {} is read as marking thousands."
            if decimal == ","
            else "had no points in fit, and that in {} is read as marking decimals, not thousands."
        )
        doubts += cells.complaints(pointed, point.format, None)
    if mark := notation.doubtful_mark:
        unmarked = [
            isinstance(x.digits, str) and mark not in x.digits and x.figure(decimal) != 0
            for x in amounts
        ]
        open_cause = (
            f"had a {mark!r} before the last three digits of every number in fit, read as marking "
            f"{'decimals' if mark == decimal else 'thousands'}, but holds {{}}. If the mark was "
            "misread, make the column numbers and fit again."
        )
        doubts += cells.complaints(unmarked, open_cause.format, None)
    return doubts
