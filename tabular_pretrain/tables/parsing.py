"""Deciding how each column is read, from the labelled rows and the pool together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..support.types import Columns
from .cells.complaints import Complaint, raise_or_warn
from .cells.distinct import Cells
from .cells.levels import is_identifier
from .columns.categories import Category, category_of, has_common_level
from .columns.kinds import has_value_dtype, reading_from_cells, reading_from_dtype
from .columns.reading import Hint, Identifier, Parsed, RareLevels, Reading, most_odd_rows
from .columns.texts import Text, is_text
from .frames import joined, listed_columns
from .separators import check_points, check_splitting


@dataclass(frozen=True)
class ParsedTables:
    """The labelled rows and the pool, with each column parsed once into a faster dtype.

    The steps give the same result for these frames as for the original text.
    """

    # A column has several readings if it is both text and a category, or if the labelled rows alone
    # would be read otherwise than with the pool.
    readings: dict[str, list[Reading]]
    labeled: pd.DataFrame
    pool: pd.DataFrame

    @classmethod
    def of(
        cls,
        labeled: pd.DataFrame,
        pool: pd.DataFrame,
        categories: Columns | None,
        texts: Columns | str | None = "auto",
        row_ids: np.ndarray | None = None,
        is_whole_table: bool = True,
    ) -> Self:
        """Read both tables. `categories` and `texts` are the columns that the user declared.

        `row_ids` has an entry for each labelled row, and then for each row of the pool. Rows with
        the same id count as one where rare levels, phrases and units are left out. Only a
        whole table is checked for signs that its file was split at the wrong separator.
        """
        names = list(labeled.columns)
        declared = listed_columns(categories, names, "categorical_features")
        finds_text = texts is None or isinstance(texts, str)
        as_text = set() if finds_text else listed_columns(texts, names, "text_features")
        if is_whole_table and not declared:
            check_splitting(labeled if len(labeled) else pool)
        readings, of_labeled, of_pool, complaints = {}, {}, {}, list[Complaint]()
        for (name, first), (_, rest) in zip(labeled.items(), pool.items(), strict=True):
            is_declared, parsed = name in declared, None
            if name in as_text:
                readings[name] = _as_text(first, rest, is_declared, complaints, row_ids)
            else:
                readings[name], parsed = _read(
                    first, rest, is_declared, finds_text, complaints, row_ids
                )
            of_labeled[name] = first.array if parsed is None else parsed[: len(first)]
            of_pool[name] = rest.array if parsed is None else parsed[len(first) :]
        raise_or_warn(complaints)
        if is_whole_table and any(each[0].form == "," for each in readings.values()):
            check_points(labeled if len(labeled) else pool)
        return cls(
            readings, pd.DataFrame(of_labeled, copy=False), pd.DataFrame(of_pool, copy=False)
        )

    @property
    def text_columns(self) -> list[str]:
        return [name for name, each in self.readings.items() if isinstance(each[0], Text)]


def _as_text(
    labeled: pd.Series,
    pool: pd.Series,
    is_category: bool,
    complaints: list[Complaint],
    row_ids: np.ndarray | None,
) -> list[Reading]:
    """Return the readings of a declared text column, which is also a category if it repeats."""
    cells = Cells.of(joined([labeled, pool]), complaints)
    levels = reading_from_cells(cells, Hint.DECLARED)
    if not isinstance(levels, Category):
        return [levels]
    repeats = not is_identifier(cells.positions, fewest=1)
    readings: list[Reading] = [Text(), levels] if is_category or repeats else [Text()]
    return _without_rare_text(readings, cells, row_ids)


def _read(
    labeled: pd.Series,
    pool: pd.Series,
    is_declared: bool,
    finds_text: bool,
    complaints: list[Complaint],
    row_ids: np.ndarray | None,
) -> tuple[list[Reading], Parsed | None]:
    """Return a column's readings, and its parsed rows, or None if they are best left as given."""
    column = joined([labeled, pool])
    if column.dtype == object:
        column = column.infer_objects()
    if has_value_dtype(column) and not is_declared:
        is_typed = all(has_value_dtype(part) for part in (labeled, pool) if len(part))
        return [reading_from_dtype(column)], None if is_typed else column.array

    cells = Cells.of(column, complaints)
    hint = Hint.DECLARED if is_declared else _hint(labeled if labeled.notna().any() else pool)
    reading = reading_from_cells(cells, hint, len(labeled))
    if reading.refusal:
        complaints.append(Complaint(column.name, reading.refusal, ValueError))
        return [reading], None
    # The fit still knows which rare phrases it means as missing, and need not warn of them.
    kept = reading.without_rare_text(cells, row_ids).notation
    parser = replace(reading, notation=replace(kept, phrases=reading.notation.phrases))
    readings, parsed = [reading], parser.parse(column, cells, len(labeled), complaints)
    if len(labeled) and len(pool):
        levels = category_of(cells)
        readings = _keeping_the_labeled_rows(reading, levels, Cells.of(labeled, []), hint, parsed)
    may_be_text = isinstance(readings[0], Category | Identifier) and not readings[0].note
    if finds_text and may_be_text and not is_declared and is_text(cells, len(labeled)):
        readings = [Text(), *(x for x in readings if not isinstance(x, Identifier))]
    complaints += [Complaint(column.name, each.warning) for each in readings if each.warning]
    readings = _without_rare_text(readings, cells, row_ids)
    kinds = [type(each) for each in readings if not isinstance(each, Text)]
    return readings, parsed if kinds == [type(reading)] else None


def _without_rare_text(
    readings: list[Reading], cells: Cells, row_ids: np.ndarray | None
) -> list[Reading]:
    """Drop what would hold text from too few rows: rare phrases and units, or a whole category."""
    kept = [
        each.without_rare_text(cells, row_ids)
        for each in readings
        if not isinstance(each, Category) or has_common_level(cells, row_ids)
    ]
    return kept or [RareLevels()]


def _hint(column: pd.Series) -> Hint:
    """Return what a column's dtype and the types of its cells say about its kind."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Hint.CATEGORY_DTYPE
    cells = Cells.of(column, [])
    pairs = zip(cells.values, cells.counts, strict=True)
    n_others = sum(count for value, count in pairs if not isinstance(value, str))
    return Hint.ALL_TEXT if n_others <= most_odd_rows(sum(cells.counts)) else Hint.NONE


def _keeping_the_labeled_rows(
    joint: Reading, levels: Reading, labeled: Cells, hint: Hint, parsed: Parsed | None
) -> list[Reading]:
    """Return the joint reading, and another if that one alone would merge labelled values.

    `joint` is how the labelled rows and the pool are read together, and `parsed` is what it made of
    them. `levels` reads the same cells as a category.
    """
    own = reading_from_cells(labeled, hint)
    if own.refusal or not own.steps:
        return [joint]
    phrases = {text.strip() for text in labeled.texts} & set(joint.notation.phrases or ())
    if own.holds_values:
        if joint.holds_values and phrases <= set(own.notation.phrases or ()):
            return [replace(joint, warning=joint.warning or joint.warning_beside(own, labeled))]
        # The category takes the cells of the pool that are no such values.
        own = replace(own, notation=replace(own.notation, phrases=None))
        return [joint if isinstance(joint, Category) else levels, own]
    if isinstance(joint, Identifier):
        return [joint if is_identifier(labeled.positions, fewest=1) else levels]
    if not joint.holds_values:
        return [joint]
    if parsed is None:
        merges = bool(phrases)
    else:
        merges = len(pd.unique(parsed[: len(labeled.positions)])) < len(set(labeled.positions))
    return [joint, levels] if merges else [joint]
