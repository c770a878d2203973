"""Helpers that the displays share: axes, short labels, and checks of the estimator."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

_MAX_LABEL_LENGTH = 30  # a longer one leaves little room for the plot
_CONTEXT = 14  # characters; the start of a name and one difference then fit in a label
# A dollar sign or an underscore in a user's name is not TeX.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def pyplot() -> Any:
    """Return `matplotlib.pyplot`, or raise an error that says how to install it."""
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib: run `pip install matplotlib`, or install this package with "
            "its extra `plot`."
        ) from error
    return matplotlib.pyplot


def axes_or_new(ax: Any, **figure: Any) -> Any:
    """Return `ax`, or if it is None the axes of a new figure with these settings."""
    return pyplot().subplots(layout="constrained", **figure)[1] if ax is None else ax


def shortened(name: object) -> str:
    """Return the name as text, cut to a length that leaves room for the plot."""
    text = str(name)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def short_labels(names: Iterable[object]) -> list[str]:
    """Return a short label for each name. Names that begin alike keep the parts that differ.

    >>> short_labels(f"How satisfied were you with the {x}?" for x in ("room", "food"))
    ['How satisfied…room?', 'How satisfied…food?']
    """
    texts = list(map(str, names))
    groups = defaultdict(list)
    for text in dict.fromkeys(texts):
        groups[shortened(text)].append(text)
    labels, seen = {}, Counter[str]()
    for short, group in groups.items():
        for text in group:
            label = short if len(group) == 1 else _excerpts(text, group)
            seen[label] += 1  # excerpts of a repetitive name may still be alike
            labels[text] = label if seen[label] == 1 else f"{label} ({seen[label]})"
    return [labels[text] for text in texts]


def _excerpts(text: str, similar: list[str]) -> str:
    """Return the start of `text`, and the words at which it differs from each similar one."""
    is_kept = np.arange(len(text)) < _CONTEXT
    for other in set(similar) - {text}:
        place = next(n for n, (a, b) in enumerate(zip_longest(text, other)) if a != b)
        word_start = max(text.rfind(mark, 0, place) for mark in " _") + 1
        start = max(word_start, place - _CONTEXT // 2)
        is_kept[start : start + _CONTEXT] = True
    runs = np.split(np.arange(len(text)), np.flatnonzero(np.diff(is_kept)) + 1)
    parts = (text[run[0] : run[-1] + 1] if is_kept[run[0]] else "…" for run in runs)
    return "".join(parts).replace(" …", "…")


def largest_first(
    labels: list[str], values: np.ndarray, max_columns: int
) -> tuple[list[str], np.ndarray]:
    """Sort the labels and values by size, and sum those beyond `max_columns` into one."""
    check_scalar(max_columns, "max_columns", Integral, min_val=1)
    first, rest = np.split(np.argsort(-np.abs(values), kind="stable"), [max_columns])
    shown = [labels[position] for position in first]
    if not len(rest):
        return shown, values[first]
    others = labels[rest[0]] if len(rest) == 1 else f"{len(rest)} other columns"
    return [*shown, others], np.r_[values[first], values[rest].sum()]


def axes_for_bars(ax: Any, labels: list[str]) -> Any:
    """Return axes with a row for each label, from the top down."""
    ax = axes_or_new(ax, figsize=(7.5, 1.2 + 0.3 * len(labels)))
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def fitted_predictor(estimator: BaseEstimator) -> Any:
    """Return the estimator, after checking that it is a fitted predictor of this library."""
    check_is_fitted(estimator)
    if not hasattr(estimator, "explain"):
        raise TypeError(
            f"{type(estimator).__name__} has no `explain`. Pass one of this library's classifiers "
            "or its regressor; of a Pipeline, pipe[-1]."
        )
    return estimator


def fitted_transformer(estimator: BaseEstimator) -> Any:
    """Return a fitted predictor's transformer, or the estimator itself if it transforms."""
    check_is_fitted(estimator)
    if isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    transformer = getattr(estimator, "transformer_", estimator)
    if not hasattr(transformer, "transform"):
        raise TypeError(
            f"{type(estimator).__name__} gives no features. Of a Pipeline, pass the step that "
            "pretrains, as in pipe[0]."
        )
    return transformer
