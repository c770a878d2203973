"""What missing numbers probably were, if rows were Gaussian."""

import math
from typing import Annotated

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor

from ..pretrain.layers.part import ModulePart
from ..support.parts import Key

_MAX_AXES = 128  # the others count as noise, so that a wide table costs no square of its width
_N_ITERATIONS = 8  # exact for so many gaps in a row, and nearly so for more
_N_ROUNDS = 8  # of expectation-maximisation, if every row has gaps; more improve no guess
_LEAST_DEVIATION = 0.1  # or a rare level would weigh as much as a column
_LEAST_NOISE = 1e-4  # of a unit's variance, so that rounding cannot pass for an exact relation


class GaussianImputer(ModulePart, kind="linear_guess"):
    """The conditional mean under probabilistic PCA.

    A network takes thousands of steps to approach the near-exact relations between the columns of
    a table of measurements, and a prediction may hang on just those.

    Of standardised units, the precision matrix is proportional to `I - axes @ axes.T`. Only
    the first units, the numbers, are solved for. Missing levels, which are many, take their means.
    """

    n_numbers: Annotated[int, Key("n_numbers")]
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]
    axes: Annotated[Tensor, Key("axes")]

    def __init__(self, units: Tensor, missing: Tensor, n_numbers: int) -> None:
        """Both are (n, n_units) in float64, and `missing` is 0 or 1."""
        super().__init__()
        self.n_numbers, counts = n_numbers, (1 - missing).sum(0).clamp(min=1)
        self.register_buffer("center", (units * (1 - missing)).sum(0) / counts)
        whole = (units - self.center) * (1 - missing)
        scale = (whole.square().sum(0) / counts).sqrt().clamp(min=_LEAST_DEVIATION)
        self.register_buffer("scale", scale)
        whole, missing, rng = whole / scale, missing[:, :n_numbers], np.random.default_rng(0)
        has_gaps = missing.any(1)
        known, missing = whole[has_gaps], missing[has_gaps]
        axes, variances, noise = _principal_axes(whole)
        self.register_buffer("axes", axes * (1 - noise / variances).sqrt())
        for _ in range(math.ceil(_N_ROUNDS * has_gaps.double().mean() ** 0.5)):
            # Means alone would make the relations look tighter in each round, so gaps are drawn.
            factors = torch.from_numpy(rng.normal(size=(len(known), len(variances))))
            draws = (factors * (variances - noise).sqrt()) @ axes.T
            draws += noise**0.5 * torch.from_numpy(rng.normal(size=known.shape))
            whole[has_gaps, :n_numbers] = draws[:, :n_numbers] + self._completed(
                known - draws, missing
            )
            axes, variances, noise = _principal_axes(whole)
            self.axes = axes * (1 - noise / variances).sqrt()

    def forward(self, units: Tensor, missing: Tensor) -> Tensor:
        """(n, n_units) twice -> (n, n_numbers)"""
        known, numbers = (units - self.center) / self.scale * (1 - missing), slice(self.n_numbers)
        return (
            self._completed(known, missing[:, numbers]) * self.scale[numbers] + self.center[numbers]
        )

    def left_out(self, units: Tensor, missing: Tensor) -> Tensor:
        """The same, as if each number in turn were missing, and the other guesses were true."""
        rows = (units - self.center) / self.scale * (1 - missing)
        numbers, has_gaps = slice(self.n_numbers), missing.any(1)
        rows[has_gaps, numbers] = self._completed(rows[has_gaps], missing[has_gaps, numbers])
        rows -= (rows - rows @ self.axes @ self.axes.T) / (1 - self.axes.square().sum(1))
        return (rows * self.scale + self.center)[:, numbers]

    def _completed(self, rows: Tensor, missing: Tensor) -> Tensor:
        """By conjugate gradients, all rows at once. ONNX has no operator that solves.

        Each direction is made conjugate to all earlier ones. With the last alone, as is usual,
        dummy columns blow up rounding errors until a guess depends on the other rows of a batch.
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
    """Their variances too, and that of the noise. Few rows for their width get a ridge."""
    n_rows, width = rows.shape
    ridge = _LEAST_NOISE + (width / n_rows) ** 2
    with np.errstate(invalid="ignore"):  # constant rows have no share of variance to explain
        solver = "covariance_eigh" if width <= n_rows else "auto"  # far quicker, and exact
        pca = PCA(min(_MAX_AXES, n_rows - 1, width), svd_solver=solver, random_state=0).fit(
            rows.numpy()
        )
    noise = max(float(pca.noise_variance_), 0)
    variances = torch.tensor(pca.explained_variance_.clip(noise))
    return torch.tensor(pca.components_.T.copy()), variances + ridge, noise + ridge
