"""Imputing missing numbers by their conditional mean under a Gaussian."""

import math
from typing import Annotated

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

_MAX_AXES = 128  # the others count as noise, so that a wide table costs no square of its width
# Conjugate gradients take this many steps, which is exact for as many missing numbers in a row.
_N_ITERATIONS = 8
# Expectation-maximisation takes this many rounds if every row is incomplete. More gain nothing.
_N_ROUNDS = 8
# No unit is divided by less than this, or a rare level would weigh as much as a whole column.
_LEAST_DEVIATION = 0.1
# This is added to each variance, so that rounding cannot pass for an exact relation.
_LEAST_NOISE = 1e-4


class GaussianImputer(ModulePart, kind="linear_guess"):
    """Imputes numbers by their conditional mean under probabilistic PCA.

    A network takes thousands of steps to approach the near-exact relations between the columns of
    a table of measurements, and a prediction may hang on just those.

    Attributes
    ----------
    n_numbers : int
        How many of the first units are numbers. Only these are solved for. The units of a missing
        category or text, which are many, take their means.
    center, scale : (n_units,)
        These standardise the units.
    axes : (n_units, n_axes)
        The precision matrix of the standardised units is proportional to `I - axes @ axes.T`.
    """

    n_numbers: Annotated[int, Key("n_numbers")]
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]
    axes: Annotated[Tensor, Key("axes")]

    def __init__(self, units: Tensor, missing: Tensor, n_numbers: int) -> None:
        """Fit on float64 units, (n, n_units), and their 0/1 mask of the same shape."""
        super().__init__()
        self.n_numbers, counts = n_numbers, (1 - missing).sum(0).clamp(min=1)
        self.register_buffer("center", (units * (1 - missing)).sum(0) / counts)
        rows = (units - self.center) * (1 - missing)
        scale = (rows.square().sum(0) / counts).sqrt().clamp(min=_LEAST_DEVIATION)
        self.register_buffer("scale", scale)
        rows, missing, rng = rows / scale, missing[:, :n_numbers], np.random.default_rng(0)
        is_incomplete = missing.any(1)
        known, missing = rows[is_incomplete], missing[is_incomplete]
        axes, variances, noise = _principal_axes(rows)
        self.register_buffer("axes", axes * (1 - noise / variances).sqrt())
        for _ in range(math.ceil(_N_ROUNDS * is_incomplete.double().mean() ** 0.5)):
            # The missing numbers are drawn at random, since their means alone would make the
            # relations look tighter in each round.
            factors = torch.from_numpy(rng.normal(size=(len(known), len(variances))))
            draws = (factors * (variances - noise).sqrt()) @ axes.T
            draws += noise**0.5 * torch.from_numpy(rng.normal(size=known.shape))
            corrections = self._completed(known - draws, missing)
            rows[is_incomplete, :n_numbers] = draws[:, :n_numbers] + corrections
            axes, variances, noise = _principal_axes(rows)
            self.axes = axes * (1 - noise / variances).sqrt()

    def forward(self, units: Tensor, missing: Tensor) -> Tensor:
        """Map units and their mask, both (n, n_units), to complete numbers, (n, n_numbers)."""
        known, numbers = (units - self.center) / self.scale * (1 - missing), slice(self.n_numbers)
        completed = self._completed(known, missing[:, numbers])
        return completed * self.scale[numbers] + self.center[numbers]

    def left_out(self, units: Tensor, missing: Tensor) -> Tensor:
        """Return what each number, (n, n_numbers), would be imputed as if it alone were missing.

        The numbers that really are missing are imputed first, and then taken to be true.
        """
        rows = (units - self.center) / self.scale * (1 - missing)
        numbers, is_incomplete = slice(self.n_numbers), missing.any(1)
        rows[is_incomplete, numbers] = self._completed(
            rows[is_incomplete], missing[is_incomplete, numbers]
        )
        rows -= (rows - rows @ self.axes @ self.axes.T) / (1 - self.axes.square().sum(1))
        return (rows * self.scale + self.center)[:, numbers]

    def _completed(self, rows: Tensor, missing: Tensor) -> Tensor:
        """Return the complete numbers, (n, n_numbers), of standardised rows, (n, n_units).

        All rows are solved at once by conjugate gradients, since ONNX has no linear solver.
        Each direction is made conjugate to all earlier ones. With the last alone, as is usual,
        dummy columns blow up rounding errors until a result depends on the rest of its batch.
        """
        axes, tiny = self.axes[: self.n_numbers], torch.tensor(1e-30, dtype=rows.dtype)
        numbers = rows[:, : self.n_numbers] * (1 - missing)
        factors = torch.cat([numbers, rows[:, self.n_numbers :]], dim=1) @ self.axes
        residual = (factors @ axes.T) * missing
        inverse_diagonal = 1 / (1 - axes.square().sum(1))
        directions, images = list[Tensor](), list[Tensor]()
        for _ in range(min(_N_ITERATIONS, self.n_numbers)):
            direction = residual * inverse_diagonal
            if directions:
                overlaps = direction[:, None].bmm(torch.cat(images, dim=2))
                direction = direction - overlaps.bmm(torch.cat(directions, dim=1))[:, 0]
            image = (direction - direction @ axes @ axes.T) * missing
            size = (direction * image).sum(1, keepdim=True).maximum(tiny)
            step = (direction * residual).sum(1, keepdim=True) / size
            numbers, residual = numbers + step * direction, residual - step * image
            directions.append(direction[:, None])
            images.append((image / size)[:, :, None])
        return numbers


def _principal_axes(rows: Tensor) -> tuple[Tensor, Tensor, float]:
    """Return the principal axes, (n_units, n_axes), their variances, and that of the noise.

    All variances get a ridge, which is larger if the rows are few for their width.
    """
    n_rows, width = rows.shape
    ridge = _LEAST_NOISE + (width / n_rows) ** 2
    with np.errstate(invalid="ignore"):  # constant rows have no share of variance to explain
        solver = "covariance_eigh" if width <= n_rows else "auto"  # far quicker, and exact
        pca = PCA(min(_MAX_AXES, n_rows - 1, width), svd_solver=solver, random_state=0)
        pca.fit(rows.numpy())
    noise = max(float(pca.noise_variance_), 0)
    variances = torch.tensor(pca.explained_variance_.clip(noise))
    return torch.tensor(pca.components_.T.copy()), variances + ridge, noise + ridge
