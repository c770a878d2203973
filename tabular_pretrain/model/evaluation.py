"""The one owner of what held-out rows showed."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd

from ..learn.folds import Folds
from ..learn.labels import LabeledInput
from ..learn.splits import held_out_by
from ..support.parts import Key, Part
from ..tables.frames import stack
from ..tables.front_end import FrontEnd
from ..tables.hashing import gap_shares, row_keys
from .residuals import Sample, Tally, tally_levels
from .targets.classes import Classes
from .targets.conformal import ConformalScores
from .targets.difficulty import Difficulty
from .targets.scores import COLUMNS, Evidence
from .targets.statistics import unit_of
from .targets.target import Target


class FoldScores(NamedTuple):
    """For each of `Folds.held_out`."""

    scores: np.ndarray  # by models that have not seen its label
    weights: np.ndarray  # how much it stands for
    # If a copy will serve in those models' place: their means and its scores for other rows.
    copy: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Labels(Part, kind="held_out_labels"):
    """Each array has an entry for each row of `HeldOut.predictions`."""

    values: Annotated[np.ndarray, Key("values")]  # as `Target.y`
    weights: Annotated[np.ndarray, Key("weights")]  # the user's; 0 for a row that was left out
    groups: Annotated[np.ndarray, Key("groups")]  # or copies
    n_train: Annotated[int, Key("n_train")]  # the later rows are those of X_val
    # Whether the held-out rows had to be weighted to stand for the pool.
    are_unlike_pool: Annotated[bool, Key("are_unlike_pool")]


@dataclass(frozen=True)
class Traces(Part, kind="held_out_traces"):
    """What is kept of the labelled rows' cells."""

    columns: Annotated[list[str], Key("columns")]  # that the model reads
    keys: Annotated[np.ndarray, Key("keys")]  # `row_keys`, for each row of `HeldOut.predictions`
    gaps: Annotated[np.ndarray, Key("gaps")]  # `gap_shares`, likewise
    levels: Annotated[np.ndarray, Key("levels")]  # `level_keys`
    by_level: Annotated[Tally, Key("by_level")]


@dataclass(frozen=True)
class Fidelity(Part, kind="fidelity"):
    """How a copy differs from the held-out models, on rows that it has not learned."""

    shifts: Annotated[np.ndarray, Key("shifts")]  # (width,): their mean prediction less its own
    errors: Annotated[np.ndarray, Key("errors")]  # the standard errors of those
    # For classes, (n, 3): how sure they are, how sure it is, and their chance for its class.
    chances: Annotated[np.ndarray | None, Key("chances")]

    @classmethod
    def of(cls, means: np.ndarray, scores: np.ndarray, target: Target) -> Self:
        theirs, own = (target.predictions(x) for x in (target.scores_of(means, floor=0), scores))
        gaps, chances = target.expected(theirs) - target.expected(own), None
        if isinstance(target, Classes):
            of_its_class = means[np.arange(len(means)), own.argmax(axis=1)]
            chances = np.c_[target.sureness(theirs), target.sureness(own), of_its_class]
        unit = unit_of(gaps)
        return cls(gaps.mean(axis=0), unit * (gaps / unit).std(axis=0) / len(gaps) ** 0.5, chances)


@dataclass(frozen=True)
class HeldOut(Part, kind="held_out"):
    predictions: Annotated[np.ndarray, Key("predictions")]
    scores: Annotated[dict[str, np.ndarray], Key("scores")]
    misses: Annotated[ConformalScores, Key("misses")]
    difficulty: Annotated[Difficulty | None, Key("difficulty")] = None
    limits: Annotated[tuple[float, float], Key("limits")] = (-np.inf, np.inf)
    labels: Annotated[Labels | None, Key("labels")] = None
    traces: Annotated[Traces | None, Key("traces")] = None
    fidelity: Annotated[Fidelity | None, Key("fidelity")] = None  # if a copy serves

    @classmethod
    def of(
        cls,
        found: FoldScores,
        target: Target,
        folds: Folds,
        units: np.ndarray,
        has_weight: np.ndarray,
        widening: np.ndarray | None = None,
    ) -> Self:
        """`units` are the labelled rows as the network reads them.

        `has_weight` marks those rows among all that have a label, some of which may weigh nothing.
        `widening` is that of `GapCost`, which new rows will get too.
        """
        rows, scores, evidence = _every_held_out_row(found, target, folds)
        predicted = target.predictions(scores)
        predictions = np.full((len(has_weight), *target.shape), np.nan)
        predictions[np.flatnonzero(has_weight)[rows]] = predicted
        widening = np.ones(len(rows)) if widening is None else widening[rows]
        metrics = target[rows].metrics(predicted, evidence)
        return cls(
            predictions,
            metrics if found.copy is None else target.allowing_for(metrics, *found.copy),
            *target[rows].misses(scores, units[rows], evidence.weights, widening),
            target.limits,
            _labels(found, target, folds, has_weight),
            fidelity=Fidelity.of(*found.copy, target) if found.copy else None,
        )

    def tracing(self, given: LabeledInput, front_end: FrontEnd, target: Target) -> Self:
        """With what it takes to know the labelled rows again, and to count by a column."""
        frame = given.train.X if given.X_val is None else stack([given.train.X, given.X_val])
        unused = set(front_end.unused_columns)
        columns = [name for name in frame.columns if name not in unused]
        keys, gaps = (_spread(x(frame, columns), given.has_weight) for x in (row_keys, gap_shares))
        is_held_out = np.isin(np.flatnonzero(given.has_weight), self.rows)
        levels = tally_levels(self.sample(target), frame[is_held_out])
        return replace(self, traces=Traces(columns, keys, gaps.astype(np.float32), *levels))

    @property
    def rows(self) -> np.ndarray:
        """Those of `predictions` that were held out."""
        return np.flatnonzero(~np.isnan(self.predictions.reshape(len(self.predictions), -1)[:, 0]))

    def sample(self, target: Target) -> Sample:
        """Of `rows`."""
        assert self.labels is not None
        labels, rows = self.labels, self.rows
        truths = replace(target, y=labels.values[rows]).truths
        predicted = target.expected(self.predictions[rows])
        return Sample(truths, predicted, labels.weights[rows], labels.groups[rows])

    def misses_by_class(self) -> list[ConformalScores]:
        assert self.labels is not None
        classes, weights = self.labels.values[self.rows], self.labels.weights[self.rows]
        return [
            ConformalScores.of(-chances[classes == number], weights[classes == number])
            for number, chances in enumerate(self.predictions[self.rows].T)
        ]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.scores.values()), list(self.scores), list(COLUMNS))


def held_out_predictions(found: FoldScores, target: Target, folds: Folds) -> np.ndarray:
    """In the order of the rows."""
    return target.predictions(_every_held_out_row(found, target, folds)[1])


def _spread(values: np.ndarray, has_weight: np.ndarray) -> np.ndarray:
    """With zeros for the rows that weigh nothing."""
    spread = np.zeros(len(has_weight), values.dtype)
    spread[has_weight] = values
    return spread


def _labels(found: FoldScores, target: Target, folds: Folds, has_weight: np.ndarray) -> Labels:
    groups = np.arange(len(target)) if folds.groups is None else folds.groups
    values, weights, groups = (_spread(x, has_weight) for x in (target.y, folds.weights, groups))
    n_train = len(has_weight) - (len(target) - folds.n_train)
    is_reweighted = not np.allclose(found.weights, folds.weights[folds.held_out])
    return Labels(values, weights, groups, n_train, is_reweighted)


def _every_held_out_row(
    found: FoldScores, target: Target, folds: Folds
) -> tuple[np.ndarray, np.ndarray, Evidence]:
    """Each once, as a row held out again is no further evidence; with its scores.

    Where no model could be right, or be fitted, the constant guess answers. New rows will hold
    such labels too, so leaving these out would flatter.
    """
    others = held_out_by(folds.unlearnable)
    guesses = [
        np.tile(np.average(target.means[train], 0, folds.weights[train]), (len(test), 1))
        for train, test in folds.unlearnable
    ]
    scores = np.vstack([found.scores, *(target.scores_of(each, floor=0) for each in guesses)])
    weights = np.r_[found.weights, folds.weights[others]]
    pairs = np.c_[folds.numbers, folds.parts]  # of the teachers' fold and the blend's part
    judges = np.r_[np.unique(pairs, axis=0, return_inverse=True)[1].ravel(), -1 - others]
    rows, kept = np.unique(np.r_[folds.held_out, others], return_index=True)
    groups = np.arange(len(rows)) if folds.groups is None else folds.groups[rows]
    n_copies = len(rows) / len(np.unique(groups)) if folds.are_copies else 1.0
    return rows, scores[kept], Evidence(weights[kept], groups, judges[kept], n_copies)
