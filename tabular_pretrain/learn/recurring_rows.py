"""Remembering the labels of rows that are likely to come again.

Equal rows are held out together, so the blend cannot learn that remembering them pays.
"""

import numpy as np
import pandas as pd

from ..tables.rows import Rows
from .ensemble import Ensemble

# The blend's answer counts as one of these numbers of labels, beside those of the equal rows.
_WORTHS_OF_THE_BLEND = 2.0 ** np.arange(8)


def with_recurring_labels(rows: Rows, soft_labels: np.ndarray, ensemble: Ensemble) -> np.ndarray:
    """Mix each row's soft label with the labels of the training rows that equal it.

    The mix is the one that best predicts each held-out label from those of its equals. Nothing
    changes if a pool shows that new rows do not recur, or if equal rows always share their label,
    as after oversampling or a join.
    """
    data, target, held_out = ensemble.data, ensemble.data.target, ensemble.data.folds.held_out
    if not data.folds.are_copies or len(data.pool) or not len(held_out):
        return soft_labels
    _, numbers = np.unique(np.r_[data.labeled.values, rows.values], axis=0, return_inverse=True)
    of_known, of_rows = np.split(numbers.ravel(), [len(data.labeled)])
    if pd.Series(target.y).groupby(of_known).nunique().max() == 1:
        return soft_labels
    own = data.weights[:, None] * np.c_[np.ones(len(target)), target.soft_labels]
    totals = np.zeros((len(numbers), own.shape[1]))
    np.add.at(totals, of_known, own)

    of_blend = target.to_soft_labels(ensemble.held_out_scores)
    of_equals = (totals[of_known] - own)[held_out]

    def loss(worth: float) -> float:
        losses = target[held_out].linear_losses(_mixed(of_blend, worth, of_equals))
        return float(data.weights[held_out] @ losses)

    worth = min(_WORTHS_OF_THE_BLEND, key=loss)
    return _mixed(soft_labels, worth, totals[of_rows]).astype(soft_labels.dtype)


def _mixed(soft_labels: np.ndarray, worth: float, totals: np.ndarray) -> np.ndarray:
    """Return weighted means. `totals` holds the weight of some labels, and then their sum."""
    return (worth * soft_labels + totals[:, 1:]) / (worth + totals[:, :1])
