"""How sure a model must be for its classes to have a promised accuracy."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

_MOST_ROWS = 20_000  # the accuracy of more accepted rows hardly varies less, and costs time
_CHANCE_OF_A_TREND = 0.02  # that errors which fall at random seem to follow the sureness
_GROWTHS = 2 ** (np.arange(1, 25) / 4)  # of the labels, when saying how many would do


class Cuts(NamedTuple):
    """Thresholds, descending, with what the labelled rows at or above each one show."""

    thresholds: np.ndarray
    n_rows: np.ndarray  # effective
    error_rates: np.ndarray

    @classmethod
    def of(
        cls, sureness: np.ndarray, is_wrong: np.ndarray, weights: np.ndarray, worth: float
    ) -> Self:
        """The lowest for each number of errors. `worth` is that of a row, if rows err together.

        Unless errors come with less sureness, each threshold would be only one more chance to be
        lucky. Then the one choice is to accept all rows or none.
        """
        levels, codes = np.unique(-sureness, return_inverse=True)
        total, squares, errors = (
            np.bincount(codes, each).cumsum() for each in (weights, weights**2, weights * is_wrong)
        )
        is_tried = np.r_[(np.diff(errors) > 0) & _has_a_trend(sureness, is_wrong, worth), True]
        thresholds = np.r_[-levels[:-1], -np.inf]
        return cls(*(x[is_tried] for x in (thresholds, worth * total**2 / squares, errors / total)))

    def chances(self, allowed: np.ndarray, n_accepted: np.ndarray) -> np.ndarray:
        """That at most the `allowed` share of so many new rows is wrong, by an exact test.

        For many rows, this is the confidence of Clopper and Pearson's bound.
        """
        chances, n_new = np.zeros(len(allowed)), n_accepted.clip(1, _MOST_ROWS)
        at = self.error_rates < allowed
        n_wrong, n_right = self.n_rows * self.error_rates, self.n_rows * (1 - self.error_rates)
        most = np.floor(allowed * n_new + 1e-9)
        chances[at] = stats.betabinom.cdf(most[at], n_new[at], n_wrong[at] + 1, n_right[at])
        return chances

    def growth_needed(self, allowed: np.ndarray, confidence: float) -> float | None:
        """How many times the labels would pass, if the error rates are as they seem."""
        rates = (self.n_rows * self.error_rates + 0.5) / (self.n_rows + 1)
        n_rows = np.outer(_GROWTHS, self.n_rows)
        chances = stats.beta.cdf(allowed, n_rows * rates + 1, n_rows * (1 - rates))
        return next(iter(_GROWTHS[(chances >= confidence).any(axis=1)]), None)


def _has_a_trend(sureness: np.ndarray, is_wrong: np.ndarray, worth: float) -> bool:
    if not (np.ptp(sureness) and 0 < is_wrong.mean() < 1):
        return False
    correlation = np.corrcoef(stats.rankdata(sureness), is_wrong)[0, 1]
    return bool(stats.norm.cdf(correlation * (worth * len(sureness)) ** 0.5) < _CHANCE_OF_A_TREND)


def fewest_labels(accuracy: float, confidence: float) -> int:
    """That could promise it, if the model were right about them all."""
    return math.ceil(math.log1p(-confidence) / math.log(accuracy))


def lost_by_copying(chances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How much less accurate the student's accepted rows are, by its teachers' own account.

    `chances` are those of `Fidelity`.
    """
    theirs, own, of_own = chances.T

    def mean_above(sureness: np.ndarray, values: np.ndarray) -> np.ndarray:
        order = np.argsort(-sureness)
        counts = np.searchsorted(-sureness[order], -thresholds, "right").clip(1)
        return values[order].cumsum()[counts - 1] / counts

    return (mean_above(theirs, theirs) - mean_above(own, of_own)).clip(0)
