"""Noticing a file that was read with the wrong separators, or from a line above its header."""

import re

import numpy as np
import pandas as pd

from ..support.warning import warn_the_caller

# This many lines are enough to see whether each holds a separator equally often.
_N_LINES = 20


def check_splitting(frame: pd.DataFrame) -> None:
    """Refuse a table whose lines were not split into columns, and warn of a misplaced header."""
    refuse_unsplit_lines(frame, "X")
    if advice := misplaced_header(frame, "X"):
        warn_the_caller(advice)


def refuse_unsplit_lines(frame: pd.DataFrame, table_name: str) -> None:
    """Raise an error if every line still holds a separator.

    The lines are put together again first, because decimal commas split them in other places, and
    pandas then moves some pieces to the index.
    """
    middle = frame.iloc[len(frame) // 4 : len(frame) - len(frame) // 4]  # without titles and notes
    texts = middle.iloc[:_N_LINES].select_dtypes(exclude="number")
    if not texts.shape[1] and not frame.columns.str.contains(r"[;\t|]").any():
        return
    header = "".join([*frame.columns, *(str(name or "") for name in frame.index.names)])
    pieces = zip(texts.index.to_flat_index(), texts.to_numpy(object), strict=True)
    lines = [
        ",".join(map(str, [*(index if isinstance(index, tuple) else [index]), *cells]))
        for index, cells in pieces
    ]
    has_no_header = all(re.fullmatch(r"x?\d+", name) for name in frame.columns)
    for mark in ";\t|" + " " * (frame.shape[1] == 1):
        counts, n_marks = [line.count(mark) for line in lines], header.count(mark)
        is_even = min(counts) == max(counts) > 0
        between_numbers = is_even and all(re.search(rf"\d[{mark}] ?-?\d", line) for line in lines)
        if mark == " ":
            is_unsplit = between_numbers and counts[0] == n_marks > 1
        elif has_no_header or (frame.shape[1] == 1 and not n_marks):  # or a title for a header
            is_unsplit = between_numbers and counts[0] >= frame.shape[1] - 2
        else:
            is_in_header = n_marks >= frame.shape[1] and counts[0] > 0
            is_unsplit = is_in_header or (between_numbers and counts[0] == n_marks)
        if is_unsplit:
            raise _unsplit_error(table_name, mark)


def refuse_unsplit_header(frame: pd.DataFrame, table_name: str, expected: list[str]) -> None:
    """Raise an error if most of the `expected` columns are run together in the frame's names."""
    for mark in ",;\t| ":
        # A header is cut at the commas in its names, if it was read with commas as separators.
        headers = [",".join(frame.columns)] if mark != "," else frame.columns
        pieces = [header.split(mark) for header in headers if mark in header]
        found = {name.strip(' "') for names in pieces for name in names}.intersection(expected)
        if len(found) > max(1, len(expected) / 2):
            raise _unsplit_error(table_name, mark)


def _unsplit_error(table_name: str, mark: str) -> ValueError:
    return ValueError(
        f"The rows of {table_name} are not split into their columns: each holds {mark!r}. Read "
        f"the file with sep={mark!r} in pandas.read_csv."
    )


def misplaced_header(frame: pd.DataFrame, table_name: str) -> str:
    """Return advice if most columns are unnamed or in the index, as under a title. Else nothing."""
    index, n_unnamed = frame.index, frame.columns.str.fullmatch(r"Unnamed: \d+").sum()
    is_in_index = index.nlevels > frame.shape[1] and not any(index.names)
    if is_in_index or n_unnamed > frame.shape[1] / 2 or frame.columns[0].startswith("sep="):
        return (
            f"Most columns of {table_name} have no name, and the first is "
            f"{frame.columns[0][:40]!r}. If lines stand above the file's header, read it with "
            "skiprows= in pandas.read_csv."
        )
    return ""


def check_points(frame: pd.DataFrame) -> None:
    """Warn if pandas may have read "12.050" as 12.05, in a table that has decimal commas."""
    suspects, has_three_decimals = [], False
    for name, column in frame.select_dtypes("floating").items():
        sizes = np.abs(column.to_numpy(np.float64, na_value=np.nan))
        sizes = sizes[sizes > 0]
        if ((sizes >= 1) & (sizes < 1000) & (sizes.round(3) == sizes)).all() and (sizes % 1).any():
            suspects.append(name)
            has_three_decimals |= bool((sizes.round(2) != sizes).any())
    if has_three_decimals:
        warn_the_caller(
            f"Other columns have decimal commas, so the points in {suspects[:10]} may have marked "
            "thousands. If so, read the file with decimal=',', thousands='.' in pandas.read_csv."
        )
