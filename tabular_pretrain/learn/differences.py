"""Saying how a part of the pool differs from the labelled rows."""

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from ..tables.cells.complaints import shown
from ..tables.cells.distinct import Cells, missing_cells
from ..tables.layout import Layout
from ..tables.rows import Rows

_MOST_COLUMNS = 3  # in a message
_SHARE_OF_THE_LARGEST = 0.5  # a smaller difference is not worth naming


def telling_columns(
    labeled: np.ndarray, others: np.ndarray, layout: Layout, columns: list[str]
) -> pd.Series:
    """For each of `columns`, how well it tells the compact rows apart, from 0 to 1; best first."""
    sizes = dict.fromkeys(columns, 0.0)
    for slot, source in enumerate(layout.sources):
        if (name := layout.columns[source]) not in sizes:
            continue
        ours, theirs = labeled[:, slot], others[:, slot]
        if layout.levels[slot]:
            size = _shares(ours, theirs).diff(axis=1).iloc[:, 1].abs().sum() / 2
        else:
            size = ks_2samp(ours, theirs, method="asymp").statistic
        sizes[name] = max(sizes[name], float(size))
    return pd.Series(sizes).sort_values(ascending=False, kind="stable")


def describe_differences(labeled: Rows, outside: Rows, layout: Layout, columns: list[str]) -> str:
    """Return a phrase that names the columns, and the values, that tell the two sets apart."""
    sizes = telling_columns(labeled.values, outside.values, layout, columns)
    names = sizes.index[sizes >= _SHARE_OF_THE_LARGEST * sizes.max()][:_MOST_COLUMNS]
    return "; ".join(f"{name!r} {_difference(labeled, outside, layout, name)}" for name in names)


def _shares(*columns: np.ndarray) -> pd.DataFrame:
    each = [pd.Series(column).value_counts(normalize=True) for column in columns]
    return pd.concat(each, axis=1, keys=range(len(each))).fillna(0)


def _difference(labeled: Rows, beyond: Rows, layout: Layout, name: str) -> str:
    if name in layout.text_slots:
        return "holds other words in those rows"
    slot, sides = layout.sources.index(layout.columns.index(name)), (labeled, beyond)
    # The outputs of a user's preprocessor need not be columns.
    columns = [x.frame[name] if name in x.frame else pd.Series(x.values[:, slot]) for x in sides]
    are_levels = any(
        layout.levels[n] for n in np.flatnonzero(np.equal(layout.sources, layout.sources[slot]))
    )
    if are_levels:
        cells = [Cells.of(column, []) for column in columns]
        shares = _shares(*(each.by_row(map(shown, each.texts), "missing") for each in cells))
        level = (shares[1] - shares[0]).abs().idxmax()
        return "is {} in {:.0%} of the labelled rows, but {:.0%} of those".format(
            level, *shares.loc[level]
        )
    gaps = [missing_cells(column, True) for column in columns]
    if abs(gaps[0].mean() - gaps[1].mean()) > 0.5 or any(each.all() for each in gaps):
        return "is missing in {:.0%} of the labelled rows, but {:.0%} of those".format(
            *map(np.mean, gaps)
        )
    ranges = (
        _range(x[~gap], side.values[~gap, slot])
        for x, gap, side in zip(columns, gaps, sides, strict=True)
    )
    return "is {} in the labelled rows, but {} in those".format(*ranges)


def _range(cells: pd.Series, values: np.ndarray) -> str:
    """Of nine in ten, as the user wrote them. `values` are their scaled numbers."""
    ends = values.argsort()[np.round(np.array([0.05, 0.95]) * (len(values) - 1)).astype(int)]
    texts = [f"{x:.6g}" if isinstance(x, float) else str(x)[:40] for x in cells.iloc[ends].tolist()]
    return " to ".join(dict.fromkeys(texts))
