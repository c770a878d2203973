"""What the steps of the front end have in common."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


class Slot(NamedTuple):
    """One output of a step."""

    column: str
    name: str
    levels: tuple[str, ...] = ()  # empty for a number


class Step(TransformerMixin, BaseEstimator):
    """A transformer from a frame to float32 slots, which knows each slot's source column."""

    slots_: list[Slot]

    def own_columns(self, X: pd.DataFrame) -> list[tuple[str, pd.Series]]:
        """X may hold others: to cut them out takes longer than to transform a row."""
        return [(name, X[name]) for name in dict.fromkeys(slot.column for slot in self.slots_)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([slot.name for slot in self.slots_], dtype=object)
