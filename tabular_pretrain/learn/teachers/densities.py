"""Classes as clouds, fitted to labelled and unlabelled rows by expectation-maximisation.

Rows are whitened. The unlabelled ones show each cloud's shape, which a few labels cannot.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Density = Callable[[Tensor], Tensor]  # rows (n, width) -> log densities (n, n_classes)
Estimator = Callable[[Tensor, Tensor], Density]  # of rows and their memberships (n, n_classes)

_DEGREES_OF_FREEDOM = 10  # tails heavy enough that outliers do not shape a class
_SHARED_ROWS_PER_AXIS, _LEAST_VARIANCE = 0.3, 0.01  # keep a small class's covariance sound


def _means(rows: Tensor, memberships: Tensor) -> tuple[Tensor, Tensor]:
    counts = memberships.sum(0) + 1e-3
    return memberships.T @ rows / (counts[:, None] + 0.1), counts


def shared_gaussians(rows: Tensor, memberships: Tensor) -> Density:
    """Linear discriminant analysis, up to a term that all classes share."""
    means, counts = _means(rows, memberships)
    scatter = (rows.T * memberships.sum(1)) @ rows - (means.T * counts) @ means
    ridge = _LEAST_VARIANCE * len(scatter) * torch.eye(len(scatter))
    slopes = torch.linalg.solve((scatter + ridge).double() / counts.sum(), means.T.double()).float()
    offsets = (means * slopes.T).sum(1) / 2
    return lambda queries: queries @ slopes - offsets


def own_student_ts(rows: Tensor, memberships: Tensor) -> Density:
    """Each class has its own covariance, drawn toward the shared one, and heavy tails."""
    (means, counts), width = _means(rows, memberships), rows.shape[1]
    centered, identity = rows - means[:, None], torch.eye(width)
    scatters = ((centered * memberships.T[..., None]).mT @ centered).double()
    shared = scatters.sum(0) / counts.sum() + _LEAST_VARIANCE * identity
    n_shared = _SHARED_ROWS_PER_AXIS * width
    covariances = (scatters + n_shared * shared) / (counts + n_shared)[:, None, None]
    whiteners = torch.linalg.inv(torch.linalg.cholesky(covariances)).float()
    heights = whiteners.diagonal(dim1=1, dim2=2).log().sum(1)

    def density(queries: Tensor) -> Tensor:
        squares = ((queries - means[:, None]) @ whiteners.mT).square_().sum(2).T
        return heights - (width + _DEGREES_OF_FREEDOM) / 2 * (squares / _DEGREES_OF_FREEDOM).log1p()

    return density


def fit_mixture(
    estimate: Estimator,
    labeled: Tensor,
    memberships: Tensor,
    pool: Tensor,
    pool_weight: float,
    n_rounds: int,
) -> Callable[[Tensor], Tensor]:
    """Return what gives rows their classes' probabilities. A pool row weighs `pool_weight`."""
    log_prior = (memberships.sum(0) + 1e-6).log()
    density, rows = estimate(labeled, memberships), torch.cat([labeled, pool])
    for _ in range(n_rounds if len(pool) else 0):
        guessed = pool_weight * (density(pool) + log_prior).softmax(1)
        # Products of tinier numbers are subnormal, which a CPU is very slow at.
        density = estimate(rows, torch.cat([memberships, guessed * (guessed > 1e-9)]))
    return lambda queries: (density(queries) + log_prior).softmax(1)
