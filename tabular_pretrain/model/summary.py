"""What the labelling calls need of a sample, in a form that ties no label to a row."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..support.parts import Key, Part
from ..tables.cells.rarity import MIN_ROWS
from ..tables.hashing import level_hashes
from .residuals import Sample, Tally
from .targets.statistics import effective_rows

# Each level's mean is an equation in the labels. With nearly as many equations as labels, someone
# who has the rows could solve for them.
_LABELS_PER_LEVEL = 4
_COARSE_LOG_ODDS = 0.2  # a step that many rows share, and that moves a probability by under 0.05


@dataclass(frozen=True)
class SortedScores(Part, kind="sorted_scores"):
    """One number for each of some rows, in ascending order, with the rows' weights."""

    scores: Annotated[np.ndarray, Key("scores")]
    weights: Annotated[np.ndarray, Key("weights")]

    @classmethod
    def fit(cls, scores: np.ndarray, weights: np.ndarray) -> Self:
        order = np.lexsort([weights, scores])
        return cls(scores[order], weights[order])

    def weight_above(self, thresholds: np.ndarray | float) -> np.ndarray:
        """Return the total weight of the rows at or above each threshold."""
        return np.r_[self.weights[::-1].cumsum()[::-1], 0][self.scores.searchsorted(thresholds)]


@dataclass(frozen=True)
class ClassScores(Part, kind="class_scores"):
    """How a classifier scored the sample, as far as one class is concerned.

    Attributes
    ----------
    members, others : SortedScores
        The probability of this class, in its own rows and in all other rows.
    right, wrong : SortedScores
        The confidence in the predicted class, in those of its own rows where that was right, and
        where it was wrong.
    """

    members: Annotated[SortedScores, Key("members")]
    others: Annotated[SortedScores, Key("others")]
    right: Annotated[SortedScores, Key("right")]
    wrong: Annotated[SortedScores, Key("wrong")]


@dataclass(frozen=True)
class SampleSummary(Part, kind="sample_summary"):
    """The moments and the sorted scores of a sample.

    Attributes
    ----------
    n_labels : int
        How many labels it has, where those of a group count as one.
    n_unusual : int
        How many of those differ from the commonest value.
    slopes : array of shape (width,)
        The weight of the predictions in the residuals.
    truths, residuals : Tally
        Of all the rows, as one part.
    by_class : list of ClassScores
        One for each class, and a last one for labels of no known class. A quantity has none.
    worth : float
        The share of an independent row that one row is worth, in telling the model's accuracy.
    levels : array
        The `level_hashes` of the commonest values in any column.
    by_level : Tally
        The residuals of the rows that have each of `levels`.
    """

    n_labels: Annotated[int, Key("n_labels")]
    n_unusual: Annotated[int, Key("n_unusual")]
    slopes: Annotated[np.ndarray, Key("slopes")]
    truths: Annotated[Tally, Key("truths")]
    residuals: Annotated[Tally, Key("residuals")]
    by_class: Annotated[list[ClassScores], Key("by_class")]
    worth: Annotated[float, Key("worth")]
    levels: Annotated[np.ndarray, Key("levels")]
    by_level: Annotated[Tally, Key("by_level")]

    @classmethod
    def fit(cls, sample: Sample, slopes: np.ndarray | None = None) -> Self:
        """Summarise a sample, without any levels."""
        slopes = sample.slopes() if slopes is None else slopes
        values, weights, answers = sample.truths[:, 0], sample.weights, sample.answers
        by_class, worth = [], 1.0
        if (width := sample.truths.shape[1]) > 1:
            values = np.where(sample.truths.any(axis=1), sample.truths.argmax(axis=1), width)
            is_right = answers.picks == values
            for number, chances in enumerate([*answers.outputs.T, np.zeros(len(sample))]):
                own = values == number
                scores = chances, chances, answers.confidence, answers.confidence
                pairs = zip(scores, (own, ~own, own & is_right, own & ~is_right), strict=True)
                by_class.append(
                    ClassScores(*(SortedScores.fit(x[i], weights[i]) for x, i in pairs))
                )
            errors = Tally.fit(1.0 - is_right[:, None], sample)
            worth = min((errors.n_effective / errors.n_rows).item(), 1.0)
        distinct, counts = np.unique(values, return_counts=True)
        residuals = Tally.fit(sample.residuals(slopes), sample)
        return cls(
            n_labels=len(np.unique(sample.groups)),
            n_unusual=len(np.unique(sample.groups[values != distinct[counts.argmax()]])),
            slopes=slopes,
            truths=Tally.fit(sample.truths, sample),
            residuals=residuals,
            by_class=by_class,
            worth=worth,
            levels=np.empty(0, np.uint64),
            by_level=residuals.take(np.empty(0, int)),
        )

    def with_levels(self, sample: Sample, frame: pd.DataFrame) -> Self:
        """Add the residuals of the commonest values in the sample's rows, which `frame` holds."""
        keys = np.concatenate([level_hashes(name, cells) for name, cells in frame.items()])
        rows = np.tile(np.arange(len(sample)), frame.shape[1])
        pairs = pd.DataFrame({"key": keys, "group": sample.groups[rows]}).drop_duplicates()
        levels, counts = np.unique(pairs["key"], return_counts=True)
        levels = levels[levels_to_keep(counts, self.n_labels)]
        parts = pd.Index(levels).get_indexer(keys)
        cells = sample.take(rows[parts >= 0])
        by_level = Tally.fit(cells.residuals(self.slopes), cells, parts[parts >= 0], len(levels))
        return replace(self, levels=levels, by_level=by_level)

    def for_a_file(self, are_reproducible: bool) -> Self:
        """Return the summary with sorted scores in which no row can be looked up.

        Held-out scores mostly come from models that are then discarded. If they are the model's
        own, they `are_reproducible` by anyone who has the row, so they are rounded.
        """

        def blurred(each: SortedScores) -> SortedScores:
            scores = coarsened(each.scores) if are_reproducible else each.scores
            return SortedScores(scores, pooled(each.weights))

        def n_rows(by_class: list[ClassScores]) -> float:
            return effective_rows(np.concatenate([x.members.weights for x in by_class]))

        if not self.by_class:
            return self
        by_class = [ClassScores(*map(blurred, vars(each).values())) for each in self.by_class]
        # Pooled weights are more even, which must not make the rows seem worth more.
        worth = self.worth * n_rows(self.by_class) / n_rows(by_class)
        return replace(self, by_class=by_class, worth=worth)


def held_out_summaries(
    sample: Sample, frame: pd.DataFrame, are_reproducible: bool
) -> list[SampleSummary]:
    """Summarise a fit's held-out rows with their weights and then, if those differ, without."""
    unweighted = [replace(sample, weights=np.ones(len(sample)))] if np.ptp(sample.weights) else []
    return [
        SampleSummary.fit(each).with_levels(each, frame).for_a_file(are_reproducible)
        for each in (sample, *unweighted)
    ]


def levels_to_keep(counts: np.ndarray, n_labels: int) -> np.ndarray:
    """Return the positions of the levels that a file may describe, given how many rows each has."""
    commonest = np.argsort(-counts, kind="stable")[: n_labels // _LABELS_PER_LEVEL]
    return commonest[counts[commonest] >= MIN_ROWS]


def pooled(weights: np.ndarray) -> np.ndarray:
    """Return the weights averaged over runs of a few rows, since one weight can name its row."""
    runs = np.arange(len(weights)) * max(len(weights) // MIN_ROWS, 1) // max(len(weights), 1)
    return (np.bincount(runs, weights) / np.bincount(runs))[runs]


def coarsened(probabilities: np.ndarray) -> np.ndarray:
    """Return probabilities rounded down to steps of their log odds."""
    steps = np.floor(logit(probabilities.clip(0, 1)) / _COARSE_LOG_ODDS)
    return expit(steps * _COARSE_LOG_ODDS)
