"""What a column of numbers as a whole shows of its units, magnitudes and decimal mark."""

import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from ..cells.amounts import MAGNITUDE_LETTERS, Amount
from ..cells.complaints import shown
from .reading import Evidence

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
    if not (marked := either[mark]) or not column.are_few(telling[decimal]):
        return Mark(decimal)
    sizes = {text: abs(numbers[text].figure(".")) for text in either[""]}
    large = [text for text in sizes if sizes[text] >= 1000]  # thousands would have had their mark
    by_size = "." if column.are_few(large) or column.are_few(marked) else mark
    name, pattern = ("comma", ",") if mark == "," else ("point", "[.]")
    if telling[decimal]:
        warning = (
            f"holds {shown(telling[decimal][0])}, so the {name} in {shown(marked[0])} is read as "
            f"marking {'decimals' if mark == decimal else 'thousands'}. Few other cells show that."
        )
        return Mark(
            decimal, warning="" if decimal == by_size or column.are_few(marked) else warning
        )
    # Thousands and thousandths differ by one factor, which scaling removes, unless some numbers
    # go without the mark.
    if not (largest := max(sizes.values(), default=0)):
        return Mark(".", doubtful=mark)
    is_small = largest < 100 and not is_currency(numbers[marked[0]].unit)
    if by_size == mark and (large or is_small):
        return Mark(mark)
    refusal = (
        f"holds {shown(marked[0])}, where the {name} may mark thousands or decimals. "
        rf"For thousands, use column.replace(r'{pattern}(\d+)', r'\g<1>.0', regex=True); for "
        rf"decimals, column.replace(r'{pattern}(\d+)', r'.\g<1>0', regex=True)."
    )
    return Mark(".", refusal=refusal)
