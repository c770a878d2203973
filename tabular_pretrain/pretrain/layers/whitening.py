"""Coordinates in which the columns are uncorrelated, and all have the same spread."""

import torch
from torch import Tensor


def whitening_axes(centered: Tensor, n_axes: int, damping: float) -> Tensor:
    """(width, at most n_axes): the leading principal axes of the rows, each over its deviation.

    `damping`, as a share of the mean variance, keeps the faintest from being blown up.
    """
    variances, axes = torch.linalg.eigh((centered.T @ centered).double() / len(centered))
    kept = variances > 1e-6 * variances[-1]  # the rest is rounding error
    kept[-1] = True
    variances, axes = variances[kept][-n_axes:], axes[:, kept][:, -n_axes:]
    return (axes / (variances + damping * variances.mean() + 1e-12).sqrt()).float()
