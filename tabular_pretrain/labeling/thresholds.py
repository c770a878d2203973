"""How confident a model must be for its classes to have a promised accuracy.

This is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021). Each threshold is a
hypothesis, and they are tested in a fixed sequence from the strictest down, until one fails. One
early error would end a single sequence, so several start at different depths and share the risk.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from ..model.summary import SampleSummary

_MOST_ROWS = 20_000  # the accuracy of more accepted rows hardly varies less, and costs time
_MOST_CUTS = 100  # finer steps would accept under a hundredth more of the rows
_GROWTHS = 2 ** (np.arange(1, 25) / 4)  # of the labels, when saying how many would do


class Cuts(NamedTuple):
    """Thresholds in descending order, with what the labelled rows at or above each one show."""

    thresholds: np.ndarray
    n_rows: np.ndarray  # effective
    error_rates: np.ndarray

    @classmethod
    def of(cls, summary: SampleSummary) -> Self:
        """Return up to `_MOST_CUTS` evenly spaced cuts. Where they lie depends on no label."""
        sides = [side for each in summary.by_class for side in (each.right, each.wrong)]
        weights = np.concatenate([side.weights for side in sides])
        is_wrong = np.repeat(np.arange(len(sides)) % 2, [len(side.scores) for side in sides])
        levels, codes = np.unique(-np.concatenate([x.scores for x in sides]), return_inverse=True)
        total, squares, errors = (
            np.bincount(codes, each).cumsum() for each in (weights, weights**2, weights * is_wrong)
        )
        counts = np.bincount(codes).cumsum()
        kept = np.unique(counts.searchsorted(np.linspace(0, len(codes), _MOST_CUTS + 1)[1:]))
        cuts = np.r_[-levels[:-1], -np.inf], summary.worth * total**2 / squares, errors / total
        return cls(*(each[kept] for each in cuts))

    def p_values(self, allowed: np.ndarray, n_accepted: np.ndarray) -> np.ndarray:
        """Return the exact p-values of more than the `allowed` share of so many rows being wrong.

        For many rows this is the binomial test, and for few the hypergeometric one.
        """
        p_values, n_new = np.ones(len(allowed)), n_accepted.clip(1, _MOST_ROWS)
        n_wrong, n_right = self.n_rows * self.error_rates, self.n_rows * (1 - self.error_rates)
        most = np.floor(allowed * n_new + 1e-9).astype(int)
        at = self.error_rates < allowed
        p_values[at] = stats.betabinom.sf(most[at], n_new[at], n_wrong[at] + 1, n_right[at])
        return p_values

    def last_to_pass(self, p_values: np.ndarray, accuracy: float, risk: float) -> int | None:
        """Return the position of the lowest threshold that passes, or None.

        A sequence that reaches the start of the next hands its share of the risk on, as in the
        fallback procedure of Wiens (2003).
        """
        shares, level, last = self._shares_of_the_risk(accuracy, risk), 0.0, None
        for position, p_value in enumerate(p_values):
            level += shares[position]
            if level and p_value <= level:
                last = position
            else:
                level = 0.0
        return last

    def _shares_of_the_risk(self, accuracy: float, risk: float) -> np.ndarray:
        """Start at all the rows, at half of them, at a quarter and so on, while those can pass."""
        n_rows, n_starts = np.maximum.accumulate(self.n_rows), 1
        while n_rows[-1] / 2**n_starts >= fewest_labels(accuracy, 1 - risk / (n_starts + 1)):
            n_starts += 1
        starts = n_rows.searchsorted(n_rows[-1] / 2.0 ** np.arange(n_starts))
        return np.bincount(starts, minlength=len(n_rows)) * risk / n_starts

    def growth_needed(self, allowed: np.ndarray, accuracy: float, risk: float) -> float | None:
        """Return how many times the labels would pass, if the error rates are as they seem."""
        rates = (self.n_rows * self.error_rates + 0.5) / (self.n_rows + 1)
        for growth in _GROWTHS:
            grown = self._replace(n_rows=(n_rows := growth * self.n_rows))
            p_values = stats.beta.sf(allowed, n_rows * rates + 1, n_rows * (1 - rates))
            if grown.last_to_pass(p_values, accuracy, risk) is not None:
                return growth
        return None


def fewest_labels(accuracy: float, confidence: float) -> int:
    """Return the fewest labels that could promise `accuracy`, if the model were right about all."""
    return math.ceil(math.log1p(-confidence) / math.log(accuracy))


def lost_by_copying(chances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return how much less accurate the student's accepted rows are, by its teachers' account.

    `chances` are those of `Fidelity`.
    """
    theirs, own, of_own = chances.T

    def mean_above(confidence: np.ndarray, values: np.ndarray) -> np.ndarray:
        order = np.argsort(-confidence)
        counts = np.searchsorted(-confidence[order], -thresholds, "right").clip(1)
        return values[order].cumsum()[counts - 1] / counts

    return (mean_above(theirs, theirs) - mean_above(own, of_own)).clip(0)
