"""Synthetic tables for trying out the methods."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state, check_scalar

__all__ = ["make_cube"]


def make_cube(
    n_samples: int = 5000,
    *,
    n_bits: int = 4,
    n_copies: int = 2,
    noise_variance: float = 0.2,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Make the CUBE data of Bishop (2021): noisy copies of bits, labelled by their parity.

    No linear model beats chance on it, so any gain comes from the learned features.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    n_bits : int
        The number of hidden bits, which the thesis calls N.
    n_copies : int
        The number of adjacent columns that show each bit, which the thesis calls M.
    noise_variance : float
        The variance of the Gaussian noise that is added to every cell.
    random_state : int, RandomState or None
        The seed of the bits and the noise.

    Returns
    -------
    X : ndarray of shape (n_samples, n_bits * n_copies)
        The noisy copies of the bits.
    y : ndarray of shape (n_samples,)
        1 if an odd number of the bits is set, and otherwise 0.

    See Also
    --------
    tabular_pretrain.AMCLTransformer : Also learns which columns not to hide together.

    Examples
    --------
    >>> X, y = make_cube(2, n_bits=2, noise_variance=0, random_state=0)
    >>> X
    array([[0., 0., 1., 1.],
           [1., 1., 0., 0.]])
    >>> y
    array([1, 1])
    """
    for name, count in {"n_samples": n_samples, "n_bits": n_bits, "n_copies": n_copies}.items():
        check_scalar(count, name, Integral, min_val=1)
    check_scalar(noise_variance, "noise_variance", Real, min_val=0)
    rng = check_random_state(random_state)
    bits = rng.randint(2, size=(n_samples, n_bits))
    corners = bits.repeat(n_copies, axis=1)
    return corners + rng.normal(0, noise_variance**0.5, corners.shape), bits.sum(axis=1) % 2
