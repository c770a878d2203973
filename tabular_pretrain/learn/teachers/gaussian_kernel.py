"""A Gaussian process that learns how much each source column matters."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor, nn

from ...pretrain.layers.inputs import InputEncoding
from ...support.slicing import row_blocks

_N_STEPS, _LEARNING_RATE = 20, 0.3  # half as many steps cost regressions up to 4%
_PRIOR_DEVIATION = 0.8  # of a column's log relevance
_LEAST_NOISE = 1e-3  # keeps the covariance invertible in float32
_ENTRIES_PER_BLOCK = 2**20  # 4 MB


class Points(NamedTuple):
    units: Tensor
    words: tuple[sparse.csr_array, ...] = ()  # of each text column

    def part(self, rows: slice) -> "Points":
        return Points(self.units[rows], tuple(each[rows] for each in self.words))

    def products(self, other: "Points") -> list[Tensor]:
        """Of the words, if both have theirs."""
        pairs = zip(self.words, other.words, strict=False)
        return [torch.from_numpy((left @ right.T).toarray()) for left, right in pairs]


class Kernel(nn.Module):
    """A constant, a Matérn 3/2 and a linear kernel on the units, and a linear one on any words.

    The linear kernel on the units is a sum of curves, one for each column, as they hold its bins.
    Every parameter is a logarithm.
    """

    def __init__(self, inputs: InputEncoding, n_texts: int = 0) -> None:
        super().__init__()
        self.sources, self.is_bin = inputs.sources, inputs.is_bin.float()
        self.size = inputs.variances.sum().sqrt().clamp(min=1e-6)
        self.relevance = nn.Parameter(torch.zeros(2, inputs.n_columns))  # shared; curves only
        self.bin_weights = nn.Parameter(torch.zeros(2))  # Matérn; curves
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.amplitudes = nn.Parameter(torch.tensor([0.0, -1.0]))
        self.word_amplitudes = nn.Parameter(torch.full((n_texts,), -1.5))
        self.log_noise = nn.Parameter(torch.tensor(-1.5))

    def forward(self, left: Points, right: Points, products: list[Tensor] | None = None) -> Tensor:
        """(n_left, n_right). `products` are those of the two, if already at hand."""
        shared, own = self.relevance[:, self.sources]
        near = (shared + self.sharpness + self.bin_weights[0] * self.is_bin).exp() / self.size
        along = (shared + own + self.bin_weights[1] * self.is_bin).exp() / self.size
        a, b = left.units * near, right.units * near
        squares = torch.addmm(a.square().sum(1, keepdim=True) + b.square().sum(1), a, b.T, alpha=-2)
        distances = squares.clamp(min=1e-8).sqrt()
        parts = (
            (1 + distances) * (-distances).exp(),
            left.units @ (right.units * along.square()).T,
            *(products or left.products(right)),
        )
        total = torch.ones(())
        amplitudes = torch.cat([self.amplitudes, self.word_amplitudes]).exp()
        for amplitude, part in zip(amplitudes, parts, strict=False):
            total = torch.addcmul(total, amplitude, part)
        return total

    @torch.no_grad()
    def blocks(self, left: Points, right: Points) -> Iterator[Tensor]:
        """Its rows, a few at a time. What stays in the cache is twice as quick."""
        for rows in row_blocks(len(left.units), _ENTRIES_PER_BLOCK // len(right.units) + 1):
            yield self(left.part(rows), right)

    def covariance(
        self, points: Points, weights: Tensor, products: list[Tensor] | None = None
    ) -> Tensor:
        """Of the noisy targets."""
        noise = self.noise(weights)
        return self(points, points, products) + noise.diag()

    def noise(self, weights: Tensor) -> Tensor:
        """A row of weight 2 has half the variance."""
        return self.log_noise.exp() / weights + _LEAST_NOISE


def _factor(covariance: Tensor) -> Tensor:
    """Cholesky's factor. Rounding in float32 can cost a matrix of far outliers its definiteness."""
    jitter = 1e-7 * covariance.diagonal().max()
    factor, failed = torch.linalg.cholesky_ex(covariance)
    while failed and jitter.isfinite():
        jitter = 10 * jitter
        factor, failed = torch.linalg.cholesky_ex(covariance + jitter * torch.eye(len(covariance)))
    return factor


def evidence_gradient(covariance: Tensor, targets: Tensor, n_free: int) -> Tensor:
    """The gradient in K of minus the log evidence, (n_free log|K| + tr(Yᵀ K⁻¹ Y)) / 2."""
    inverse = torch.cholesky_inverse(_factor(covariance))
    solved = inverse @ targets
    return torch.addmm(inverse, solved, solved.T, beta=n_free / 2, alpha=-0.5)


@torch.enable_grad()
def tune(
    kernel: Kernel,
    points: Points,
    targets: Tensor,
    weights: Tensor,
    is_late: Callable[[], bool],
) -> None:
    """Raise the evidence for `targets`, (n, width). Few steps, since more overfit few rows."""
    optimizer = torch.optim.Adam(kernel.parameters(), betas=(0.7, 0.9))
    products, n_free = points.products(points), max(targets.shape[1] - 1, 1)
    for step in range(_N_STEPS):
        if is_late():
            break
        optimizer.zero_grad()
        covariance = kernel.covariance(points, weights, products)
        # One-hot columns are far from independent evidence, so they count as their root.
        gradient = evidence_gradient(covariance.detach(), targets, n_free) / n_free**0.5
        prior = kernel.relevance.square().sum() / (2 * _PRIOR_DEVIATION**2)
        ((covariance * gradient).sum() + prior).backward()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - step / _N_STEPS))
        optimizer.step()


@torch.no_grad()
def solve(kernel: Kernel, points: Points, targets: Tensor, weights: Tensor) -> Tensor:
    """Return A, such that the posterior mean at new points is kernel(new, points) @ A."""
    covariance = torch.cat([*kernel.blocks(points, points)])
    covariance.diagonal().add_(kernel.noise(weights))
    return torch.cholesky_solve(targets, _factor(covariance))
