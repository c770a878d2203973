"""Picking the rows whose labels would most cut a Gaussian process's variance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

Covariance = Callable[[np.ndarray, np.ndarray], np.ndarray]  # between two lists of rows

_MAX_KNOWN = 1500  # conditioning on them costs their cube


@dataclass(frozen=True)
class Aim:
    """What some of a batch is picked for. Rows are positions in `Candidates.rows`."""

    covariance: Covariance  # before any label
    noise: float  # the variance of a label
    stakes: np.ndarray  # for each candidate, what its variance costs
    shortlist: np.ndarray  # the candidates, in the order in which they are considered
    n_considered: int

    def pick(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """The free rows whose labels add most to those of `known`, best first."""
        among, known = self._considered(is_free), known[-_MAX_KNOWN:]
        covariance = self.covariance(among, among)
        if len(known):
            between, of_known = self.covariance(known, among), self.covariance(known, known)
            covariance = conditioned(covariance, between, of_known, self.noise)
        # Errors grow with the deviation, not the variance, so a remote row is not worth its square.
        stakes = self.stakes[among] / np.sqrt(covariance.diagonal().clip(0) + self.noise)
        return among[greedy_design(covariance, stakes / stakes.max(), self.noise, n_rows)]

    def balance(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """The free rows that, beside `known`, best give each region its share of the labels."""
        among = self._considered(is_free)
        covariance, stakes = self.covariance(among, among), self.stakes[among]
        crowding = self.covariance(known, among).sum(axis=0)
        wanted = covariance @ (stakes / stakes.sum()).astype(covariance.dtype)
        return among[herded(covariance, wanted, crowding, len(known), n_rows)]

    def explore(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """The free rows that are least like `known` and each other."""
        among = self._considered(is_free)
        likeness = self.covariance(known[-_MAX_KNOWN:], among).max(axis=0)
        return among[farthest_first(self.covariance(among, among), likeness, n_rows)]

    def _considered(self, is_free: np.ndarray) -> np.ndarray:
        return self.shortlist[is_free[self.shortlist]][: self.n_considered]


def conditioned(
    covariance: np.ndarray, between: np.ndarray, of_known: np.ndarray, noise: float
) -> np.ndarray:
    """The covariance of n rows after noisy labels of m others. `between` is (m, n)."""
    rounding = 1e-6 * np.trace(of_known)  # float32 can cost a kernel its definiteness
    system = of_known.astype(np.float64) + max(noise, rounding) * np.eye(len(of_known))
    return (covariance - between.T @ cho_solve(cho_factor(system), between)).astype(np.float32)


def greedy_design(
    covariance: np.ndarray, stakes: np.ndarray, noise: float, n_rows: int
) -> np.ndarray:
    """One by one, the row j with the largest Σᵢ stakesᵢ Cᵢⱼ² / (Cⱼⱼ + noise), over i ≠ j.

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
    """Kernel herding: one by one, the row that brings the sample's mean kernel nearest `wanted`.

    `crowding` is each row's covariance with the `n_known` rows so far, summed.
    """
    picked: list[int] = []
    for n_taken in range(n_known, n_known + n_rows):
        worth = wanted - crowding / (n_taken + 1)
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
        crowding = crowding + covariance[picked[-1]]
    return np.array(picked, np.int64)


def farthest_first(covariance: np.ndarray, likeness: np.ndarray, n_rows: int) -> np.ndarray:
    """One by one, the row whose largest covariance with a row so far, `likeness`, is least."""
    picked: list[int] = []
    for _ in range(n_rows):
        picked.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, covariance[picked[-1]])
        likeness[picked[-1]] = np.inf
    return np.array(picked, np.int64)
