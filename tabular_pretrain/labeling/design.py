"""Picking the rows whose labels would most cut a Gaussian process's variance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

# Maps the positions of n rows and of m rows to their covariance, of shape (n, m).
Covariance = Callable[[np.ndarray, np.ndarray], np.ndarray]

_MAX_KNOWN = 1500  # labelled rows to condition on, which costs their cube


@dataclass(frozen=True)
class Aim:
    """A model of what labels would teach, by which a part of a batch is picked.

    Rows are positions in `Candidates.rows`. Each method takes a mask of the candidates that are
    still free, and the rows that are `known`, because they are labelled or already picked.

    Attributes
    ----------
    covariance : callable
        The Gaussian process's covariance before any label.
    noise : float
        The variance of a label.
    stakes : array of shape (n_candidates,)
        What a unit of variance costs at each candidate.
    shortlist : array of shape (n_candidates,)
        The candidates in the order in which they are considered.
    n_considered : int
        How many of the free ones are considered at a time.
    """

    covariance: Covariance
    noise: float
    stakes: np.ndarray
    shortlist: np.ndarray
    n_considered: int

    def pick(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the free rows whose labels add most to those of `known`, best first."""
        among, known = self._considered(is_free), known[-_MAX_KNOWN:]
        covariance = self.covariance(among, among)
        if len(known):
            between, of_known = self.covariance(known, among), self.covariance(known, known)
            covariance = conditioned(covariance, between, of_known, self.noise)
        # Errors grow with the deviation, not the variance, so a remote row is not worth its square.
        stakes = self.stakes[among] / np.sqrt(covariance.diagonal().clip(0) + self.noise)
        return among[greedy_design(covariance, stakes / stakes.max(), self.noise, n_rows)]

    def balance(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the free rows that best give each region its share of all the labels."""
        among = self._considered(is_free)
        covariance, stakes = self.covariance(among, among), self.stakes[among]
        crowding = self.covariance(known, among).sum(axis=0)
        wanted = covariance @ (stakes / stakes.sum()).astype(covariance.dtype)
        return among[herded(covariance, wanted, crowding, len(known), n_rows)]

    def explore(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the free rows that are least like `known` and each other."""
        among = self._considered(is_free)
        likeness = self.covariance(known[-_MAX_KNOWN:], among).max(axis=0)
        return among[farthest_first(self.covariance(among, among), likeness, n_rows)]

    def _considered(self, is_free: np.ndarray) -> np.ndarray:
        return self.shortlist[is_free[self.shortlist]][: self.n_considered]


def conditioned(
    covariance: np.ndarray, between: np.ndarray, of_known: np.ndarray, noise: float
) -> np.ndarray:
    """Return the covariance of n rows after noisy labels of m others. `between` is (m, n)."""
    rounding = 1e-6 * np.trace(of_known)  # float32 can cost a kernel its definiteness
    system = of_known.astype(np.float64) + max(noise, rounding) * np.eye(len(of_known))
    return (covariance - between.T @ cho_solve(cho_factor(system), between)).astype(np.float32)


def greedy_design(
    covariance: np.ndarray, stakes: np.ndarray, noise: float, n_rows: int
) -> np.ndarray:
    """Pick, one by one, the row j with the largest Σᵢ stakesᵢ Cᵢⱼ² / (Cⱼⱼ + noise), over i ≠ j.

    That is the variance which its label takes from the other rows. Counting its own would reward
    an outlier, which tells of nothing else. Each pick takes an outer product from C; keeping the
    factors makes a pick cost one product of C with a vector.
    """
    stakes = stakes.astype(covariance.dtype)
    gains, variances = stakes @ np.square(covariance), covariance.diagonal().copy()
    factors = np.zeros((n_rows, len(covariance)), covariance.dtype)
    picked: list[int] = []
    for step in range(n_rows):
        spreads = variances.clip(0) + noise
        worth = (gains - stakes * np.square(variances)) / spreads
        worth[picked] = -np.inf
        picked.append(best := int(worth.argmax()))
        earlier = factors[:step]
        factor = (covariance[best] - earlier[:, best] @ earlier) / np.sqrt(spreads[best])
        staked = stakes * factor
        overlap = covariance @ staked - (earlier @ staked) @ earlier
        gains += factor * (factor * (staked @ factor) - 2 * overlap)
        variances -= np.square(factor)
        factors[step] = factor
    return np.array(picked, np.int64)


def herded(
    covariance: np.ndarray, wanted: np.ndarray, crowding: np.ndarray, n_known: int, n_rows: int
) -> np.ndarray:
    """Pick, one by one, the row that brings the sample's mean kernel nearest to `wanted`.

    This is kernel herding. `crowding` is the sum of each row's covariances with the `n_known` rows
    that the sample starts with.
    """
    picked: list[int] = []
    for n_taken in range(n_known, n_known + n_rows):
        worth = wanted - crowding / (n_taken + 1)
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
        crowding = crowding + covariance[picked[-1]]
    return np.array(picked, np.int64)


def farthest_first(covariance: np.ndarray, likeness: np.ndarray, n_rows: int) -> np.ndarray:
    """Pick, one by one, the row that is least like any so far.

    `likeness` is each row's largest covariance with a row that is already known.
    """
    picked: list[int] = []
    for _ in range(n_rows):
        picked.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, covariance[picked[-1]])
        likeness[picked[-1]] = np.inf
    return np.array(picked, np.int64)
