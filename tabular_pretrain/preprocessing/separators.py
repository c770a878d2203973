"""Noticing a file that was split at the wrong character, or whose header was not its first line."""

import re

import pandas as pd

from ..support.warning import warn_the_caller


def check_splitting(frame: pd.DataFrame) -> None:
    _refuse_unsplit_lines(frame)
    _check_header(frame)


def _refuse_unsplit_lines(frame: pd.DataFrame) -> None:
    """Decimal commas split such lines in other places, and pandas moves pieces to the index."""
    if (
        not (texts := frame.iloc[:20].select_dtypes(exclude="number")).shape[1]
        and not frame.columns.str.contains(r"[;\t|]").any()
    ):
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
        between_numbers = is_even and all(re.search(rf"\d[{mark}]-?\d", line) for line in lines)
        if mark == " ":
            is_unsplit = between_numbers and counts[0] == n_marks > 1
        elif has_no_header:
            is_unsplit = between_numbers and counts[0] >= frame.shape[1] - 2
        else:
            is_in_header = n_marks >= frame.shape[1] and counts[0] > 0
            is_unsplit = is_in_header or (between_numbers and counts[0] == n_marks)
        if is_unsplit:
            raise ValueError(
                f"The rows of X are not split into their columns: each holds {mark!r}. Read the "
                f"file with sep={mark!r} in pandas.read_csv."
            )


def _check_header(frame: pd.DataFrame) -> None:
    """Under a title, pandas leaves columns unnamed, or moves most of them to the index."""
    index, n_unnamed = frame.index, frame.columns.str.fullmatch(r"Unnamed: \d+").sum()
    is_in_index = index.nlevels > frame.shape[1] and not any(index.names)
    if is_in_index or n_unnamed > frame.shape[1] / 2 or frame.columns[0].startswith("sep="):
        warn_the_caller(
            f"Most columns of X have no name, and the first is {frame.columns[0][:40]!r}. If lines "
            "stand above the file's header, read it with skiprows= in pandas.read_csv."
        )
