"""Fitting a clone of the user's estimator on rows that may have several labels each."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.linear_model import QuantileRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..support.cloning import clone_or_copy

# With these parameters an estimator counts the labels of each class, and may ignore their weights.
_COUNTING_LABELS = (
    "class_weight",
    "is_unbalance",
    "auto_class_weights",
    "cat_features",
    "text_features",
)


def check_teachable(estimator: Any, has_classes: bool) -> None:
    """Refuse an estimator that cannot learn the model's answers, or that needs this library."""
    if isinstance(estimator, type) or not all(
        hasattr(estimator, name) for name in ("fit", "predict", "get_params")
    ):
        raise TypeError(
            "estimator must be a scikit-learn classifier or regressor, or a Pipeline that ends in "
            f"one. Got {estimator!r}."
        )
    final = _final_step(estimator)
    kind, other = ("classifier", "regressor") if has_classes else ("regressor", "classifier")
    if _kind(final) == other:
        raise ValueError(
            f"model is a {kind}, but {type(final).__name__} is a {other}. Pass a {kind}."
        )
    for part in _parts(estimator):
        if _comes_from(part, "tabular_pretrain"):
            remedy = "Leave that step out."
            if part is estimator:
                remedy = "Pass the model that teaches first, and your own estimator second."
            raise ValueError(
                f"estimator holds {type(part).__name__} from tabular_pretrain, so the result would "
                f"need this library and torch. {remedy}"
            )
        # LightGBM and XGBoost keep it as an attribute. CatBoost, which does without, has none.
        if getattr(part, "early_stopping_rounds", None):
            raise ValueError(
                f"{type(part).__name__} needs an eval_set to stop early, and distill passes none. "
                "Set early_stopping_rounds=None, and choose n_estimators yourself."
            )
    if any(map(_predicts_a_quantile, _parts(final))):
        raise ValueError(
            "estimator predicts a quantile, but distill teaches the mean, which has none of the "
            "labels' spread. Give it a loss for the mean, such as the squared error."
        )


def can_repeat_rows(estimator: Any) -> bool:
    """Return whether the last step of an estimator may be given several copies of a row."""
    return not any(map(_needs_distinct_rows, _parts(_final_step(estimator))))


def uses_xgboost(estimator: Any) -> bool:
    """Return whether an estimator is XGBoost's, or holds one that is."""
    return any(_comes_from(part, "xgboost") for part in _parts(estimator))


def fit_clone(estimator: Any, X: Any, labels: np.ndarray, seed: int) -> Any:
    """Return a clone that is fitted on `labels`, of shape (n_copies, n_rows).

    Its parameters are those of `estimator`, although some differ during the fit.
    """
    clone = clone_or_copy(estimator)
    with ExitStack() as restore:
        for offset, part in enumerate(list(_parts(clone))):
            settings = getattr(part, "__dict__", {})
            if settings.get("random_state", 0) is None:
                restore.callback(setattr, part, "random_state", None)
                part.random_state = seed + offset
            # The copies would switch it on, and a held-out row would then be judged by its copy.
            if len(labels) > 1 and settings.get("early_stopping") == "auto":
                restore.callback(setattr, part, "early_stopping", "auto")
                part.early_stopping = False
        _fit_on_copies(clone, X, labels)
    return clone


def _fit_on_copies(estimator: Any, X: Any, labels: np.ndarray) -> None:
    """Fit a Pipeline's earlier steps on each row once, and its last on a copy for each label."""
    n_copies, n_rows = labels.shape
    if n_copies == 1:
        estimator.fit(X, labels[0])
    elif type(estimator) is Pipeline:
        if len(estimator) > 1:
            earlier = estimator[:-1]
            X = earlier.fit_transform(X, labels[0])
            estimator.steps[:-1] = earlier.steps  # with `memory`, clones of them were fitted
        _fit_on_copies(estimator[-1], X, labels)
    else:
        X = X.tocsr() if hasattr(X, "tocsr") else X  # not every sparse format can give rows
        rows, labels, weights = np.tile(np.arange(n_rows), n_copies), labels.ravel(), {}
        if _can_merge_copies(estimator):
            # This is quicker, and a limit such as `min_samples_leaf` still counts different rows.
            codes, classes = pd.factorize(labels)
            pairs = rows * len(classes) + codes
            _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
            rows, labels = rows[first], labels[first]
            weights = {"sample_weight": counts / n_copies}
        estimator.fit(_safe_indexing(X, rows), labels, **weights)


def _final_step(estimator: Any) -> Any:
    """Return the last step of nested Pipelines. A subclass may resample rows, so it stays whole."""
    return _final_step(estimator[-1]) if type(estimator) is Pipeline else estimator


def _needs_distinct_rows(part: Any) -> bool:
    """Return whether copies of a row would mislead an estimator, as far as its parameters show."""
    given = _parameters(part)
    # Gradient boosting has no `early_stopping`, and stops early if it has a patience.
    stops_early = given.get("early_stopping", given.get("n_iter_no_change"))
    return (
        isinstance(part, Pipeline)  # inside another estimator, where its steps are out of reach
        or "cv" in given
        or "eval_fraction" in given  # the share of the rows that CatBoost holds out
        or stops_early not in (None, False, "auto")
        or "kernel" in given  # its cost grows with the square of the rows
    )


def _can_merge_copies(estimator: Any) -> bool:
    """Return whether one row with a weight can stand for several copies with the same label."""
    given = _parameters(estimator)
    return (
        has_fit_parameter(estimator, "sample_weight")
        and not any(hasattr(part, "fit") for part in _parts(given))  # which may take no weights
        and all(given.get(name) is None for name in _COUNTING_LABELS)
    )


def _predicts_a_quantile(part: Any) -> bool:
    losses = [_parameters(part).get(name) for name in ("loss", "objective", "loss_function")]
    return isinstance(part, QuantileRegressor) or any(
        isinstance(loss, str) and "quantile" in loss.lower() for loss in losses
    )


def _kind(estimator: Any) -> str | None:
    """Return "classifier" or "regressor", or None if the estimator does not say."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return getattr(estimator, "_estimator_type", None)
    if is_classifier(estimator):
        return "classifier"
    return "regressor" if is_regressor(estimator) else None


def _comes_from(part: Any, package: str) -> bool:
    modules = [getattr(each, "__module__", None) for each in (part, *type(part).__mro__)]
    return any(str(module).partition(".")[0] == package for module in modules)


def _parameters(part: Any) -> dict[str, Any]:
    is_estimator = hasattr(part, "get_params") and not isinstance(part, type)
    return part.get_params(deep=False) if is_estimator else {}


def _parts(value: Any) -> Iterator[Any]:
    """Yield a value and all that its parameters hold, including the candidates of a search."""
    yield value
    held = value if isinstance(value, Mapping | list | tuple) else _parameters(value)
    for each in held.values() if isinstance(held, Mapping) else held:
        yield from _parts(each)
