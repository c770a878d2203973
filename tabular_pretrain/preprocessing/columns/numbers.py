"""Numbers, as a dtype or as people write them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..cells import durations
from ..cells.amounts import Amount, read_amounts
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, as_text, has_number_dtype
from ..cells.levels import MAX_LEVELS
from .reading import MANY, Evidence, Hint, Parsed, Reading
from .scaling import Measure, Scaler
from .steps import Slot
from .unused import Identifier

_MAX_UNITS = 3  # each takes two slots; with more, the suffixes are likelier parts of codes
_LIKE_A_CODE = re.compile(r"(?=.*[^\W\d])(?=.*\d)[\w./-]+|\d+(\.\d+){2,}")


class NumberScaler(Scaler, kind="numbers_step"):
    """Durations too, so that the order of the numbers does not depend on how they were written."""

    label = "numbers"

    def measures_of(
        self, name: str, column: pd.Series, notation: Notation, complaints: list[Complaint]
    ) -> Iterator[Measure]:
        if (form := self.forms[name]) in durations.FORMS:
            yield Measure(
                Slot(name, name), durations.read_seconds(column, form, notation, complaints)
            )
            return
        # The first rules read "50k" as 50, and the scaling of such a fit expects that.
        arrays = read_amounts(column, form or ".", notation, complaints, self.reading_rules_ > 1)
        for values, unit in zip(arrays, notation.units or ("",), strict=True):
            yield Measure(
                Slot(name, f"{name}_{unit or 'plain'}" if len(arrays) > 1 else name), values
            )

    def units_of(self, name: str) -> tuple[str, ...]:
        return (self.notations or {}).get(name, Notation()).units or ()

    def takes_plain_numbers(self, name: str) -> bool:
        units = self.units_of(name)
        return self.forms[name] not in durations.FORMS and len(units) < 2 and units != ("%",)


class Number(Reading):
    name, steps = "number", (NumberScaler,)

    @classmethod
    def of_dtype(cls, column: pd.Series) -> Reading | None:
        return cls() if has_number_dtype(column) else None

    @classmethod
    def of_cells(cls, column: Evidence) -> Reading | None:
        hint = column.hint
        if hint is Hint.CATEGORY_DTYPE or (hint is Hint.ALL_TEXT and _are_codes(column)):
            return column.as_levels
        return _as_numbers(column)

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        # With several units, or with "%", a bare number would say less than the text does.
        if len(units := self.notation.units or ()) > 1 or units == ("%",):
            return None
        return read_amounts(column, self.form or ".", self.notation, complaints)[0]

    def warning_beside(self, own: Reading, labeled: Cells) -> str:
        if (own.form, self.form) == (".", ",") and any("." in text for text in labeled.texts):
            return (
                "has decimal commas in X_unlabeled, so the points in X are read as marking "
                "thousands."
            )
        is_bare = isinstance(own, Number) and not own.notation.units
        return _assumed_unit(self.notation) if is_bare else ""

    def details(self) -> list[str]:
        details = [{".": "from text", ",": "decimal comma"}.get(self.form, ""), self.note]
        if len(units := self.notation.units or ()) > 1:
            details.append(f"one for each of the units {', '.join(map(shown, units))}")
        return details


def _are_codes(column: Evidence) -> bool:
    """Whether digits were made text on purpose: pandas would have read them as integers."""
    if (strays := column.strays(str.isdigit)) is None or any(
        "." in each or "," in each for each in strays
    ):
        return False
    is_clean = not strays and not column.has_missing_marks and len(column.cells) <= MAX_LEVELS
    return is_clean or any(re.fullmatch(r"0\d+", text) for text in column.cells)


def _as_numbers(column: Evidence) -> Reading | None:
    cells, levels = column.cells, column.as_levels
    amounts: dict[str, Amount] = {}

    def is_read(text: str) -> bool:
        amounts[text] = Amount.of(cells[text])
        return amounts[text].fits(".") or amounts[text].fits(",")

    if (strays := column.strays(is_read)) is None:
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
    has_codes = not are_typos and not isinstance(levels, Identifier)
    if has_codes or len(strays) > column.n_strays_allowed:
        return _as_codes_among_numbers(cells, levels)
    if len(cells) < MANY and (len(units) > 1 or any(f"{text}+" in cells for text in cells)):
        return None
    numbers = {text: amount for text, amount in numbers.items() if text not in strays}
    decimal, refusal = _decimal_mark(numbers, decimal)
    has_thousands = decimal == "." or any(amount.has(".") for amount in numbers.values())
    notation = Notation(tuple(sorted(strays)), units[:_MAX_UNITS], has_magnitudes, has_thousands)
    is_written = strays or any(isinstance(cells[text], str) for text in numbers)
    is_seldom = sum(bool(amount.unit) for amount in numbers.values()) < len(numbers) / 2
    warning = _assumed_unit(notation) if is_seldom else ""
    return Number(decimal if is_written else "", notation, "", warning, refusal)


def _assumed_unit(notation: Notation) -> str:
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
    if len(cells) < MANY or np.mean(is_number) < 0.5:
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
    is_lost = isinstance(levels, Identifier) and np.mean(is_number) >= 0.8
    return replace(levels, note=found, warning=warning if is_lost else "")
