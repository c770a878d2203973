"""Recognising and encoding columns of numbers, whether they have a numeric dtype or are text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from statistics import mode
from typing import Self

import numpy as np
import pandas as pd

from ..cells import durations
from ..cells.amounts import LIMIT_SIGN, Amount, read_amounts
from ..cells.complaints import Complaint, shown
from ..cells.distinct import Cells, Notation, has_number_dtype
from ..cells.levels import MAX_LEVELS
from ..cells.rarity import common_keys
from .notation import common_units, decimal_mark, is_currency, magnitude_warning, shows_magnitudes
from .reading import (
    MANY_VALUES,
    N_EXAMPLES,
    ColumnProfile,
    Hint,
    Identifier,
    Parsed,
    Reading,
    read_as_missing,
)
from .scaling import Measure, Scaler
from .steps import Slot

# Each unit takes two slots. With more units than this, the suffixes are likelier parts of codes.
_MAX_UNITS = 3
# Fewer codes than this among numbers are typos such as "1O5", or stand for a missing value.
_FEWEST_CODES = 3
_DIGITS = re.compile(r"[0-9]+")
_PADDED = re.compile(r"0\d+")
_LIKE_A_CODE = re.compile(r"(?=.*[^\W\d])(?=.*\d)[\w./-]+|\d+(\.\d+){2,}")


class NumberScaler(Scaler, kind="numbers_step"):
    """The step for numbers.

    It takes durations too, so that the order of the slots does not depend on how they were written.
    """

    label = "numbers"

    def measures_of(
        self, name: str, column: pd.Series, notation: Notation, complaints: list[Complaint]
    ) -> Iterator[Measure]:
        form, rules = self.forms[name], self.rules
        if form in durations.FORMS:
            seconds = durations.read_seconds(column, form, notation, complaints, rules.seconds_in)
            yield Measure(Slot(name, name), seconds)
            return
        arrays = read_amounts(
            column, form or ".", notation, complaints, rules.amount_of, rules.mark_error
        )
        for values, unit in zip(arrays, notation.units or ("",), strict=True):
            yield Measure(
                Slot(name, f"{name}_{unit or 'plain'}" if len(arrays) > 1 else name), values
            )

    def units_of(self, name: str) -> tuple[str, ...]:
        """Return the units that a column had in the fit."""
        return (self.notations or {}).get(name, Notation()).units or ()

    def takes_plain_numbers(self, name: str) -> bool:
        units = self.units_of(name)
        return self.forms[name] not in durations.FORMS and len(units) < 2 and units != ("%",)


class Number(Reading):
    """A column of numbers."""

    name, steps = "number", (NumberScaler,)

    @classmethod
    def from_dtype(cls, column: pd.Series) -> Reading | None:
        return cls() if has_number_dtype(column) else None

    @classmethod
    def from_cells(cls, column: ColumnProfile) -> Reading | None:
        if column.hint is Hint.CATEGORY_DTYPE:
            return column.fallback
        if column.hint is not Hint.ALL_TEXT or (others := column.strays(_DIGITS.fullmatch)) is None:
            return as_numbers(column) or _as_unread_numbers(column)
        # Digits are codes if they were made text on purpose: pandas reads them as integers.
        is_padded = not column.are_few(filter(_PADDED.fullmatch, column.cells))
        is_clean = len(column.cells) - len(others) <= MAX_LEVELS and not column.has_missing_marks
        if is_padded or (is_clean and not others):
            return column.fallback
        reading = as_numbers(column) or _as_unread_numbers(column)
        if is_clean and column.are_few(others) and isinstance(reading, Number):
            warning = (
                f"holds {shown(min(others))} among digits, which are read as numbers. If they are "
                "codes, list it in categorical_features."
            )
            return replace(reading, warning=reading.warning or warning)
        return reading

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        # With several units, or with "%", a bare number would say less than the text does.
        if len(units := self.notation.units or ()) > 1 or units == ("%",):
            return None
        return read_amounts(column, self.form or ".", self.notation, complaints)[0]

    def without_rare_text(self, cells: Cells, row_ids: np.ndarray | None) -> Self:
        """Drop rare units too. Their numbers become missing, unless no other unit occurs."""
        reading, units = super().without_rare_text(cells, row_ids), self.notation.units or ()
        if not (units or reading.notation.has_rare_phrases):
            return reading
        amounts = [Amount.from_cell(cell, self.notation.has_magnitudes) for cell in cells.values]
        found = [amount.unit if amount.is_number else None for amount in amounts]
        common = common_keys(found, cells.positions, row_ids)
        kept = tuple(unit for unit in units if not unit or unit in common)
        kept = kept if any(kept) else ()
        phrases = set(reading.notation.phrases or ())
        others = [
            amount
            for amount, unit, text in zip(amounts, found, cells.texts, strict=True)
            if unit is not None and not amount.is_in(kept) and text.strip() not in phrases
        ]
        # A column without units drops the unit of a cell, if it is the only one and no magnitude.
        can_drop = not kept and all((x.unit,) == units and x.place(()) == 0 for x in others)
        has_rare_units = bool(others) and not can_drop
        notation = replace(
            reading.notation,
            units=kept,
            has_rare_phrases=reading.notation.has_rare_phrases or has_rare_units,
            has_rare_units=has_rare_units,
        )
        return replace(reading, notation=notation)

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


def as_numbers(column: ColumnProfile) -> Reading | None:
    """Return the column's reading if nearly all cells are numbers in a few units, or else None."""
    amount_of = cache(lambda text: Amount.from_cell(column.cells[text]))
    if (strays := column.strays(lambda text: amount_of(text).is_number)) is None:
        return None
    codes = list(filter(_LIKE_A_CODE.fullmatch, strays))
    has_codes = len(codes) >= _FEWEST_CODES and not column.are_few(codes)
    if has_codes and not isinstance(column.fallback, Identifier):
        return None
    numbers = {text: amount_of(text) for text in column.cells if text not in strays}
    own_warning = ""
    if has_magnitudes := shows_magnitudes(numbers, column):
        own_warning = magnitude_warning(numbers, column)
        numbers = {text: Amount.from_cell(column.cells[text], True) for text in numbers}
    units, mark = common_units(numbers, column)[:_MAX_UNITS], decimal_mark(numbers, column)
    numbers = {text: x for text, x in numbers.items() if x.fits(mark.decimal) and x.is_in(units)}
    if not column.can_be_missing(strays := column.cells.keys() - numbers):
        return None
    limits = list(filter(LIMIT_SIGN.match, numbers))
    bins = limits + [text for text in numbers if text[-1] == "+" and text[:-1] in numbers]
    # A few values such as "<5" and "10+", or in several units, are the levels of a category.
    if len(numbers) < MANY_VALUES and (len(units) > 1 or not column.are_few(bins)):
        return None
    if not column.are_few(_opposite_limits(limits, numbers)):
        return None
    expects_points = any(amount.has(".") for amount in numbers.values()) or (
        mark.decimal == "." and not any(map(is_currency, units))
    )
    notation = Notation(tuple(sorted(strays)), units, has_magnitudes, expects_points, mark.doubtful)
    is_written = strays or any(isinstance(column.cells[text], str) for text in numbers)
    is_seldom = sum(bool(amount.unit) for amount in numbers.values()) < len(numbers) / 2
    warning = mark.warning or own_warning or read_as_missing(strays, "numbers")
    return Number(
        mark.decimal if is_written else "",
        notation,
        "limits as their values" if limits else "",
        warning or (_assumed_unit(notation) if is_seldom else ""),
        mark.refusal,
    )


def _opposite_limits(limits: list[str], numbers: dict[str, Amount]) -> list[str]:
    """Return the limits that are opposites but would become one number, as "<6" and ">6"."""
    below = {numbers[text] for text in limits if text[0] in "<≤"}
    above = {numbers[text] for text in limits if text[0] in ">≥"}
    return [text for text in limits if numbers[text] in below & above]


def _assumed_unit(notation: Notation) -> str:
    """Return the warning for a column in which only some numbers carry its unit, or ""."""
    if len(units := notation.units or ()) != 1 or not units[0].isalpha():
        return ""
    return f"has the unit {units[0]!r} in only some cells. Its bare numbers are taken to be in it."


def unusual_cell(column: ColumnProfile) -> str:
    """Return the first text that is not a number or is not in the usual unit."""
    examples = column.examples(list(column.cells), N_EXAMPLES)
    usual = mode(Amount.from_cell(column.cells[text]).unit for text in examples)
    amounts = ((text, Amount.from_cell(cell)) for text, cell in column.cells.items())
    return next((text for text, x in amounts if not x.is_number or x.unit != usual), examples[0])


def _as_unread_numbers(column: ColumnProfile) -> Reading | None:
    """Return the fallback for a column of mostly numbers that cannot be read as numbers.

    It is a category with a note, or is left out with a warning. Any other column gives None.
    """
    share, levels = column.share_of(lambda text: Amount.from_cell(text).is_number), column.fallback
    if share < 0.5:
        return None
    found = f"numbers, but also {shown(unusual_cell(column))}"
    warning = (
        f"holds {found}, and nearly all its values differ, so it is left out. Write it as "
        "numbers in one notation and unit, or list it in categorical_features."
    )
    is_lost = isinstance(levels, Identifier) and share >= 0.8  # fewer do occur among hex ids
    return replace(levels, note="numbers among other cells", warning=warning if is_lost else "")
