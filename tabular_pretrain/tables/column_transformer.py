"""The built-in front end's steps as a scikit-learn `ColumnTransformer`.

Users get it as `preprocessor_`. It holds the very steps that `FrontEnd` fits and runs.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator

from ..support.parts import Key, StandIn, State
from .columns.steps import Step

ColumnKeys = list[str] | list[int]  # names, or positions if the table has no names
NamedStep = tuple[str, Step, ColumnKeys]


def as_column_transformer(steps: list[NamedStep], columns: ColumnKeys) -> ColumnTransformer:
    """Return a fitted `ColumnTransformer` of fitted steps, for a table with these columns."""
    # A ColumnTransformer learns its columns only in `fit`, so it is fitted on one empty row.
    frozen = [(label, FrozenEstimator(step), used) for label, step, used in steps]
    with config_context(transform_output="default"):
        transformer = ColumnTransformer(frozen).fit(pd.DataFrame(np.nan, [0], columns))
    transformer.transformers = [(label, clone(step), used) for label, step, used in steps]
    transformer.transformers_[: len(steps)] = steps
    return transformer


def built_in_steps(transformer: BaseEstimator) -> list[NamedStep]:
    """Return the steps of a built-in front end, or an empty list for any other transformer."""
    if type(transformer) is not ColumnTransformer or transformer.remainder != "drop":
        return []
    listed = getattr(transformer, "transformers_", None) or transformer.transformers
    steps = [each for each in listed if each[0] != "remainder"]
    return steps if all(isinstance(step, Step) for _, step, _ in steps) else []


@dataclass(frozen=True)
class _SavedColumnTransformer(StandIn, kind="column_transformer"):
    """Only the steps are saved, so that a file does not depend on scikit-learn's version."""

    steps: Annotated[list[NamedStep], Key("steps")]
    columns: Annotated[ColumnKeys, Key("columns")]  # empty unless it is fitted

    @classmethod
    def for_value(cls, value: Any) -> Self | None:
        columns = getattr(value, "feature_names_in_", range(getattr(value, "n_features_in_", 0)))
        return cls(steps, list(columns)) if (steps := built_in_steps(value)) else None

    @classmethod
    def from_state(cls, state: State) -> ColumnTransformer:
        steps, columns = state["steps"], list(state["columns"])
        return as_column_transformer(steps, columns) if columns else ColumnTransformer(steps)
