"""Copying an estimator that a user passes."""

import copy
from typing import Any

from sklearn.base import clone


def clone_or_copy(estimator: Any) -> Any:
    """Return a clone, or a deep copy of an estimator that scikit-learn cannot clone."""
    try:
        return clone(estimator)
    except RuntimeError:  # its constructor copies its lists, as CatBoost's does
        return copy.deepcopy(estimator)
