"""A density for each class, fitted to labelled and unlabelled rows by expectation-maximisation.

The unlabelled rows show the shape of each class, which a few labels cannot. All rows here are
whitened, and have the shape (n, width). Their memberships, (n, n_classes), are their weights times
the probabilities of their classes.
"""

from collections.abc import Callable

import torch
from torch import Tensor

# A fitted model, which maps rows to their log density in each class, (n, n_classes).
Density = Callable[[Tensor], Tensor]
# A function that fits such a model to rows and their memberships.
DensityFitter = Callable[[Tensor, Tensor], Density]

_DEGREES_OF_FREEDOM = 10  # tails heavy enough that outliers do not shape a class
# A class's covariance is mixed with the shared one as if that were this many rows for each axis,
# so that a small class gets a usable one.
_SHARED_ROWS_PER_AXIS = 0.3
_LEAST_VARIANCE = 0.01  # keeps the shared covariance invertible


def _means_and_counts(rows: Tensor, memberships: Tensor) -> tuple[Tensor, Tensor]:
    """Return each class's mean, (n_classes, width), and its total weight, (n_classes,)."""
    counts = memberships.sum(0) + 1e-3
    return memberships.T @ rows / (counts[:, None] + 0.1), counts


def fit_shared_gaussians(rows: Tensor, memberships: Tensor) -> Density:
    """Fit Gaussians that share one covariance, as linear discriminant analysis does.

    The log densities leave out a term that is the same for all classes.
    """
    means, counts = _means_and_counts(rows, memberships)
    scatter = (rows.T * memberships.sum(1)) @ rows - (means.T * counts) @ means
    ridge = _LEAST_VARIANCE * len(scatter) * torch.eye(len(scatter))
    slopes = torch.linalg.solve((scatter + ridge).double() / counts.sum(), means.T.double()).float()
    offsets = (means * slopes.T).sum(1) / 2
    return lambda queries: queries @ slopes - offsets


def fit_t_distributions(rows: Tensor, memberships: Tensor) -> Density:
    """Fit a Student's t distribution to each class, its covariance shrunk toward a shared one."""
    (means, counts), width = _means_and_counts(rows, memberships), rows.shape[1]
    centered, identity = rows - means[:, None], torch.eye(width)
    scatters = ((centered * memberships.T[..., None]).mT @ centered).double()
    shared = scatters.sum(0) / counts.sum() + _LEAST_VARIANCE * identity
    n_shared = _SHARED_ROWS_PER_AXIS * width
    covariances = (scatters + n_shared * shared) / (counts + n_shared)[:, None, None]
    whiteners = torch.linalg.inv(torch.linalg.cholesky(covariances)).float()
    log_normalizers = whiteners.diagonal(dim1=1, dim2=2).log().sum(1)

    def density(queries: Tensor) -> Tensor:
        squares = ((queries - means[:, None]) @ whiteners.mT).square_().sum(2).T
        power = (width + _DEGREES_OF_FREEDOM) / 2
        return log_normalizers - power * (squares / _DEGREES_OF_FREEDOM).log1p()

    return density


def fit_mixture(
    fit_density: DensityFitter,
    labeled: Tensor,
    memberships: Tensor,
    pool: Tensor,
    pool_weight: float,
    n_rounds: int,
) -> Callable[[Tensor], Tensor]:
    """Return a function that maps rows to their class probabilities, (n, n_classes).

    `memberships` are those of the `labeled` rows. In each of `n_rounds`, every row of the pool
    joins the classes by its current probabilities, with the weight `pool_weight`.
    """
    log_prior = (memberships.sum(0) + 1e-6).log()
    density, rows = fit_density(labeled, memberships), torch.cat([labeled, pool])
    for _ in range(n_rounds if len(pool) else 0):
        of_pool = pool_weight * (density(pool) + log_prior).softmax(1)
        # Tiny memberships are set to 0, since a CPU is very slow with subnormal products.
        density = fit_density(rows, torch.cat([memberships, of_pool * (of_pool > 1e-9)]))
    return lambda queries: (density(queries) + log_prior).softmax(1)
