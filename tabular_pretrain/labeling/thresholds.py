"""How high a score must be for the rows above it to have a promised accuracy or precision.

This is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021). Each threshold is a
hypothesis, and they are tested in a fixed sequence from the strictest down, until one fails. One
early error would end a single sequence, so several start at different depths and share the risk.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..model.summary import SampleSummary, SortedScores

# A model's score for each of some rows, and the chance that the row's answer is right.
Scored = tuple[np.ndarray, np.ndarray]

# What to tell the user if no `growth_needed` would do.
ERRS_TOO_OFTEN = "The model errs too often even where it is surest, so fit it on more labels"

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
        return cls.at_shares(np.linspace(0, 1, _MOST_CUTS + 1)[1:], sides, summary.worth)

    @classmethod
    def of_class(cls, members: SortedScores, others: SortedScores, worth: float) -> Self:
        """Return cuts in the probability of a class. They are densest among the highest scores."""
        shares = np.geomspace(1 / (len(members.scores) + len(others.scores)), 1, _MOST_CUTS)
        cuts = cls.at_shares(shares, [members, others], worth)
        if not len(others.scores):
            return cuts
        # If the class was sampled more densely than the rest, the next wrong row is a heavy one.
        next_wrong = others.scores[(others.scores.searchsorted(cuts.thresholds) - 1).clip(0)]
        squares = SortedScores(others.scores, others.weights**2)
        of_an_error = squares.weight_above(next_wrong) / others.weight_above(next_wrong)
        flagged = members.weight_above(cuts.thresholds) + others.weight_above(cuts.thresholds)
        return cuts._replace(n_rows=np.minimum(cuts.n_rows, worth * flagged / of_an_error))

    @classmethod
    def at_shares(cls, shares: np.ndarray, sides: list[SortedScores], worth: float) -> Self:
        """Cut below these shares of the rows. `sides` alternates right rows and wrong ones."""
        weights = np.concatenate([side.weights for side in sides])
        is_wrong = np.repeat(np.arange(len(sides)) % 2, [len(side.scores) for side in sides])
        levels, codes = np.unique(-np.concatenate([x.scores for x in sides]), return_inverse=True)
        total, squares, errors = (
            np.bincount(codes, each).cumsum() for each in (weights, weights**2, weights * is_wrong)
        )
        counts = np.bincount(codes).cumsum()
        kept = np.unique(counts.searchsorted((shares * len(codes)).round(6)))
        cuts = np.r_[-levels[:-1], -np.inf], worth * total**2 / squares, errors / total
        return cls(*(each[kept] for each in cuts))

    def first(self, n_cuts: int) -> "Cuts":
        """Return the highest cuts."""
        return Cuts(*(each[:n_cuts] for each in self))

    def p_values(self, allowed: np.ndarray, n_accepted: np.ndarray | None = None) -> np.ndarray:
        """Return each cut's `p_value`."""
        return p_value(self.n_rows, self.error_rates, allowed, n_accepted)

    def last_to_pass(self, p_values: np.ndarray, accuracy: float, risk: float) -> int | None:
        """Return the position of the lowest threshold that passes, or None.

        A sequence that reaches the start of the next hands its share of the risk on, as in the
        fallback procedure of Wiens (2003). If only the first cuts have `p_values`, the sequences
        that would start beyond them start at the last of them.
        """
        shares, level, last = self._shares_of_the_risk(accuracy, risk), 0.0, None
        shares[len(p_values) - 1] = shares[len(p_values) - 1 :].sum()
        for position, each in enumerate(p_values):
            level += shares[position]
            if level and each <= level:
                last = position
            else:
                level = 0.0
        return last

    def _shares_of_the_risk(self, accuracy: float, risk: float) -> np.ndarray:
        """Return the share of the risk with which a sequence starts at each cut, or 0.

        They start at all the rows, at half of them, at a quarter and so on, while those can pass.
        """
        n_rows, n_starts = np.maximum.accumulate(self.n_rows), 1
        while n_rows[-1] / 2**n_starts >= fewest_labels(accuracy, 1 - risk / (n_starts + 1)):
            n_starts += 1
        starts = n_rows.searchsorted(n_rows[-1] / 2.0 ** np.arange(n_starts))
        return np.bincount(starts, minlength=len(n_rows)) * risk / n_starts

    def growth_needed(self, allowed: np.ndarray, accuracy: float, risk: float) -> float | None:
        """Return the factor by which the labels must grow to pass at these error rates, or None."""
        rates = (self.n_rows * self.error_rates + 0.5) / (self.n_rows + 1)
        for growth in _GROWTHS:
            grown = self._replace(n_rows=growth * self.n_rows, error_rates=rates)
            if grown.last_to_pass(grown.p_values(allowed), accuracy, risk) is not None:
                return growth
        return None


def p_value(
    n_rows: ArrayLike, error_rate: ArrayLike, allowed: ArrayLike, n_new: ArrayLike | None = None
) -> np.ndarray:
    """Return the exact p-value of more than the `allowed` share of `n_new` rows being wrong.

    The evidence is the `error_rate` in `n_rows` labelled ones. Without `n_new`, the rows are
    endless and this is the binomial test. For few it is the hypergeometric one.
    """
    n_rows, error_rate, allowed = np.broadcast_arrays(n_rows, error_rate, allowed)
    p_values, at = np.ones(allowed.shape), error_rate < allowed
    shapes = (n_rows * error_rate + 1)[at], (n_rows * (1 - error_rate))[at]
    if n_new is None:
        p_values[at] = stats.beta.sf(allowed[at], *shapes)
    else:
        n_new = np.broadcast_to(n_new, at.shape)[at].clip(1, _MOST_ROWS)
        p_values[at] = stats.betabinom.sf(np.floor(allowed[at] * n_new + 1e-9), n_new, *shapes)
    return p_values


def fewest_labels(accuracy: float, confidence: float) -> int:
    """Return the fewest labels that could promise `accuracy`, if the model were right about all."""
    return math.ceil(math.log1p(-confidence) / math.log(accuracy))


def lost_by_copying(teachers: Scored, student: Scored, thresholds: np.ndarray) -> np.ndarray:
    """Return how much less often the student is right than its teachers, at each threshold.

    Both score the same unlabelled rows, so it is the teachers who say how likely each is right.
    """
    return (_mean_above(*teachers, thresholds) - _mean_above(*student, thresholds)).clip(0)


def _mean_above(scores: np.ndarray, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the mean value of the rows at or above each threshold, or else that of the top row."""
    order = np.argsort(-scores)
    counts = np.searchsorted(-scores[order], -thresholds, "right").clip(1)
    return values[order].cumsum()[counts - 1] / counts
