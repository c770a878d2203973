"""Reading the labelled rows and the pool together: both have a say, and each is parsed once."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from ..support.types import Columns
from .cells.amounts import read_amounts
from .cells.complaints import Complaint, tell
from .cells.distinct import Cells
from .cells.durations import MINUTES, TWO_PARTS, read_seconds
from .cells.levels import MAX_LEVELS, as_levels, is_identifier
from .cells.times import ISO, read_times
from .columns.kinds import (
    LEVELS,
    VALUES,
    Hint,
    Kind,
    Reading,
    assumed_unit,
    has_value_dtype,
    is_text,
    reading_of_cells,
    reading_of_dtype,
)
from .frames import joined
from .separators import check_splitting

Parsed: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


@dataclass(frozen=True)
class ParsedTables:
    """The steps take a column in this form as they take its text."""

    readings: dict[str, list[Reading]]  # two, where the labelled rows alone would be read otherwise
    labeled: pd.DataFrame
    pool: pd.DataFrame

    @classmethod
    def of(
        cls,
        labeled: pd.DataFrame,
        pool: pd.DataFrame,
        categories: Columns | None,
        texts: Columns | str | None = "auto",
    ) -> Self:
        names = list(labeled.columns)
        declared = _listed(categories, names, "categorical_features")
        finds_text = texts is None or isinstance(texts, str)
        as_text = set() if finds_text else _listed(texts, names, "text_features")
        if not declared:
            check_splitting(labeled if len(labeled) else pool)
        readings, of_labeled, of_pool, complaints = {}, {}, {}, list[Complaint]()
        for (name, first), (_, rest) in zip(labeled.items(), pool.items(), strict=True):
            if name in as_text:
                readings[name], parsed = _as_text(first, rest, name in declared, complaints), None
            else:
                readings[name], parsed = _read(
                    first, rest, name in declared, finds_text, complaints
                )
            of_labeled[name] = first.array if parsed is None else parsed[: len(first)]
            of_pool[name] = rest.array if parsed is None else parsed[len(first) :]
        tell(complaints)
        return cls(
            readings, pd.DataFrame(of_labeled, copy=False), pd.DataFrame(of_pool, copy=False)
        )

    @property
    def text_columns(self) -> list[str]:
        return [name for name, each in self.readings.items() if each[0].kind is Kind.TEXT]


def _as_text(
    labeled: pd.Series, pool: pd.Series, is_category: bool, complaints: list[Complaint]
) -> list[Reading]:
    """And as a category too, if its values repeat."""
    cells = Cells.of(joined([labeled, pool]), complaints)
    levels = reading_of_cells(cells, Hint.DECLARED)
    if levels.kind not in LEVELS:
        return [levels]
    repeats = not is_identifier(cells.positions, fewest=1)
    return [Reading(Kind.TEXT), *([levels] if is_category or repeats else [])]


def _read(
    labeled: pd.Series,
    pool: pd.Series,
    is_declared: bool,
    finds_text: bool,
    complaints: list[Complaint],
) -> tuple[list[Reading], Parsed | None]:
    """Return None in place of both parts parsed, if they are best left as they are."""
    column = joined([labeled, pool])
    if column.dtype == object:
        column = column.infer_objects()
    if has_value_dtype(column) and not is_declared:
        is_typed = all(has_value_dtype(part) for part in (labeled, pool) if len(part))
        return [reading_of_dtype(column)], None if is_typed else column.array

    cells = Cells.of(column, complaints)
    hint = Hint.DECLARED if is_declared else _hint(labeled if labeled.notna().any() else pool)
    reading = reading_of_cells(cells, hint, len(labeled))
    if reading.refusal:
        complaints.append(Complaint(column.name, reading.refusal, ValueError))
        return [reading], None
    readings, parsed = [reading], _parse(column, cells, reading, len(labeled), complaints)
    if len(labeled) and len(pool):
        levels = Reading(Kind.MANY_LEVELS if len(cells.values) > MAX_LEVELS else Kind.CATEGORY)
        readings = _keeping_the_labeled_rows(reading, levels, Cells.of(labeled, []), hint, parsed)
    if finds_text and not is_declared and is_text(readings[0], cells, len(labeled)):
        readings = [Reading(Kind.TEXT), *(x for x in readings if x.kind is not Kind.IDENTIFIER)]
    complaints += [Complaint(column.name, each.warning) for each in readings if each.warning]
    kinds = [each.kind for each in readings if each.kind is not Kind.TEXT]
    return readings, parsed if kinds == [reading.kind] else None


def _hint(column: pd.Series) -> Hint:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Hint.CATEGORY_DTYPE
    has_strings = pd.api.types.infer_dtype(column.astype(object).dropna()) == "string"
    return Hint.ALL_TEXT if has_strings else Hint.NONE


def _parse(
    column: pd.Series, cells: Cells, reading: Reading, n_labeled: int, complaints: list[Complaint]
) -> Parsed | None:
    form, notation = reading.form, reading.notation
    if reading.kind is Kind.NUMBER:
        # With several units, or with "%", a bare number would say less than the text does.
        if len(units := notation.units or ()) > 1 or units == ("%",):
            return None
        return read_amounts(column, form or ".", notation, complaints)[0]
    if reading.kind is Kind.DURATION:
        if form in (TWO_PARTS, MINUTES):  # whose unit a timedelta would claim to know
            return None
        return pd.to_timedelta(read_seconds(column, form, notation, complaints), "s").array
    if reading.kind is Kind.DATE:
        return read_times(column, form or ISO, notation, complaints)
    return as_levels(cells, n_labeled) if reading.kind in LEVELS else None


def _keeping_the_labeled_rows(
    joint: Reading, levels: Reading, labeled: Cells, hint: Hint, parsed: Parsed | None
) -> list[Reading]:
    """Add the reading that they would get alone, where the joint one would merge some of them."""
    own = reading_of_cells(labeled, hint)
    if own.refusal or own.kind not in VALUES + LEVELS:
        return [joint]
    phrases = {text.strip() for text in labeled.texts} & set(joint.notation.phrases or ())
    if own.kind in VALUES:
        if joint.kind in VALUES and phrases <= set(own.notation.phrases or ()):
            return [joint._replace(warning=joint.warning or _reread(own, joint, labeled))]
        # The category takes the cells of the pool that are no such values.
        own = own._replace(notation=replace(own.notation, phrases=None))
        return [joint if joint.kind in LEVELS else levels, own]
    if joint.kind is Kind.IDENTIFIER:
        return [joint if is_identifier(labeled.positions, fewest=1) else levels]
    if joint.kind not in VALUES:
        return [joint]
    if parsed is None:
        merges = bool(phrases)
    else:
        merges = len(pd.unique(parsed[: len(labeled.positions)])) < len(set(labeled.positions))
    return [joint, levels] if merges else [joint]


def _reread(own: Reading, joint: Reading, labeled: Cells) -> str:
    """A warning, if the pool gives the numbers of X a decimal mark or a unit that they lack."""
    if (own.form, joint.form) == (".", ",") and any("." in text for text in labeled.texts):
        return (
            "has decimal commas in X_unlabeled, so the points in X are read as marking thousands."
        )
    return (
        assumed_unit(joint.notation) if own.kind is Kind.NUMBER and not own.notation.units else ""
    )


def _listed(features: Columns | None, names: list[str], parameter: str) -> set[str]:
    """Resolve names, positions or a boolean mask."""
    listed = [] if features is None else list(features)
    if listed and all(isinstance(item, bool | np.bool_) for item in listed):
        if len(listed) != len(names):
            raise ValueError(
                f"{parameter} is a mask of {len(listed)}, but X has {len(names)} columns."
            )
        return {name for name, is_category in zip(names, listed, strict=True) if is_category}
    declared = set()
    for item in listed:
        if str(item) in names:
            declared.add(str(item))
        elif isinstance(item, Integral) and 0 <= int(item) < len(names):
            declared.add(names[int(item)])
        else:
            raise ValueError(f"{parameter} holds {item!r}, which is not a column of X.")
    return declared
