"""Weighted statistics, and floats that are safe to square."""

import numpy as np
import torch
from torch import Tensor


def unit_of(y: np.ndarray) -> float:
    """A power of two near the largest size. Dividing by it loses no digit, and squares are safe."""
    return float(np.ldexp(0.5, np.frexp(np.abs(y).max(initial=0))[1]))


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and variance of each column."""
    weights = weights.astype(values.dtype)
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.average(np.square(values - mean), axis=0, weights=weights)


def quantiles(values: np.ndarray, shares: np.ndarray | float, weights: np.ndarray) -> np.ndarray:
    """With equal weights, those of numpy."""
    order = values.argsort()
    middles = weights[order].cumsum() - weights[order] / 2
    return np.interp(middles[0] + shares * np.ptp(middles), middles, values[order])


def effective_rows(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def constant(values: np.ndarray | float) -> Tensor:
    """In float64. The exporter would round a Python float to float32."""
    return torch.tensor(np.asarray(values, np.float64))
