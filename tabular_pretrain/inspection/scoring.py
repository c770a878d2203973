"""The score of a comparison, and the kind of target that it implies."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import BaseEstimator

from ..support.types import TableLike
from ..tables.cells.amounts import is_number
from ..tables.cells.distinct import Cells

LOG_LOSS = "neg_log_loss"

_MAX_NUMBERED_CLASSES = 20  # more whole numbers are most often a count
# These parts of a scorer's name show that it scores a quantity.
_REGRESSION_SCORES = re.compile(r"\br2|explained_variance|_error|_deviance|pinball|tweedie")
# scikit-learn's scorers of these names fail unless one of two classes is 1.
_WITH_A_POSITIVE_CLASS = ("average_precision", "f1", "jaccard", "precision", "recall")
_MIN_PROBABILITY = 1e-4  # or one row of an unseen class would decide the log loss


def implies_regression(
    labels: pd.Series, scoring: Any = None, max_classes: int = _MAX_NUMBERED_CLASSES
) -> bool:
    """Return whether the labels are a quantity, judging by their values and by `scoring`."""
    if isinstance(scoring, str):
        metrics.get_scorer(scoring)  # a misspelling must not decide
    texts = Cells.of(labels).texts
    if isinstance(labels.dtype, pd.CategoricalDtype) or not all(is_number(t, ".") for t in texts):
        texts = []
    if _REGRESSION_SCORES.search(str(scoring)) and texts:
        return True
    has_many = len(texts) > max_classes and not isinstance(scoring, str)
    return has_many or any("." in text for text in texts)


def _neg_log_loss(model: BaseEstimator, X: TableLike, y: np.ndarray) -> float:
    """Return minus the log loss. Unlike scikit-learn's, this takes a fold that lacks a class."""
    of_truth = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.log(np.maximum(of_truth, _MIN_PROBABILITY)).mean())


def named_scorer(scoring: Any, classes: list[Any]) -> tuple[str, Any]:
    """Return a name for the score, and its scorer. `classes` is empty for a quantity."""
    if scoring is None:
        scoring = LOG_LOSS if classes else "neg_root_mean_squared_error"
    if scoring == LOG_LOSS:
        return scoring, _neg_log_loss
    if scoring in _WITH_A_POSITIVE_CLASS and len(classes) == 2 and 1 not in classes:
        method: Any = "predict"
        if scoring == "average_precision":
            method = ("decision_function", "predict_proba")
        metric = getattr(metrics, f"{scoring}_score")
        scorer = metrics.make_scorer(metric, response_method=method, pos_label=classes[1])
        return f"{scoring} of {classes[1]!r}", scorer
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    return name, metrics.get_scorer(scoring)
