"""Describing, for a warning or a plot, how some rows differ from the labelled ones."""

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from ..tables.cells.complaints import shown
from ..tables.cells.distinct import Cells, missing_cells
from ..tables.layout import Layout
from ..tables.rows import Rows

_MOST_COLUMNS = 3  # more would make a message hard to read
_SHARE_OF_THE_LARGEST = 0.5  # a smaller difference is not worth naming
# If the shares of missing cells differ by more than this, they are quoted in place of the ranges.
_LEAST_CHANGE_IN_MISSING = 0.5
# A range is quoted between these quantiles, so that outliers do not stretch it.
_RANGE = (0.05, 0.95)


def difference_sizes(
    labeled: np.ndarray, others: np.ndarray, layout: Layout, columns: list[str]
) -> pd.Series:
    """Return how much two sets of encoded rows differ in each of `columns`, the largest first.

    The size of a difference lies between 0 and 1. It is the Kolmogorov-Smirnov statistic for
    numbers, and the total variation distance for levels.
    """
    sizes = dict.fromkeys(columns, 0.0)
    for slot, source in enumerate(layout.sources):
        if (name := layout.columns[source]) not in sizes:
            continue
        ours, theirs = labeled[:, slot], others[:, slot]
        if layout.levels[slot]:
            size = _level_shares(ours, theirs).diff(axis=1).iloc[:, 1].abs().sum() / 2
        else:
            size = ks_2samp(ours, theirs, method="asymp").statistic
        sizes[name] = max(sizes[name], float(size))
    return pd.Series(sizes).sort_values(ascending=False, kind="stable")


def describe_differences(labeled: Rows, outside: Rows, layout: Layout, columns: list[str]) -> str:
    """Return a phrase that names the columns, and the values, that tell the two sets apart."""
    sizes = difference_sizes(labeled.values, outside.values, layout, columns)
    names = sizes.index[sizes >= _SHARE_OF_THE_LARGEST * sizes.max()][:_MOST_COLUMNS]
    return "; ".join(
        f"{name!r} {_describe_column(labeled, outside, layout, name)}" for name in names
    )


def _level_shares(*columns: np.ndarray) -> pd.DataFrame:
    """Return the share of each level, with a row for each level and a column for each argument."""
    each = [pd.Series(column).value_counts(normalize=True) for column in columns]
    return pd.concat(each, axis=1, keys=range(len(each))).fillna(0)


def _describe_column(labeled: Rows, outside: Rows, layout: Layout, name: str) -> str:
    """Return a clause, to follow the column's name, on how its cells differ."""
    if name in layout.text_slots:
        return "holds other words in those rows"
    slot, sides = layout.sources.index(layout.columns.index(name)), (labeled, outside)
    # The outputs of a user's preprocessor need not be columns.
    columns = [x.frame[name] if name in x.frame else pd.Series(x.values[:, slot]) for x in sides]
    are_levels = any(
        layout.levels[n] for n in np.flatnonzero(np.equal(layout.sources, layout.sources[slot]))
    )
    if are_levels:
        cells = [Cells.of(column, []) for column in columns]
        shares = _level_shares(*(each.by_row(map(shown, each.texts), "missing") for each in cells))
        level = (shares[1] - shares[0]).abs().idxmax()
        return "is {} in {:.0%} of the labelled rows, but {:.0%} of those".format(
            level, *shares.loc[level]
        )
    missing = [missing_cells(column, True) for column in columns]
    change = abs(missing[0].mean() - missing[1].mean())
    if change > _LEAST_CHANGE_IN_MISSING or any(each.all() for each in missing):
        return "is missing in {:.0%} of the labelled rows, but {:.0%} of those".format(
            *map(np.mean, missing)
        )
    ranges = (
        _describe_range(x[~is_missing], side.values[~is_missing, slot])
        for x, is_missing, side in zip(columns, missing, sides, strict=True)
    )
    return "is {} in the labelled rows, but {} in those".format(*ranges)


def _describe_range(cells: pd.Series, values: np.ndarray) -> str:
    """Return the range of most cells as the user wrote them. Their encoded `values` order them."""
    ends = values.argsort()[np.round(np.array(_RANGE) * (len(values) - 1)).astype(int)]
    texts = [f"{x:.6g}" if isinstance(x, float) else str(x)[:40] for x in cells.iloc[ends].tolist()]
    return " to ".join(dict.fromkeys(texts))
