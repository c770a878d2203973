"""The one owner of what held-out rows showed."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd

from ..saving.parts import Key, Part
from ..targets.conformal import Misses
from ..targets.difficulty import Difficulty
from ..targets.scores import COLUMNS, Evidence
from ..targets.target import Target
from .folds import Folds
from .splits import held_out_by


class FoldScores(NamedTuple):
    """For each of `Folds.held_out`."""

    scores: np.ndarray  # by models that have not seen its label
    weights: np.ndarray  # how much it stands for
    # If a copy will serve in those models' place: their means and its scores for other rows.
    copy: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class HeldOut(Part, kind="held_out"):
    predictions: Annotated[np.ndarray, Key("predictions")]
    scores: Annotated[dict[str, np.ndarray], Key("scores")]
    misses: Annotated[Misses, Key("misses")]
    difficulty: Annotated[Difficulty | None, Key("difficulty")] = None
    limits: Annotated[tuple[float, float], Key("limits")] = (-np.inf, np.inf)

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
        )

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.scores.values()), list(self.scores), list(COLUMNS))


def held_out_predictions(found: FoldScores, target: Target, folds: Folds) -> np.ndarray:
    """In the order of the rows."""
    return target.predictions(_every_held_out_row(found, target, folds)[1])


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
