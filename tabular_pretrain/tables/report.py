"""The column report, which shows what the front end made of each column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import pandas as pd

from ..support.parts import Key, Part
from .cells.distinct import missing_cells
from .columns.reading import Reading
from .layout import Layout

BY_PREPROCESSOR = "by preprocessor"


@dataclass(frozen=True)
class ColumnFacts(Part, kind="column_facts"):
    """One row of `column_report_`."""

    column: Annotated[str, Key("column")]
    read_as: Annotated[str, Key("read_as")]
    width: Annotated[int, Key("width")]
    missing_share: Annotated[float, Key("missing_share")]
    left_out_because: Annotated[str, Key("left_out_because")]


def column_facts(
    frame: pd.DataFrame, readings: Mapping[str, list[Reading]] | None, layout: Layout
) -> list[ColumnFacts]:
    """Describe each column of the fit. `readings` is None for a user's own preprocessor."""
    widths = dict.fromkeys(frame.columns, 0)
    for source, levels in zip(layout.sources, layout.levels, strict=True):
        if layout.columns[source] in widths:
            widths[layout.columns[source]] += len(levels) or 1
    facts = []
    for name, column in frame.items():
        read_as, reason, has_marks = BY_PREPROCESSOR, "", False
        if readings is not None:
            first = readings[name][0]
            read_as = " and ".join(map(str, readings[name])) if widths[name] else "left out"
            reason = "" if widths[name] else str(first)
            has_marks = first.has_missing_marks
        missing_share = float(missing_cells(column, has_marks).mean())
        facts.append(ColumnFacts(name, read_as, widths[name], missing_share, reason))
    return facts
