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

# These letters can also be units or parts of codes. So they are factors only beside a currency, or
# where the column as a whole shows that they are.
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
# A percent sign or a currency, such as "EUR ", "R$" or "₹".
_SYMBOL = re.compile(
    r"^[A-Z]{3}(?= )|(?<!\d)(?!(?<=\d )[KMB]\W)[A-Z]{1,2}[$£¥\u20a0-\u20c0]|[%$£¥\u20a0-\u20c0]"
)
# A unit or a magnitude after the digits, such as "kg", "km/h" or "m2".
_SUFFIX = re.compile(r"(?<=\d)\+? ?(°?[^\W\d_]{1,12}(?:/[^\W\d_]+|(?<=[mt])[23])?)?\+?$")
# Spaces and apostrophes that group thousands, or that stand outside the digits.
_GROUPING = re.compile(r"(?<!\d)[\s'\u2019]|[\s'\u2019](?!\d)|[\s'\u2019](?=\d{3}(?!\d))")
# Units whose case matters, such as "mW" and "MW".
_CASED_UNIT = re.compile(r"[mM](\w|[A-Z][a-z])|[KMBGT]")
_NEGATIVE = re.compile(r"\((.+)\)|\u2212(.+)|(.+)-")
# What a number looks like with each decimal mark.
_STYLES = {
    ".": re.compile(
        r"[+-]?((\d{1,3}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"
    ),
    ",": re.compile(r"[+-]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?"),
}
# No number is longer than this, and the patterns are slow on prose.
_MAX_CHARACTERS = 1000


def split_amount(cell: object) -> tuple[str | float, str, str]:
    """Split a cell into its digits, its symbols such as "$" or "%", and the word that follows."""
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
    """Return a unit's standard spelling: "kg" for "KG", and "year" for "years".

    "MW" stays apart from "mW", and "ms" from "m".
    """
    word = word if _CASED_UNIT.fullmatch(word) else word.lower()
    return word.removesuffix("s") if len(word) > 2 else word


class Amount(NamedTuple):
    """The parts of a written number, before its column has settled the decimal mark."""

    # This is a float if the cell was a number already, which no notation may reinterpret.
    digits: str | float
    magnitude: float = 1.0
    unit: str = ""

    @classmethod
    def from_cell(cls, cell: object, has_magnitudes: bool = False) -> "Amount":
        """Take a cell apart. A limit such as "<5" is read as its value."""
        digits, symbols, word = split_amount(cell)
        if isinstance(digits, str):
            digits = LIMIT_SIGN.sub("", digits)
        letters = MAGNITUDE_LETTERS if has_magnitudes or symbols else {}
        if magnitude := _MAGNITUDE_WORDS.get(word.lower()) or letters.get(word):
            return cls(digits, magnitude, symbols)
        return cls(digits, 1.0, symbols + as_unit(word))

    def fits(self, decimal: str) -> bool:
        """Return whether the digits are a valid number with this decimal mark."""
        return isinstance(self.digits, float) or bool(_STYLES[decimal].fullmatch(self.digits))

    @property
    def is_number(self) -> bool:
        return self.fits(".") or self.fits(",")

    def has(self, mark: str) -> bool:
        """Return whether the digits were written with this mark."""
        return isinstance(self.digits, str) and mark in self.digits

    def figure(self, decimal: str) -> float:
        """Return the number without its magnitude, or NaN if the digits are not a number."""
        if isinstance(self.digits, float):
            return self.digits
        if not self.fits(decimal):
            return np.nan
        return float(self.digits.replace("," if decimal == "." else ".", "").replace(decimal, "."))

    def place(self, units: tuple[str, ...] | None) -> int:
        """Return the position of its unit among those of the fit, or -1 if it has another.

        If the fit had a single unit, a bare number is taken to be in that unit.
        """
        if not units:  # An unexpected unit can be dropped, but "50k" must not become 50.
            return -1 if self.unit in tuple("kKMBGT") else 0
        if self.unit in units:
            return units.index(self.unit)
        is_bare = not self.unit and (self.magnitude == 1 or not units[0].isalpha())
        return 0 if is_bare and len(units) == 1 else -1

    def is_in(self, units: tuple[str, ...] | None) -> bool:
        """Return whether it has one of these units, or has none where there are none."""
        return self.place(units) >= 0 if units else not self.unit


_MISSING_AMOUNT = Amount(np.nan)


def is_number(text: str, decimal: str) -> bool:
    """Return whether a text is a number with this decimal mark."""
    return Amount.from_cell(text).fits(decimal)


def read_amounts(
    column: pd.Series,
    decimal: str,
    notation: Notation,
    complaints: list[Complaint],
    amount_of: Callable[[object, bool], Amount] = Amount.from_cell,
    mark_error: type[Exception] | None = ValueError,
) -> list[np.ndarray]:
    """Return a column's numbers as one float64 array for each of its units.

    A column without units gives one array. Missing and infinite values are NaN. `amount_of` and
    `mark_error` are those of `versions.ReadingRules`.
    """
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
    if notation.has_rare_units:
        figures[[not amount.is_in(notation.units) for amount in amounts]] = np.nan
    cause = "was read as numbers in fit, but holds {}. Correct it, or make it missing."
    complaints += cells.unread(np.isnan(figures), notation, cause.format)
    pairs = zip(amounts, np.isnan(figures), strict=True)
    amounts = [_MISSING_AMOUNT if is_missing else amount for amount, is_missing in pairs]
    places = np.array(
        [0 if x is _MISSING_AMOUNT else x.place(notation.units) for x in amounts], int
    )
    if notation.phrases is not None:
        complaints += _notation_complaints(cells, amounts, places, decimal, notation, mark_error)
    figures *= [amount.magnitude for amount in amounts]
    values = _without_infinity(cells.by_row(figures, np.nan), column.name, complaints)
    places = cells.by_row(places, 0)
    return [np.where(places == place, values, np.nan) for place in range(len(units))]


def _without_infinity(values: np.ndarray, name: object, complaints: list[Complaint]) -> np.ndarray:
    """Replace infinity by NaN, with a warning."""
    if not (is_infinite := np.isinf(values)).any():
        return values
    complaints.append(Complaint(name, "holds infinity, read as missing.", None, is_infinite))
    return np.where(is_infinite, np.nan, values)


def _notation_complaints(
    cells: Cells,
    amounts: list[Amount],
    places: np.ndarray,
    decimal: str,
    notation: Notation,
    mark_error: type[Exception] | None,
) -> list[Complaint]:
    """Complain of numbers that the notation of the fit cannot read, or not for certain."""
    known = " or ".join(map(repr, notation.units or ())) or "plain numbers"
    cause = "was in {1} in fit, but holds {0}. Convert it to that unit."
    complaints = cells.complaints(places < 0, lambda cell: cause.format(cell, known), ValueError)
    if not notation.units and not complaints:
        found = sorted({amount.unit for amount in amounts} - {""})
        with_unit = [bool(amount.unit) for amount in amounts]
        if len(found) > 1:
            mixed = f"is read as numbers, but mixes {', '.join(map(shown, found[:5]))}."
            complaints += cells.complaints(with_unit, lambda _: mixed, ValueError)
        elif found and notation.units is not None and (found[0][-1].isalnum() or found == ["%"]):
            dropped = "had no unit in fit, so that of {} is dropped. Check that it is the fit's."
            complaints += cells.complaints(with_unit, dropped.format, None)
    if notation.units == ("%",):
        shares = [not each.unit and 0 < abs(each.figure(decimal)) <= 1 for each in amounts]
        small = "was in '%' in fit, and so is {}. If that is a share, multiply the column by 100."
        complaints += cells.complaints(shares, small.format, None)
    if not notation.expects_points:
        pointed = [each.has(".") and each.fits(".") and each.fits(",") for each in amounts]
        point = (
            "had decimal commas in fit, so the point in {} is read as marking thousands."
            if decimal == ","
            else "had no points in fit, and that in {} is read as marking decimals, not thousands."
        )
        complaints += cells.complaints(pointed, point.format, None)
    if mark := notation.doubtful_mark:
        unmarked = [
            isinstance(x.digits, str) and mark not in x.digits and x.figure(decimal) != 0
            for x in amounts
        ]
        open_cause = (
            f"had a {mark!r} before the last three digits of every number in fit, read as marking "
            f"{'decimals' if mark == decimal else 'thousands'}, but holds {{}}. If the mark was "
            "misread, make the column numbers and fit again. If not, pass this cell as a number."
        )
        complaints += cells.complaints(unmarked, open_cause.format, mark_error)
    return complaints
