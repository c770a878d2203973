"""Carrying the training-only columns past AutoGluon, to the models that name them.

They leave every table before the feature generator runs. Those of the pool become levels of its
index, which AutoGluon passes on and never reads. So they reach each fold, each sub-fit and the kept
copy of the pool, and are deleted with that copy. Those of the labelled rows are never needed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabular_pretrain.tables.copies import is_copy_of
from tabular_pretrain.tables.frames import stack
from tabular_pretrain.tables.hashing import row_hashes

TRAINING_ONLY = "training_only_features"


def checked_names(names: Any) -> list[str]:
    """Return a value of `training_only_features` as a list, and refuse all but names."""
    if names is None:
        return []
    if not (pd.api.types.is_list_like(names) and all(isinstance(name, str) for name in names)):
        raise ValueError(f"{TRAINING_ONLY} must be a list of column names. Got {names!r} instead.")
    return list(names)


def names_in(hyperparameters: object) -> list[str]:
    """Return the training-only columns that any model of a portfolio names."""
    if isinstance(hyperparameters, Mapping):
        own = checked_names(hyperparameters.get(TRAINING_ONLY))
        return list(dict.fromkeys(own + names_in(list(hyperparameters.values()))))
    if isinstance(hyperparameters, list | tuple):
        return [name for each in hyperparameters for name in names_in(each)]
    return []


def index_with_columns(
    pool: pd.DataFrame,
    names: list[str],
    labeled: list[pd.DataFrame],
    features: list[str],
    groupings: Sequence[str | list[str] | None],
) -> pd.MultiIndex:
    """Return an index for the pool that holds its row numbers and its training-only columns.

    A fold knows only its own rows, so the values that could give away any label are removed here.
    They are those of the copies of `labeled` rows, and of the rows in their groups.
    """
    is_related = is_copy_of(stack([each[features] for each in labeled]), pool[features])
    for grouping in filter(None, groupings):
        columns = [grouping] if isinstance(grouping, str) else list(grouping)
        for table in labeled:
            if set(columns) <= set(table) & set(pool):
                is_related |= np.isin(row_hashes(pool[columns]), row_hashes(table[columns]))
    cells = pool.reindex(columns=names).reset_index(drop=True)[~is_related]
    cells = cells.reindex(range(len(pool)))
    levels = [cells.index, *(cells[name] for name in names)]
    return pd.MultiIndex.from_arrays(levels, names=[None, *names])


def with_columns_of_index(pool: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the pool with those training-only columns that `index_with_columns` has hidden."""
    columns = {name: pool.index.get_level_values(name).array for name in names}
    return pool.reset_index(drop=True).assign(**columns)
