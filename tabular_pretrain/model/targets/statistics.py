"""Weighted statistics, and floats that are safe to square."""

import numpy as np
import torch
from torch import Tensor


def unit_of(y: np.ndarray) -> float:
    """Return a power of two near the largest size, to divide by exactly before squaring."""
    return float(np.ldexp(0.5, np.frexp(np.abs(y).max(initial=0))[1]))


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and variance of each column."""
    weights = weights.astype(values.dtype)
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.average(np.square(values - mean), axis=0, weights=weights)


def quantiles(values: np.ndarray, shares: np.ndarray | float, weights: np.ndarray) -> np.ndarray:
    """Return weighted quantiles. With equal weights they are those of numpy."""
    order = values.argsort()
    middles = weights[order].cumsum() - weights[order] / 2
    return np.interp(middles[0] + shares * np.ptp(middles), middles, values[order])


def effective_rows(weights: np.ndarray) -> float:
    """Return how many rows of equal weight these are worth, which is Kish's (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def constant(values: np.ndarray | float) -> Tensor:
    """Return a float64 tensor. The ONNX exporter would round a Python float to float32."""
    return torch.tensor(np.asarray(values, np.float64))


def clipped(values: Tensor, limits: tuple[float, float]) -> Tensor:
    """Return the values within the limits, which stay float64 in an exported graph."""
    return values.maximum(constant(limits[0])).minimum(constant(limits[1]))


def ramps(values: Tensor, knots: np.ndarray) -> Tensor:
    """Return how far each value has come from each knot to the next, from 0 to 1, on a new axis."""
    shares = (values[..., None] - constant(knots[:-1])) / constant(np.diff(knots).clip(1e-12))
    return clipped(shares, (0, 1))
