"""Choices made from predictions for held-out labelled rows."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax


def log_loss(
    probabilities: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """With a floor, so that one row cannot decide."""
    of_truth = probabilities[np.arange(len(classes)), classes]
    return float(np.average(-np.log(of_truth + 1e-4), weights=weights))


def best_temperature(logits: np.ndarray, classes: np.ndarray) -> float:
    """At least 1/2: a few rows that are all right would drive it to zero."""
    found = minimize_scalar(
        lambda log: log_loss(softmax(logits / np.exp(log), axis=1), classes),
        bounds=np.log([0.5, 100]),
    )
    return float(np.exp(found.x))


def best_share(first: np.ndarray, second: np.ndarray, classes: np.ndarray) -> float:
    """The share of `first` in the blend of two arrays of probabilities with the least loss."""
    found = minimize_scalar(
        lambda share: log_loss(share * first + (1 - share) * second, classes), bounds=(0, 1)
    )
    return float(found.x)
