"""Fitting the user's own `preprocessor`, and tracing its outputs to their columns."""

from typing import Any

import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import get_tags

from .columns.steps import Slot


def fit_own(preprocessor: BaseEstimator, frame: pd.DataFrame) -> tuple[BaseEstimator, Any]:
    """Fit a clone of the preprocessor. Return it with its output for `frame`."""
    transformer = clone(preprocessor)
    if isinstance(transformer, TransformerMixin) and get_tags(transformer).target_tags.required:
        raise ValueError(f"preprocessor is fitted without labels, but {transformer} needs them.")
    with config_context(transform_output="default"):
        if hasattr(transformer, "fit_transform"):
            return transformer, transformer.fit_transform(frame)
        return transformer, transformer.fit(frame, None).transform(frame)  # a FrozenEstimator


def trace_slots(transformer: BaseEstimator, columns: list[str], n_slots: int) -> list[Slot]:
    """Find the source of each output of a user's transformer by its name, as in `sex_male`."""
    try:
        names = [str(name) for name in transformer.get_feature_names_out()]
    except AttributeError:
        names = [f"feature{position}" for position in range(n_slots)]
    known = set(columns)

    def source(name: str) -> str:
        parts = name.split("__")  # a ColumnTransformer puts its steps' names in front
        for start in range(len(parts)):
            words = "__".join(parts[start:]).removeprefix("missingindicator_").split("_")
            for stop in range(len(words), 0, -1):
                if (candidate := "_".join(words[:stop])) in known:
                    return candidate
        return name

    return [Slot(source(name), name) for name in names]
