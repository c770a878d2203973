"""The kernel of the Gaussian process, which learns how much each column matters."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor, nn

from ...pretrain.layers.inputs import InputEncoding
from ...support.slicing import row_blocks

_N_STEPS = 20  # half as many cost a regression up to 4%, and more overfit a few rows
_LEARNING_RATE = 0.3  # high, since the steps are few and the parameters are logarithms
# A column's log relevance has a normal prior this wide, so that a few rows cannot switch it off.
_PRIOR_DEVIATION = 0.8
_LEAST_NOISE = 1e-3  # keeps the covariance invertible in float32
_ENTRIES_PER_BLOCK = 2**20  # 4 MB, since a block that stays in the CPU's cache is twice as quick


class Points(NamedTuple):
    """Some rows as the kernel reads them."""

    units: Tensor  # (n, n_units)
    words: tuple[sparse.csr_array, ...] = ()  # (n, n_words) for each text column

    def take(self, rows: slice) -> "Points":
        """Return a slice of the rows."""
        return Points(self.units[rows], tuple(each[rows] for each in self.words))

    def word_products(self, other: "Points") -> list[Tensor]:
        """Return each text's inner products, (n, n_other), or none if either side lacks words."""
        pairs = zip(self.words, other.words, strict=False)
        return [torch.from_numpy((left @ right.T).toarray()) for left, right in pairs]


class Kernel(nn.Module):
    """The sum of a constant, a Matérn 3/2 and a linear kernel, and a linear one on any words.

    The units include each number's bins, so the linear kernel fits a curve for each column.
    Every parameter is a logarithm.

    Attributes
    ----------
    relevance : (2, n_columns)
        Each column's scale in both kernels, and its further scale in the linear one.
    bin_weights, amplitudes : (2,)
        The scale of the bins, and the variance, in the Matérn kernel and then in the linear one.
    sharpness : ()
        One over the length scale of the Matérn kernel.
    word_amplitudes : (n_texts,)
        The variance of the kernel on each text's words.
    """

    def __init__(self, inputs: InputEncoding, n_texts: int = 0) -> None:
        super().__init__()
        self.sources, self.is_bin = inputs.sources, inputs.is_bin.float()
        self.size = inputs.variances.sum().sqrt().clamp(min=1e-6)
        self.relevance = nn.Parameter(torch.zeros(2, inputs.n_columns))
        self.bin_weights = nn.Parameter(torch.zeros(2))
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.amplitudes = nn.Parameter(torch.tensor([0.0, -1.0]))
        self.word_amplitudes = nn.Parameter(torch.full((n_texts,), -1.5))
        self.log_noise = nn.Parameter(torch.tensor(-1.5))

    def forward(self, left: Points, right: Points, products: list[Tensor] | None = None) -> Tensor:
        """Return the covariances, (n_left, n_right). `products` are any known `word_products`."""
        shared, own = self.relevance[:, self.sources]
        of_matern = (shared + self.sharpness + self.bin_weights[0] * self.is_bin).exp() / self.size
        of_linear = (shared + own + self.bin_weights[1] * self.is_bin).exp() / self.size
        a, b = left.units * of_matern, right.units * of_matern
        squares = torch.addmm(a.square().sum(1, keepdim=True) + b.square().sum(1), a, b.T, alpha=-2)
        distances = squares.clamp(min=1e-8).sqrt()
        parts = (
            (1 + distances) * (-distances).exp(),
            left.units @ (right.units * of_linear.square()).T,
            *(products or left.word_products(right)),
        )
        total = torch.ones(())
        amplitudes = torch.cat([self.amplitudes, self.word_amplitudes]).exp()
        for amplitude, part in zip(amplitudes, parts, strict=False):
            total = torch.addcmul(total, amplitude, part)
        return total

    @torch.no_grad()
    def blocks(self, left: Points, right: Points) -> Iterator[Tensor]:
        """Yield the covariances of `forward` for a few rows of `left` at a time."""
        for rows in row_blocks(len(left.units), _ENTRIES_PER_BLOCK // len(right.units) + 1):
            yield self(left.take(rows), right)

    def covariance(
        self, points: Points, weights: Tensor, products: list[Tensor] | None = None
    ) -> Tensor:
        """Return the covariance of the points' labels, (n, n), which includes their noise."""
        noise = self.noise(weights)
        return self(points, points, products) + noise.diag()

    def noise(self, weights: Tensor) -> Tensor:
        """Return the variance of each label's noise. A row of weight 2 has half as much."""
        return self.log_noise.exp() / weights + _LEAST_NOISE


def _cholesky(covariance: Tensor) -> Tensor:
    """Return the Cholesky factor, after adding to the diagonal as much as that takes.

    With far outliers, rounding in float32 can leave a covariance not quite positive definite.
    """
    jitter = 1e-7 * covariance.diagonal().max()
    factor, failed = torch.linalg.cholesky_ex(covariance)
    while failed and jitter.isfinite():
        jitter = 10 * jitter
        factor, failed = torch.linalg.cholesky_ex(covariance + jitter * torch.eye(len(covariance)))
    return factor


def likelihood_gradient(covariance: Tensor, targets: Tensor, n_free: int) -> Tensor:
    """Return the gradient, in the covariance K, of the negative log marginal likelihood.

    That is (n_free log|K| + tr(Yᵀ K⁻¹ Y)) / 2, where Y is `targets`, of shape (n, width), and
    `n_free` is the number of its columns that vary independently.
    """
    inverse = torch.cholesky_inverse(_cholesky(covariance))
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
    """Train the kernel to raise the marginal likelihood of `targets`, of shape (n, width)."""
    optimizer = torch.optim.Adam(kernel.parameters(), betas=(0.7, 0.9))
    products, n_free = points.word_products(points), max(targets.shape[1] - 1, 1)
    for step in range(_N_STEPS):
        if is_late():
            break
        optimizer.zero_grad()
        covariance = kernel.covariance(points, weights, products)
        # One-hot columns are far from independent, so k of them count as the square root of k.
        gradient = likelihood_gradient(covariance.detach(), targets, n_free) / n_free**0.5
        prior = kernel.relevance.square().sum() / (2 * _PRIOR_DEVIATION**2)
        ((covariance * gradient).sum() + prior).backward()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - step / _N_STEPS))
        optimizer.step()


@torch.no_grad()
def solve(kernel: Kernel, points: Points, targets: Tensor, weights: Tensor) -> Tensor:
    """Return A, such that the posterior mean at new points is kernel(new, points) @ A."""
    covariance = torch.cat([*kernel.blocks(points, points)])
    covariance.diagonal().add_(kernel.noise(weights))
    return torch.cholesky_solve(targets, _cholesky(covariance))
