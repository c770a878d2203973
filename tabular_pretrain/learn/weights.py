"""Sample weights, checked and kept from extremes that no model can honor."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ..tables.labels import RowOrder

_NEGLIGIBLE = 1e-4  # of a typical weight
_MOST_GIANTS, _ROWS_FOR_EACH_GIANT = 3, 20  # more heavy rows than that are no accident


def read_weights(
    given: Any, rows: RowOrder, is_labeled: np.ndarray, name: str = "sample_weight"
) -> np.ndarray:
    """The labelled rows' weights, the largest being 1. Those of other rows may be missing."""
    if given is None:
        return np.ones(is_labeled.sum())
    rows.check(given, name)
    weights = check_array(
        np.full(len(is_labeled), given) if np.isscalar(given) else given,
        ensure_2d=False,
        dtype=np.float64,
        ensure_all_finite=False,
        input_name=name,
    )
    if weights.shape != is_labeled.shape:
        raise ValueError(f"{name} has the shape {weights.shape}, but {is_labeled.shape} is needed.")
    weights = weights[is_labeled]
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"{name} must be finite and at least 0, but holds {weights[~is_valid][0]}."
        )
    if not weights.any():
        raise ValueError(f"{name} is zero for every labelled row.")
    return weights / weights.max()


def clip_weights(weights: np.ndarray, labels: pd.Series) -> np.ndarray:
    """The weights with a mean of 1 where above 0, without giants and without negligible ones.

    A few giants would leave the other rows too light to learn from. A negligible row would still
    shape the folds, the bins and the range of the target.
    """
    ordered = np.sort(weights[weights > 0])
    n_giants = min(len(ordered) // _ROWS_FOR_EACH_GIANT, _MOST_GIANTS)
    weights = np.minimum(weights, ordered[: len(ordered) - n_giants].sum())
    weights = weights / weights.max()
    counts = weights >= _NEGLIGIBLE * np.average(weights, weights=weights)
    if labels[counts].nunique() > 1:
        weights = weights * counts
    return weights / weights[weights > 0].mean()
