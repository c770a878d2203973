"""Reconstruction losses."""

from torch import Tensor
from torch.nn import functional as F


def relative_squared_error(decoded: Tensor, clean: Tensor, variance: Tensor) -> Tensor:
    """Mean squared error over the inputs' variance: 1 for a decoder that predicts the mean.

    `decoded` is (n_views * n, n_units) and `clean` is (n, n_units).
    """
    views = decoded.to(clean.dtype).view(-1, *clean.shape)
    return F.mse_loss(views, clean.expand_as(views)) / variance
