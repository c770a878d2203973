"""What a column of numbers as a whole shows of its units, magnitudes and decimal mark."""

import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from ..cells.amounts import MAGNITUDE_LETTERS, Amount
from ..cells.complaints import shown
from .reading import WEAK_SHARE, Evidence

_NO_UNIT = re.compile(r"\d( ?k|[KM])\b")  # whereas "280 K" is in kelvin, and "500G" in grams


def is_currency(unit: str) -> bool:
    return any(unicodedata.category(character) == "Sc" for character in unit)


def common_units(numbers: dict[str, Amount], column: Evidence) -> tuple[str, ...]:
    """Commonest first. Beside one unit a bare number has it; beside several it is its own."""
    texts = defaultdict(list)
    for text, amount in numbers.items():
        texts[amount.unit].append(text)
    units = sorted(texts, key=lambda unit: (-column.n_rows(texts[unit]), unit))
    if not (len(named := [*filter(None, units)]) == 1 and is_currency(named[0])):
        # A lone currency is kept however rare: it cannot be part of a code, nor alter a value.
        units = [unit for unit in units if not column.are_few(texts[unit])]
    return tuple(named if len(named := [*filter(None, units)]) < 2 else units)


def shows_magnitudes(numbers: dict[str, Amount], column: Evidence) -> bool:
    """If all its suffixes are steps of a thousand: several in a row, or one that is no unit."""
    suffixes = set(filter(str.isalpha, common_units(numbers, column)))
    if not suffixes <= MAGNITUDE_LETTERS.keys():
        return False
    steps = sorted({letter.lower(): MAGNITUDE_LETTERS[letter] for letter in suffixes}.values())
    if len(steps) > 1:
        return all(high == 1000 * low for low, high in pairwise(steps))
    return not column.are_few(
        text for text, amount in numbers.items() if amount.magnitude != 1 or _NO_UNIT.search(text)
    )


def doubt_on_magnitudes(numbers: dict[str, Amount], column: Evidence) -> str:
    """A warning, if the letters that `shows_magnitudes` took are rare, or mostly may be metres."""
    lettered = [text for text, amount in numbers.items() if amount.unit in MAGNITUDE_LETTERS]
    metres = [text for text in lettered if numbers[text].unit == "m"]
    if column.n_rows(metres) > column.n_rows(lettered) / 2:
        lettered = metres
    elif column.are_few(lettered) or not column.are_few(lettered, WEAK_SHARE):
        return ""
    factor = MAGNITUDE_LETTERS[numbers[lettered[0]].unit]
    return (
        f"holds {shown(lettered[0])}, whose letter is read as a factor of {factor:,.0f}. If it is "
        "a unit or part of a code, make the column numbers, or list it in categorical_features."
    )


class Mark(NamedTuple):
    decimal: str
    doubtful: str = ""  # see `Notation`
    warning: str = ""
    refusal: str = ""


def decimal_mark(numbers: dict[str, Amount], column: Evidence) -> Mark:
    telling: dict[str, list[str]] = {".": [], ",": []}
    either: dict[str, list[str]] = {".": [], ",": [], "": []}  # by the mark that they have
    for text, amount in numbers.items():
        mark = "." if amount.has(".") else "," * amount.has(",")
        if amount.fits(".") != amount.fits(","):
            telling["." if amount.fits(".") else ","].append(text)
        elif mark and abs(amount.figure(mark)) < 1:  # thousands do not begin with 0
            telling[mark].append(text)
        else:
            either[mark].append(text)
    decimal, mark = (max(".,", key=lambda x: column.n_rows(each[x])) for each in (telling, either))
    # Half the share, since a tenth of all numbers with three decimals are written with two.
    if not (marked := either[mark]) or not column.are_few(telling[decimal], WEAK_SHARE / 2):
        return Mark(decimal)
    name, pattern = ("comma", ",") if mark == "," else ("point", "[.]")
    if telling[decimal]:
        warning = (
            f"holds {shown(telling[decimal][0])}, so the {name} in {shown(marked[0])} is read as "
            f"marking {'decimals' if mark == decimal else 'thousands'}. Few other cells show that."
        )
        return Mark(decimal, warning="" if decimal == "." or column.are_few(marked) else warning)
    # Thousands and thousandths differ by one factor, which scaling removes, unless some numbers
    # go without the mark.
    if not (largest := max((abs(numbers[text].figure(".")) for text in either[""]), default=0)):
        return Mark(".", doubtful=mark)
    # Beside points for thousands, the numbers without one would end in the hundreds.
    if mark == "." and not 100 <= largest < 1000 and not is_currency(numbers[marked[0]].unit):
        return Mark(".")
    refusal = (
        f"holds {shown(marked[0])}, where the {name} may mark thousands or decimals. "
        rf"For thousands, use column.replace(r'{pattern}(\d+)', r'\g<1>.0', regex=True); for "
        rf"decimals, column.replace(r'{pattern}(\d+)', r'.\g<1>0', regex=True)."
    )
    return Mark(".", refusal=refusal)
