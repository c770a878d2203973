"""Finding the units, magnitudes and decimal mark of a column of written numbers.

Each function takes `numbers`, which maps the column's distinct texts to their parts.
"""

import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..cells.amounts import MAGNITUDE_LETTERS, Amount
from ..cells.complaints import shown
from .reading import WEAK_SHARE, ColumnProfile

# Spellings that can only be magnitudes. By contrast, "280 K" is in kelvin and "500G" in grams.
_NO_UNIT = re.compile(r"\d( ?k|[KM])\b")


def is_currency(unit: str) -> bool:
    """Return whether a unit holds a currency sign."""
    return any(unicodedata.category(character) == "Sc" for character in unit)


def common_units(numbers: dict[str, Amount], column: ColumnProfile) -> tuple[str, ...]:
    """Return the units that more than a few rows have, commonest first.

    Beside a single unit, bare numbers are taken to be in it. Beside several, they have the unit "".
    """
    texts = defaultdict(list)
    for text, amount in numbers.items():
        texts[amount.unit].append(text)
    units = sorted(texts, key=lambda unit: (-column.n_rows(texts[unit]), unit))
    named = [unit for unit in units if unit]
    # A lone currency is kept however rare: it cannot be part of a code, nor alter a value.
    if len(named) == 1 and is_currency(named[0]):
        return tuple(named)
    units = [unit for unit in units if not column.are_few(texts[unit])]
    named = [unit for unit in units if unit]
    return tuple(named if len(named) < 2 else units)


def shows_magnitudes(numbers: dict[str, Amount], column: ColumnProfile) -> bool:
    """Return whether the column's letters are factors, as in "50k", and not units.

    They are if they form consecutive steps of a thousand, or if one is spelled as no unit is.
    """
    suffixes = set(filter(str.isalpha, common_units(numbers, column)))
    if not suffixes <= MAGNITUDE_LETTERS.keys():
        return False
    steps = sorted({letter.lower(): MAGNITUDE_LETTERS[letter] for letter in suffixes}.values())
    if len(steps) > 1:
        return all(high == 1000 * low for low, high in pairwise(steps))
    return not column.are_few(
        text for text, amount in numbers.items() if amount.magnitude != 1 or _NO_UNIT.search(text)
    )


def magnitude_warning(numbers: dict[str, Amount], column: ColumnProfile) -> str:
    """Return a warning if the letters taken for factors are rare or may be metres, or else ""."""
    lettered = [text for text, amount in numbers.items() if amount.unit in MAGNITUDE_LETTERS]
    metres = [text for text in lettered if numbers[text].unit == "m"]
    if column.n_rows(metres) > column.n_rows(lettered) / 2:
        if _millions_follow_thousands([numbers[text] for text in lettered]):
            return ""
        lettered = metres
    elif column.are_few(lettered) or not column.are_few(lettered, WEAK_SHARE):
        return ""
    factor = MAGNITUDE_LETTERS[numbers[lettered[0]].unit]
    return (
        f"holds {shown(lettered[0])}, whose letter is read as a factor of {factor:,.0f}. If it is "
        "a unit or part of a code, make the column numbers, or list it in categorical_features."
    )


def _millions_follow_thousands(amounts: list[Amount]) -> bool:
    """Return whether the "m" begin about where the "k" end, as in "860k" and "1.23m".

    Distances such as "400m" and "5K" would lie much further apart.
    """
    thousands, millions = (
        np.array([abs(x.figure("." if x.fits(".") else ",")) for x in amounts if x.unit in units])
        for units in (("k", "K"), ("m",))
    )
    return bool(1000 * millions.min() < 10 * thousands.max(initial=0))


class DecimalMark(NamedTuple):
    """A column's decimal mark, with a warning or a refusal if the cells leave it uncertain."""

    decimal: str
    doubtful: str = ""  # See `Notation.doubtful_mark`.
    warning: str = ""
    refusal: str = ""


def decimal_mark(numbers: dict[str, Amount], column: ColumnProfile) -> DecimalMark:
    """Decide whether the point or the comma marks decimals.

    A cell such as "2,5" is decisive, whereas "1,234" can be read either way.
    """
    decisive: dict[str, list[str]] = {".": [], ",": []}
    either: dict[str, list[str]] = {".": [], ",": [], "": []}  # Keyed by the mark they have.
    for text, amount in numbers.items():
        mark = "." if amount.has(".") else "," * amount.has(",")
        if amount.fits(".") != amount.fits(","):
            decisive["." if amount.fits(".") else ","].append(text)
        elif mark and abs(amount.figure(mark)) < 1:  # thousands do not begin with 0
            decisive[mark].append(text)
        else:
            either[mark].append(text)
    decimal, mark = (max(".,", key=lambda x: column.n_rows(each[x])) for each in (decisive, either))
    # A tenth of all numbers with three decimals lose a trailing zero, and so are decisive.
    # The share that is asked for is half of that, so that they settle it without a warning.
    if not (marked := either[mark]) or not column.are_few(decisive[decimal], WEAK_SHARE / 2):
        return DecimalMark(decimal)
    name, pattern = ("comma", ",") if mark == "," else ("point", "[.]")
    if decisive[decimal]:
        warning = (
            f"holds {shown(decisive[decimal][0])}, so the {name} in {shown(marked[0])} is read as "
            f"marking {'decimals' if mark == decimal else 'thousands'}. Few other cells show that."
        )
        return DecimalMark(
            decimal, warning="" if decimal == "." or column.are_few(marked) else warning
        )
    # Thousands and thousandths differ by one factor, which scaling removes, unless some numbers
    # go without the mark.
    if not (largest := max((abs(numbers[text].figure(".")) for text in either[""]), default=0)):
        return DecimalMark(".", doubtful=mark)
    # Beside points for thousands, the numbers without one would end in the hundreds.
    if mark == "." and not 100 <= largest < 1000 and not is_currency(numbers[marked[0]].unit):
        return DecimalMark(".")
    refusal = (
        f"holds {shown(marked[0])}, where the {name} may mark thousands or decimals. "
        rf"For thousands, use column.replace(r'{pattern}(\d+)', r'\g<1>.0', regex=True); for "
        rf"decimals, column.replace(r'{pattern}(\d+)', r'.\g<1>0', regex=True)."
    )
    return DecimalMark(".", refusal=refusal)
